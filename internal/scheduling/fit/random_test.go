package fit_test

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	gpu    = "example.com/gpu"
	driver = "disks.example.com"
	zone   = corev1.LabelTopologyZone
	disk   = "example.com/disk"
	// claimsPerNamespace are bound in advance. See boundVolume.
	claimsPerNamespace = 6
)

var namespaces = []*corev1.Namespace{
	{ObjectMeta: metav1.ObjectMeta{Name: "red", Labels: map[string]string{"team": "shop"}}},
	{ObjectMeta: metav1.ObjectMeta{Name: "blue", Labels: map[string]string{"team": "bank"}}},
}

// dice makes random nodes and pods from a small vocabulary, so that rules often collide.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func amounts(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for i := 0; i < len(pairs); i += 2 {
		list[corev1.ResourceName(pairs[i])] = resource.MustParse(pairs[i+1])
	}
	return list
}

func (d dice) node(name string) (*corev1.Node, *storagev1.CSINode) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
	node.Status.Allocatable = amounts("cpu", oneOf(d, "2", "4", "8"), "memory", oneOf(d, "2Gi", "4Gi", "8Gi"),
		"ephemeral-storage", "10Gi", "pods", oneOf(d, "3", "8", "110", "110"), gpu, oneOf(d, "0", "2"))
	node.Status.Capacity = node.Status.Allocatable
	if d.percent(85) {
		node.Labels[zone] = oneOf(d, "a", "b", "c")
	}
	if d.percent(70) {
		node.Labels[disk] = oneOf(d, "1", "5")
	}
	if d.percent(30) {
		node.Spec.Taints = []corev1.Taint{d.taint()}
	}
	node.Spec.Unschedulable = d.percent(8)
	return node, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSINodeSpec{
		Drivers: []storagev1.CSINodeDriver{{Name: driver, NodeID: name, Allocatable: &storagev1.VolumeNodeResources{Count: new(oneOf[int32](d, 1, 1, 2))}}},
	}}
}

func (d dice) taint() corev1.Taint {
	return corev1.Taint{Key: "dedicated", Value: oneOf(d, "db", "ml"),
		Effect: oneOf(d, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule)}
}

// boundVolume 0 has node affinity, 1 has a zone label, and 2 is for one pod only.
func boundVolume(namespace string, i int) (*corev1.PersistentVolume, *corev1.PersistentVolumeClaim) {
	name, modes := fmt.Sprintf("%s-%d", namespace, i), []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
	switch i {
	case 0:
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: nodesWith(zone, corev1.NodeSelectorOpIn, "a")}
	case 1:
		pv.Labels = map[string]string{zone: "b"}
	case 2:
		modes[0] = corev1.ReadWriteOncePod
	}
	pv.Spec.AccessModes, pv.Spec.Capacity = modes, amounts("storage", "1Gi")
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}
	return pv, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("data-", i)},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: name, Resources: corev1.VolumeResourceRequirements{Requests: pv.Spec.Capacity}},
	}
}

func nodesWith(key string, operator corev1.NodeSelectorOperator, values ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
		{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}},
	}}
}

func mount(pod *corev1.Pod, claim string) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("volume-", len(pod.Spec.Volumes)),
		VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}})
}

func (d dice) pod() *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: oneOf(d, "red", "red", "red", "blue"),
			Labels:    map[string]string{"app": oneOf(d, "web", "db", "cache"), "version": oneOf(d, "1", "2")},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{d.container("app")}, Affinity: &corev1.Affinity{}},
	}
	d.addContainers(&pod.Spec)
	d.addNodeRules(&pod.Spec)
	if d.percent(15) {
		pod.Spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: d.terms(pod)}
	}
	if d.percent(18) {
		pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: d.terms(pod)}
	}
	for _, key := range []string{zone, corev1.LabelHostname} {
		if d.percent(22) {
			pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, d.spread(pod, key))
		}
	}
	for d.percent(22) {
		mount(pod, fmt.Sprint("data-", d.IntN(claimsPerNamespace)))
	}
	return pod
}

