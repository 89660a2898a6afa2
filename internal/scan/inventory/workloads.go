package inventory

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/trimtab-go/trimtab/kpi"
)

// The kinds that a scan tells apart. A pod with no controller is a workload of the kind Pod.
const (
	Deployment  = "Deployment"
	StatefulSet = "StatefulSet"
	ReplicaSet  = "ReplicaSet"
	DaemonSet   = "DaemonSet"
	Job         = "Job"
	Pod         = "Pod"
)

// Workload is the pods of one owner.
type Workload struct {
	kpi.Workload
	APIVersion  string
	Pods        []*corev1.Pod
	ReplicaSets []string
	// Elsewhere counts its pods on nodes with no price, which are not among the Pods.
	Elsewhere int32
	// Template is that of the newest pod, with all that admission gave it, or else the workload's own.
	Template corev1.PodTemplateSpec
	// Operator is the controller of a Deployment or StatefulSet that has one.
	Operator *metav1.OwnerReference
	// HPA scales the workload or its Operator. It is nil if there is none, or if HPAUnknown is true.
	HPA        *autoscalingv2.HorizontalPodAutoscaler
	HPAUnknown bool
}

// String returns the namespace and name.
func (w *Workload) String() string { return w.Namespace + "/" + w.Name }

// IsService reports whether an intent could target the workload, and it is the user's own. LKE manages kube-system.
func (w *Workload) IsService() bool {
	return w.HPA != nil || w.Namespace != metav1.NamespaceSystem && (w.Kind == Deployment || w.Kind == StatefulSet)
}

// IsListed reports whether the workload gets a row in the report. It is a service, or a like workload of another kind.
func (w *Workload) IsListed() bool {
	return w.IsService() || w.Namespace != metav1.NamespaceSystem && !slices.Contains([]string{DaemonSet, Job, Pod}, w.Kind)
}

// IsScaledBy reports whether an HPA targets the workload itself.
func (w *Workload) IsScaledBy(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	return hpa != nil && targets(hpa, w.Namespace, w.Kind, w.Name)
}

func targets(hpa *autoscalingv2.HorizontalPodAutoscaler, namespace, kind, name string) bool {
	return hpa.Namespace == namespace && hpa.Spec.ScaleTargetRef.Kind == kind && hpa.Spec.ScaleTargetRef.Name == name
}

// Requests returns the cores and bytes that a pod asks of its node.
func Requests(spec *corev1.PodSpec) (cores, memory float64) {
	requests := resourcehelper.PodRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
	return float64(requests.Cpu().MilliValue()) / 1000, float64(requests.Memory().Value())
}

type objects struct {
	pods           []*corev1.Pod
	replicaSets    []*appsv1.ReplicaSet
	deployments    []*appsv1.Deployment
	statefulSets   []*appsv1.StatefulSet
	scalers        []*autoscalingv2.HorizontalPodAutoscaler
	scalersUnknown bool
}

func (c *Cluster) addWorkloads(found *objects) {
	byName := map[kpi.Workload]*Workload{}
	get := func(apiVersion, kind, namespace, name string) *Workload {
		key := kpi.Workload{Kind: kind, Namespace: namespace, Name: name}
		if byName[key] == nil {
			byName[key] = &Workload{Workload: key, APIVersion: apiVersion, HPAUnknown: found.scalersUnknown}
			c.Workloads = append(c.Workloads, byName[key])
		}
		return byName[key]
	}
	for _, each := range found.deployments {
		w := get("apps/v1", Deployment, each.Namespace, each.Name)
		w.Template, w.Operator = each.Spec.Template, metav1.GetControllerOfNoCopy(each)
	}
	for _, each := range found.statefulSets {
		w := get("apps/v1", StatefulSet, each.Namespace, each.Name)
		w.Template, w.Operator = each.Spec.Template, metav1.GetControllerOfNoCopy(each)
	}
	sets := map[string]*appsv1.ReplicaSet{}
	for _, set := range found.replicaSets {
		sets[set.Namespace+"/"+set.Name] = set
	}
	slices.SortStableFunc(found.pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, pod := range found.pods {
		owner, through := ownerOf(pod, sets)
		if owner.Kind == Job {
			c.noteJob(pod)
		}
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		w := get(owner.APIVersion, owner.Kind, pod.Namespace, owner.Name)
		if pod.Spec.NodeName != "" && c.PoolOf(pod.Spec.NodeName) == nil {
			w.Elsewhere++
			continue
		}
		w.Pods = append(w.Pods, pod)
		w.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
		if through != "" && !slices.Contains(w.ReplicaSets, through) {
			w.ReplicaSets = append(w.ReplicaSets, through)
		}
	}
	for _, w := range c.Workloads {
		w.HPA = scalerOf(w, found.scalers)
	}
	c.Workloads = slices.DeleteFunc(c.Workloads, func(w *Workload) bool { return len(w.Pods) == 0 && w.Elsewhere > 0 })
	slices.SortFunc(c.Workloads, func(a, b *Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// noteJob keeps the requests of a Job's pod if they are the largest in its pool.
func (c *Cluster) noteJob(pod *corev1.Pod) {
	p, requests := c.PoolOf(pod.Spec.NodeName), resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	if p != nil && cmp.Or(requests.Cpu().Cmp(*p.Job.Cpu()), requests.Memory().Cmp(*p.Job.Memory())) > 0 {
		p.Job = requests
	}
}

// scalerOf prefers a workload's own HPA to its operator's.
func scalerOf(w *Workload, scalers []*autoscalingv2.HorizontalPodAutoscaler) (found *autoscalingv2.HorizontalPodAutoscaler) {
	for _, hpa := range scalers {
		if w.IsScaledBy(hpa) {
			return hpa
		}
		if w.Operator != nil && targets(hpa, w.Namespace, w.Operator.Kind, w.Operator.Name) {
			found = hpa
		}
	}
	return found
}

// ownerOf returns a pod's workload, and the ReplicaSet between the two if there is one.
func ownerOf(pod *corev1.Pod, sets map[string]*appsv1.ReplicaSet) (owner *metav1.OwnerReference, through string) {
	owner = metav1.GetControllerOfNoCopy(pod)
	switch {
	case owner == nil:
		return &metav1.OwnerReference{APIVersion: "v1", Kind: Pod, Name: pod.Name}, ""
	case owner.Kind == "Node": // A static pod goes with its node.
		return &metav1.OwnerReference{Kind: DaemonSet, Name: strings.TrimSuffix(pod.Name, "-"+owner.Name)}, ""
	case owner.Kind != ReplicaSet:
		return owner, ""
	}
	if set := sets[pod.Namespace+"/"+owner.Name]; set != nil {
		return cmp.Or(metav1.GetControllerOfNoCopy(set), owner), owner.Name
	}
	if name, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); hashed {
		return &metav1.OwnerReference{APIVersion: "apps/v1", Kind: Deployment, Name: name}, owner.Name
	}
	return owner, owner.Name
}
