package fit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	volumehelper "k8s.io/component-helpers/storage/volume"
)

// podVolumes is what a shape's claims come to in one snapshot.
type podVolumes struct {
	// blocked is set if the pod can run nowhere until a claim is made or bound.
	blocked   Reason
	reachable []func(*corev1.Node) bool
	shared    []attachment   // volumes that take one slot however many pods on the node use them
	private   map[string]int // by driver, the volumes that each pod gets for itself
	exclusive []string       // claims that only one pod may use
}

type attachment struct{ driver, handle string }

// nodeVolumes is the use of a node's attachment slots.
type nodeVolumes struct {
	limits   map[string]int
	attached map[string]int // by driver
	users    map[attachment]int
}

func (c *Cluster) resolveVolumes(shape *Shape) *podVolumes {
	if len(shape.claims) == 0 {
		return nil
	}
	volumes := &podVolumes{}
	for _, use := range shape.claims {
		var blocked Reason
		switch pvc := c.claim(shape.namespace, use.name); {
		case pvc != nil:
			blocked = c.resolveClaim(volumes, pvc)
		case use.template != nil:
			c.resolveEphemeral(volumes, use.template)
		default:
			blocked = Reason(fmt.Sprintf("the claim %q does not exist", use.name))
		}
		if volumes.blocked == "" {
			volumes.blocked = blocked
		}
	}
	return volumes
}

func (c *Cluster) resolveClaim(volumes *podVolumes, pvc *corev1.PersistentVolumeClaim) Reason {
	id := pvc.Namespace + "/" + pvc.Name
	if slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteOncePod) && !slices.Contains(volumes.exclusive, id) {
		volumes.exclusive = append(volumes.exclusive, id)
	}
	class := c.class(volumehelper.GetPersistentVolumeClaimClass(pvc))
	switch pv := c.volume(pvc.Spec.VolumeName); {
	case pv != nil:
		volumes.reachable = append(volumes.reachable, func(node *corev1.Node) bool { return reaches(node, pv) })
		if pv.Spec.CSI != nil {
			volumes.share(attachment{pv.Spec.CSI.Driver, pv.Spec.CSI.VolumeHandle})
		}
	case pvc.Spec.VolumeName != "":
		return Reason(fmt.Sprintf("the volume of the claim %q does not exist", pvc.Name))
	case class == nil || class.VolumeBindingMode == nil || *class.VolumeBindingMode != storagev1.VolumeBindingWaitForFirstConsumer:
		return Reason(fmt.Sprintf("the claim %q is not bound yet", pvc.Name))
	default:
		volumes.reachable = append(volumes.reachable, c.bindable(pvc, class))
		volumes.share(attachment{class.Provisioner, "claim " + id})
	}
	if pvc.DeletionTimestamp != nil {
		return Reason(fmt.Sprintf("the claim %q is being deleted", pvc.Name))
	}
	return ""
}

// resolveEphemeral counts a volume whose claim will be made with the pod.
func (c *Cluster) resolveEphemeral(volumes *podVolumes, spec *corev1.PersistentVolumeClaimSpec) {
	var class *storagev1.StorageClass
	if spec.StorageClassName != nil {
		class = c.class(*spec.StorageClassName)
	} else {
		class = c.defaultClass()
	}
	if class != nil {
		volumes.reachable = append(volumes.reachable, c.bindable(&corev1.PersistentVolumeClaim{Spec: *spec}, class))
		bump(&volumes.private, class.Provisioner, 1)
	}
}

func (v *podVolumes) share(a attachment) {
	if !slices.Contains(v.shared, a) {
		v.shared = append(v.shared, a)
	}
}