func (d dice) container(name string) corev1.Container {
	c := corev1.Container{Name: name, Image: "app"}
	wanted := amounts("cpu", oneOf(d, "0", "100m", "250m", "500m", "1"), "memory", oneOf(d, "0", "128Mi", "512Mi", "1Gi"))
	if d.percent(8) {
		wanted[corev1.ResourceEphemeralStorage] = resource.MustParse("4Gi")
	}
	if d.percent(20) {
		c.Resources.Limits = wanted
	} else {
		c.Resources.Requests = wanted
	}
	if d.percent(6) {
		c.Resources.Limits = amounts(gpu, "1")
	}
	if d.percent(12) {
		c.Ports = []corev1.ContainerPort{{
			ContainerPort: 80, HostPort: 80, HostIP: oneOf(d, "", "0.0.0.0", "192.0.2.1", "192.0.2.2"), Protocol: oneOf(d, "", corev1.ProtocolTCP, corev1.ProtocolUDP),
		}}
	}
	return c
}

func (d dice) addContainers(spec *corev1.PodSpec) {
	for len(spec.InitContainers) < 3 && d.percent(25) {
		c := d.container(fmt.Sprint("init-", len(spec.InitContainers)))
		if d.percent(50) {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		spec.InitContainers = append(spec.InitContainers, c)
	}
	if len(spec.InitContainers) == 0 && d.percent(8) {
		spec.Resources = oneOf(d, &corev1.ResourceRequirements{Requests: amounts("cpu", "1500m")}, &corev1.ResourceRequirements{Limits: amounts("memory", "1536Mi")})
	}
	if len(spec.InitContainers) == 0 && d.percent(4) {
		spec.HostNetwork, spec.Containers[0].Ports = true, []corev1.ContainerPort{{ContainerPort: 80}}
	}
}

func (d dice) addNodeRules(spec *corev1.PodSpec) {
	if d.percent(10) {
		spec.NodeSelector = map[string]string{disk: oneOf(d, "1", "5")}
	}
	if d.percent(15) {
		required := nodesWith(zone, oneOf(d, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), oneOf(d, "a", "b"))
		if d.percent(50) {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms,
				oneOf(d, nodesWith(disk, corev1.NodeSelectorOpGt, "3"), nodesWith(disk, corev1.NodeSelectorOpDoesNotExist)).NodeSelectorTerms...)
		}
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}
	}
	if d.percent(45) {
		spec.Tolerations = []corev1.Toleration{oneOf(d,
			corev1.Toleration{Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: "dedicated", Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: "dedicated", Value: "db"},
			corev1.Toleration{Key: "dedicated", Value: "ml", Effect: corev1.TaintEffectNoSchedule},
		)}
	}
}

func (d dice) selector(pod *corev1.Pod) *metav1.LabelSelector {
	switch roll := d.IntN(20); {
	case roll == 0:
		return nil
	case roll == 1:
		return &metav1.LabelSelector{}
	case roll < 5:
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "app", Operator: oneOf(d, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn), Values: []string{"web", "db"}},
		}}
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": oneOf(d, pod.Labels["app"], pod.Labels["app"], "web", "db")}}
}

func (d dice) terms(pod *corev1.Pod) (terms []corev1.PodAffinityTerm) {
	for len(terms) == 0 || d.percent(20) {
		term := corev1.PodAffinityTerm{TopologyKey: oneOf(d, zone, corev1.LabelHostname), LabelSelector: d.selector(pod)}
		if d.percent(20) {
			term.Namespaces = []string{"blue"}
		}
		if d.percent(25) {
			term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: oneOf(d, nil, map[string]string{"team": "shop"}, map[string]string{"team": "bank"})}
		}
		if roll := d.IntN(8); term.LabelSelector != nil && roll == 0 {
			term.MatchLabelKeys = []string{"version"}
		} else if term.LabelSelector != nil && roll == 1 {
			term.MismatchLabelKeys = []string{"version"}
		}
		terms = append(terms, term)
	}
	return terms
}

func (d dice) spread(pod *corev1.Pod, key string) corev1.TopologySpreadConstraint {
	policy := func() *corev1.NodeInclusionPolicy {
		return oneOf(d, nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore))
	}
	c := corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: oneOf[int32](d, 1, 1, 2), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: d.selector(pod),
		NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
	}
	if c.LabelSelector != nil && d.percent(25) {
		c.MatchLabelKeys = []string{"version", "absent"}
	}
	if d.percent(25) {
		c.MinDomains = new(oneOf[int32](d, 2, 3, 6))
	} else if d.percent(10) {
		c.WhenUnsatisfiable = corev1.ScheduleAnyway
	}
	return c
}

func templateOf(pod *corev1.Pod) *corev1.PodTemplateSpec {
	return &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
}
