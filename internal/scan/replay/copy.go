package replay

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/pool"
)

const keepAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// copied is a cluster in the fakes. Every owner but a DaemonSet becomes a ReplicaSet, which is all that the autoscaler needs to know of it.
type copied struct {
	env *testenv.Env
	// poolIDs go with the real cluster's Pools, and prices are by them.
	poolIDs []int
	prices  map[int]pool.Price
	// nodeNames and poolNames give the copy's name for a real one.
	nodeNames, poolNames map[string]string
	// claims are those whose volume is known.
	claims map[types.NamespacedName]bool
	owners map[types.UID]bool
	scaled []scaled
}

type scaled struct {
	set      *appsv1.ReplicaSet
	replicas []int32
}

func (s scaled) at(step int) int32 {
	return slices.Max(s.replicas[step:min(step+stride, len(s.replicas))])
}

func plansOf(cluster *inventory.Cluster) (plans []pool.Plan) {
	for _, p := range cluster.Pools {
		if !slices.ContainsFunc(plans, func(plan pool.Plan) bool { return plan.ID == p.Plan.ID }) {
			plans = append(plans, p.Plan)
		}
	}
	return plans
}

func copyCluster(env *testenv.Env, in *Input) *copied {
	c := &copied{
		env: env, prices: map[int]pool.Price{}, nodeNames: map[string]string{}, poolNames: map[string]string{},
		claims: map[types.NamespacedName]bool{}, owners: map[types.UID]bool{},
	}
	c.copyPools(in.Cluster)
	c.copyVolumes(in.Cluster)
	for _, namespace := range in.Cluster.Namespaces {
		// Annotations are left behind, or a paused Trimtab would pause the replay.
		env.Cluster.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace.Name, Labels: namespace.Labels}})
	}
	for _, budget := range in.Cluster.Budgets {
		budget := *budget
		budget.ObjectMeta = nameOf(&budget)
		env.Cluster.Add(&budget)
	}
	for i := range in.Loads {
		c.copyLoad(in.Cluster, &in.Loads[i])
	}
	return c
}

func nameOf(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (c *copied) copyPools(cluster *inventory.Cluster) {
	var nodes []*corev1.Node
	for _, p := range cluster.Pools {
		id := c.env.Cloud.AddPool(pool.Spec{Type: p.Plan.ID, Count: len(p.Nodes), Labels: p.Labels, Taints: p.Taints}).ID
		c.poolIDs, c.prices[id], c.poolNames[strconv.Itoa(p.ID)] = append(c.poolIDs, id), p.Price, strconv.Itoa(id)
		nodes = append(nodes, p.Nodes...)
	}
	originals := map[string]*corev1.Node{}
	for i, machine := range c.env.Cloud.Machines() {
		c.nodeNames[nodes[i].Name], originals[machine.Name] = machine.Name, nodes[i]
	}
	c.env.Cluster.Step()
	reserved := map[*inventory.Pool]corev1.ResourceList{}
	for _, node := range c.env.Cluster.Nodes() {
		node, original := node.DeepCopy(), originals[node.Name]
		labels := maps.Clone(original.Labels)
		maps.Copy(labels, node.Labels)
		node.Labels = labels
		node.Spec.Taints = inventory.LastingTaints(original)
		p := cluster.PoolOf(original.Name)
		if reserved[p] == nil {
			reserved[p] = c.reserve(cluster, p, node.Status.Allocatable)
		}
		for name, amount := range original.Status.Allocatable {
			amount = amount.DeepCopy()
			amount.Add(reserved[p][name])
			node.Status.Allocatable[name] = amount
		}
		if keep, annotated := original.Annotations[keepAnnotation]; annotated {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, keepAnnotation, keep)
		}
		c.env.Cluster.Add(node)
	}
}

