package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-go/trimtab/intent"
)

// Owned is all that a workload of a custom kind owns, directly or not.
type Owned struct {
	// Workloads are its Deployments, StatefulSets and ReplicaSets, with their pods.
	Workloads []Workload
	// Custom are objects of other custom kinds, which own the rest in turn.
	Custom []intent.Workload
	// Pods are those that none of Workloads makes.
	Pods []*corev1.Pod
}

// Custom puts a workload of a custom kind together. Its template is that of the object that makes
// its newest pods, which a resize does not change and which is there at zero replicas. If it makes
// its pods itself, shape supplies one.
func Custom(target intent.Workload, scale *autoscalingv1.Scale, owned Owned, shape *Shape) Workload {
	w := Workload{Workload: target, Object: scale, Replicas: scale.Spec.Replicas, Ownership: &intent.Ownership{Through: owned.Custom}}
	// An operator may own more than it scales, such as a cache beside a server.
	if selector, matcher := SelectorOf(scale); selector != nil {
		if selected := owned.selected(matcher); selected.size() > 0 || owned.size() == 0 {
			w.Selector, owned = selector, selected
		}
	}
	for _, pod := range owned.Pods {
		w.AddPod(pod)
	}
	ownPods := len(w.Pods)
	for _, each := range owned.Workloads {
		w.Ownership.Through = append(w.Ownership.Through, each.Workload)
		w.ReplicaSets = append(w.ReplicaSets, each.ReplicaSets...)
		w.Pods, w.Terminating = append(w.Pods, each.Pods...), w.Terminating+each.Terminating
		w.Failed = append(w.Failed, each.Failed...)
	}
	slices.SortFunc(w.Ownership.Through, func(a, b intent.Workload) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	w.SortPods()
	if len(owned.Workloads) == 0 || 2*ownPods > len(w.Pods) {
		w.Template = shape.update(w.Pods)
		return w
	}
	current := slices.MaxFunc(owned.Workloads, compareCurrent)
	w.Source, w.Template = current.Source, current.Template
	w.Ownership.ByReplicaSets = w.ByReplicaSets()
	return w
}

// SelectorOf returns the selector that a scale states for its pods, or nil and one that matches everything.
func SelectorOf(scale *autoscalingv1.Scale) (*metav1.LabelSelector, labels.Selector) {
	if selector, err := metav1.ParseToLabelSelector(scale.Status.Selector); err == nil {
		if matcher, err := metav1.LabelSelectorAsSelector(selector); err == nil && !matcher.Empty() {
			return selector, matcher
		}
	}
	return nil, labels.Everything()
}

func (o Owned) size() int { return len(o.Workloads) + len(o.Pods) }

func (o Owned) selected(selector labels.Selector) Owned {
	o.Workloads = slices.DeleteFunc(slices.Clone(o.Workloads), func(each Workload) bool { return !selector.Matches(labels.Set(each.Template.Labels)) })
	o.Pods = slices.DeleteFunc(slices.Clone(o.Pods), func(pod *corev1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) })
	return o
}

// compareCurrent puts last the workload whose template new pods will have. One with no
// replicas comes first, since it is a past release or one that was aborted.
func compareCurrent(a, b Workload) int {
	return cmp.Or(
		cmp.Compare(min(a.Replicas, 1), min(b.Replicas, 1)),
		cmp.Compare(releaseNumber(a), releaseNumber(b)),
		a.Object.GetCreationTimestamp().Compare(b.Object.GetCreationTimestamp().Time),
		cmp.Compare(a.Name, b.Name),
	)
}

// releaseNumber reads an annotation such as rollout.argoproj.io/revision from a ReplicaSet.
// A rollback raises it on an old one, so age alone does not show which is current.
func releaseNumber(w Workload) (number int) {
	for key, value := range w.Object.GetAnnotations() {
		if parsed, err := strconv.Atoi(value); err == nil && w.Kind == intent.ReplicaSet && strings.HasSuffix(key, "/revision") {
			number = max(number, parsed)
		}
	}
	return number
}