// bindable tells where a claim that waits for its first pod can get a volume.
func (c *Cluster) bindable(pvc *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) func(*corev1.Node) bool {
	if selected, ok := pvc.Annotations[volumehelper.AnnSelectedNode]; ok {
		return func(node *corev1.Node) bool { return node.Name == selected }
	}
	var free []*corev1.PersistentVolume
	if c.Volumes != nil {
		all, _ := c.Volumes.List(labels.Everything()) // A lister reads memory, and cannot fail.
		free = slices.DeleteFunc(all, func(pv *corev1.PersistentVolume) bool {
			return volumehelper.GetPersistentVolumeClass(pv) != class.Name || pv.Status.Phase == corev1.VolumeBound ||
				!volumehelper.CheckAccessModes(pvc, pv)
		})
	}
	return func(node *corev1.Node) bool {
		if class.Provisioner != volumehelper.NotSupportedProvisioner &&
			matchesTopology(class.AllowedTopologies, node.Labels) {
			return true
		}
		pv, err := volumehelper.FindMatchingVolume(pvc, free, node, nil, true, true)
		return err == nil && pv != nil
	}
}

func matchesTopology(terms []corev1.TopologySelectorTerm, nodeLabels map[string]string) bool {
	selector := &corev1.NodeSelector{}
	for _, term := range terms {
		var expressions []corev1.NodeSelectorRequirement
		for _, e := range term.MatchLabelExpressions {
			expressions = append(expressions, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOpIn, Values: e.Values})
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: expressions})
	}
	match, _ := schedulinghelper.MatchNodeSelectorTerms(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: nodeLabels}}, selector)
	return match || len(terms) == 0
}

// zoneLabels pairs each label that ties a volume to a place with its present spelling.
var zoneLabels = [...]struct{ key, current string }{
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
}

// reaches applies a volume's node affinity, and its zone labels on a node that has any.
func reaches(node *corev1.Node, pv *corev1.PersistentVolume) bool {
	placed, inZone := false, true
	for _, zone := range zoneLabels {
		own, ok := node.Labels[zone.key]
		placed = placed || ok
		if !ok {
			own = node.Labels[zone.current]
		}
		if allowed := pv.Labels[zone.key]; allowed != "" && !slices.Contains(strings.Split(allowed, "__"), own) {
			inZone = false
		}
	}
	return (inZone || !placed) && volumehelper.CheckNodeAffinity(pv, node.Labels) == nil
}

func (s *Snapshot) volumesOf(node *Node) *nodeVolumes {
	if node.volumes == nil {
		node.volumes = &nodeVolumes{limits: node.volumeLimits}
		if node.volumeLimits == nil {
			node.volumes.limits = s.cluster.volumeLimits(node.Name())
		}
	}
	return node.volumes
}

// attach counts the volumes of count pods. A negative count gives them back.
func (s *Snapshot) attach(node *Node, volumes *podVolumes, count int) {
	slots := s.volumesOf(node)
	for _, a := range volumes.shared {
		before := min(slots.users[a], 1)
		bump(&slots.attached, a.driver, min(bump(&slots.users, a, count), 1)-before)
	}
	for driver, n := range volumes.private {
		bump(&slots.attached, driver, n*count)
	}
	for _, id := range volumes.exclusive {
		bump(&s.exclusive, id, count)
	}
}

func (s *Snapshot) volumeRoom(node *Node, volumes *podVolumes) (int, Reason) {
	if volumes.blocked != "" {
		return 0, volumes.blocked
	}
	room := unbounded
	for _, id := range volumes.exclusive {
		if s.exclusive[id] > 0 {
			return 0, "another pod is using the pod's ReadWriteOncePod volume"
		}
		room = 1
	}
	slots := s.volumesOf(node)
	for driver, limit := range slots.limits {
		added := 0
		for _, a := range volumes.shared {
			if a.driver == driver && slots.users[a] == 0 {
				added++
			}
		}
		free := limit - slots.attached[driver] - added
		if added > 0 && free < 0 {
			room = 0
		}
		room = min(room, times(int64(free), int64(volumes.private[driver])))
	}
	if room == 0 {
		return 0, "the node can attach no more volumes"
	}
	for _, reachable := range volumes.reachable {
		if !reachable(node.object) {
			return 0, "one of the pod's volumes cannot be used on the node"
		}
	}
	return room, ""
}