// reserve has a DaemonSet take what a pool's real nodes offer less than the fake's, so that a node bought in the replay is no larger.
func (c *copied) reserve(cluster *inventory.Cluster, p *inventory.Pool, offered corev1.ResourceList) corev1.ResourceList {
	reserved := corev1.ResourceList{}
	for _, name := range podsize.Names() {
		if has := podsize.Amount(p.Nodes[0].Status.Allocatable, name); has > 0 && has < podsize.Amount(offered, name) {
			reserved[name] = podsize.Quantity(name, podsize.Amount(offered, name)-has)
		}
	}
	if len(reserved) > 0 {
		id := c.poolName(cluster, p)
		daemons := fake.DaemonSet("reserved-"+id, "", "")
		daemons.Spec.Template.Spec.Containers[0].Resources.Requests = reserved
		daemons.Spec.Template.Spec.NodeSelector = map[string]string{inventory.PoolLabel: id}
		c.env.Cluster.Add(daemons)
	}
	return reserved
}

// poolName returns the value of the pool's label in the copy.
func (c *copied) poolName(cluster *inventory.Cluster, p *inventory.Pool) string {
	return strconv.Itoa(c.poolIDs[slices.Index(cluster.Pools, p)])
}

func (c *copied) copyVolumes(cluster *inventory.Cluster) {
	known := map[string]bool{}
	for _, volume := range cluster.Volumes {
		volume = volume.DeepCopy()
		if volume.ObjectMeta, known[volume.Name] = nameOf(volume), true; volume.Spec.NodeAffinity != nil {
			c.rename(volume.Spec.NodeAffinity.Required)
		}
		c.env.Cluster.Add(volume)
	}
	for _, claim := range cluster.Claims {
		if known[claim.Spec.VolumeName] {
			c.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = true
			c.env.Cluster.Add(claim)
		}
	}
}

// renamed returns what the value of a node's label or field is in the copy.
func (c *copied) renamed(key, value string) string {
	switch key {
	case inventory.PoolLabel:
		return cmp.Or(c.poolNames[value], "gone")
	case corev1.LabelHostname, metav1.ObjectNameField:
		return cmp.Or(c.nodeNames[value], value)
	}
	return value
}

func (c *copied) rename(selector *corev1.NodeSelector) {
	if selector == nil {
		return
	}
	for _, term := range selector.NodeSelectorTerms {
		for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			for i, value := range requirement.Values {
				requirement.Values[i] = c.renamed(requirement.Key, value)
			}
		}
	}
}

// template keeps what decides where a pod can run and whether it can be evicted.
func (c *copied) template(load *Load, from *corev1.PodSpec) corev1.PodTemplateSpec {
	spec := from.DeepCopy()
	spec.NodeName, spec.SchedulerName, spec.SchedulingGates, spec.ReadinessGates = "", corev1.DefaultSchedulerName, nil, nil
	if load.Replicas == nil {
		// Such a pod never ends here, so a drain would wait for it in vain.
		spec.RestartPolicy = corev1.RestartPolicyAlways
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, each := range containers {
			containers[i] = corev1.Container{Name: each.Name, Resources: each.Resources, Ports: each.Ports, RestartPolicy: each.RestartPolicy}
		}
	}
	if load.Sized != nil {
		sized := map[string]corev1.ResourceRequirements{}
		for container := range podsize.Containers(load.Sized) {
			sized[container.Name] = container.Resources
		}
		for container := range podsize.Containers(spec) {
			container.Resources = sized[container.Name]
		}
	}
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool {
		if claim := v.PersistentVolumeClaim; claim != nil {
			return !c.claims[types.NamespacedName{Namespace: load.Namespace, Name: claim.ClaimName}]
		}
		return v.EmptyDir == nil && v.HostPath == nil
	})
	for key, value := range spec.NodeSelector {
		spec.NodeSelector[key] = c.renamed(key, value)
	}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		c.rename(spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: load.Template.Labels, Annotations: load.Template.Annotations}, Spec: *spec}
}

func (c *copied) copyLoad(cluster *inventory.Cluster, load *Load) {
	switch {
	case load.Kind == inventory.DaemonSet:
		c.copyDaemonSet(cluster, load)
	case load.Kind == inventory.Pod:
		c.copyPod(load.Pods[0], c.template(load, &load.Pods[0].Spec), nil)
	case load.Kind != inventory.Deployment && slices.ContainsFunc(load.Template.Spec.Volumes, hasClaim):
		c.copyEachPod(load)
	default:
		template := c.template(load, &load.Template.Spec)
		if load.Pool != nil {
			template.Spec.NodeSelector = map[string]string{inventory.PoolLabel: c.poolName(cluster, load.Pool)}
			for _, taint := range load.Pool.Taints {
				template.Spec.Tolerations = append(template.Spec.Tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists})
			}
		}
		c.addSet(load, template, load.Pods, load.Replicas)
	}
}

// copyEachPod is for pods that have volumes of their own, which count towards their node's limit.
// Replicas beyond today's have none, since their claims are not known.
func (c *copied) copyEachPod(load *Load) {
	for i, pod := range load.Pods {
		c.addSet(load, c.template(load, &pod.Spec), []*corev1.Pod{pod}, Beyond(load.Replicas, int32(i), 1))
	}
	if load.Replicas != nil {
		template := c.template(load, &load.Template.Spec)
		template.Spec.Volumes = slices.DeleteFunc(template.Spec.Volumes, hasClaim)
		c.addSet(load, template, nil, Beyond(load.Replicas, int32(len(load.Pods)), math.MaxInt32))
	}
}

func hasClaim(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }

// Beyond returns how many replicas each step has after the first few, up to a most. It keeps nil.
func Beyond(replicas []int32, few, most int32) []int32 {
	rest := slices.Clone(replicas)
	for step := range rest {
		rest[step] = min(max(rest[step]-few, 0), most)
	}
	return rest
}

func (c *copied) addSet(load *Load, template corev1.PodTemplateSpec, pods []*corev1.Pod, replicas []int32) {
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: load.Namespace, Name: load.Name, UID: types.UID(load.String())},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(len(pods))), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}
	for i := 1; c.owners[set.UID]; i++ {
		set.Name = fmt.Sprintf("%s-%d", load.Name, i)
		set.UID = types.UID(load.Namespace + "/" + set.Name)
	}
	c.owners[set.UID] = true
	if c.env.Cluster.Add(set); replicas != nil {
		c.scaled = append(c.scaled, scaled{set, replicas})
	}
	cores, memory := inventory.Requests(&template.Spec)
	for _, pod := range pods {
		// A pod that has grown may not fit where it is, so the scheduler places a new one.
		if hadCores, hadMemory := inventory.Requests(&pod.Spec); cores <= hadCores && memory <= hadMemory {
			c.copyPod(pod, template, []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind(inventory.ReplicaSet))})
		}
	}
}

func (c *copied) copyPod(original *corev1.Pod, template corev1.PodTemplateSpec, owners []metav1.OwnerReference) {
	pod := &corev1.Pod{ObjectMeta: nameOf(original), Spec: template.Spec}
	pod.Labels, pod.Annotations, pod.OwnerReferences = original.Labels, original.Annotations, owners
	pod.Spec.NodeName = c.nodeNames[original.Spec.NodeName]
	c.env.Cluster.Add(pod)
}

// copyDaemonSet runs it in the pools where it runs now. Its pods no longer show its own affinity.
func (c *copied) copyDaemonSet(cluster *inventory.Cluster, load *Load) {
	var pools []string
	for _, pod := range load.Pods {
		if p := cluster.PoolOf(pod.Spec.NodeName); p != nil {
			pools = append(pools, c.poolName(cluster, p))
		}
	}
	if len(pools) == 0 {
		return
	}
	template := c.template(load, &load.Template.Spec)
	template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: inventory.PoolLabel, Operator: corev1.NodeSelectorOpIn, Values: slices.Compact(slices.Sorted(slices.Values(pools)))},
		}}},
	}}}
	c.env.Cluster.Add(&appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: load.Namespace, Name: load.Name},
		Spec:       appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	})
}
