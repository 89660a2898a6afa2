// Package scheduler binds the fake cluster's pods to the least requested node that fits.
package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
	"github.com/trimtab-go/trimtab/fake/internal/store"
	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

// Scheduler places the pods of one cluster. It never preempts.
type Scheduler struct {
	api     *apiserver.Server
	cluster fit.Cluster
	shapes  *fit.Shapes
}

type candidate struct {
	*fit.Node
	taints []corev1.Taint
}

// New returns a scheduler that finds volumes and namespaces in cluster.
func New(api *apiserver.Server, cluster fit.Cluster) *Scheduler {
	return &Scheduler{api: api, cluster: cluster, shapes: fit.NewShapes()}
}

// Sync binds each waiting pod or marks it Unschedulable. Call it inside Do.
func (s *Scheduler) Sync() {
	pods := store.List[*corev1.Pod](s.api.Pods)
	queue := queueOf(pods)
	if len(queue) == 0 {
		return
	}
	snapshot, nodes := s.snapshot(pods)
	var refused *fit.Shape // the last shape that fitted nowhere, so that equal pods skip the search
	for _, pod := range queue {
		var node *fit.Node
		if shape := s.shapes.Of(pod); shape != refused {
			if node, refused = choose(snapshot, nodes, pod, shape), shape; node != nil {
				snapshot.Place(node, shape, 1)
				refused = nil
			}
		}
		s.report(pod, node, len(nodes))
	}
}

func queueOf(pods []*corev1.Pod) []*corev1.Pod {
	var queue []*corev1.Pod
	for _, pod := range pods {
		if spec := &pod.Spec; spec.NodeName == "" && spec.SchedulerName == corev1.DefaultSchedulerName &&
			len(spec.SchedulingGates) == 0 && apiserver.IsActive(pod) {
			queue = append(queue, pod)
		}
	}
	slices.SortStableFunc(queue, func(a, b *corev1.Pod) int {
		return cmp.Or(
			cmp.Compare(schedulinghelpers.PodPriority(b), schedulinghelpers.PodPriority(a)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		)
	})
	return queue
}

func (s *Scheduler) snapshot(pods []*corev1.Pod) (*fit.Snapshot, []candidate) {
	snapshot := fit.NewSnapshot(s.cluster)
	byName := make(map[string]*fit.Node, s.api.Nodes.Len())
	var nodes []candidate
	for _, node := range store.List[*corev1.Node](s.api.Nodes) {
		byName[node.Name] = snapshot.AddNode(node)
		if apiserver.NodeIsReady(node) {
			nodes = append(nodes, candidate{byName[node.Name], node.Spec.Taints})
		}
	}
	for _, pod := range pods {
		if node := byName[pod.Spec.NodeName]; node != nil && !apiserver.IsTerminal(pod) {
			snapshot.Place(node, s.shapes.Of(pod), 1)
		}
	}
	return snapshot, nodes
}

// choose returns the best node, the first by name among equals, or nil.
func choose(snapshot *fit.Snapshot, nodes []candidate, pod *corev1.Pod, shape *fit.Shape) *fit.Node {
	var best *fit.Node
	var bestScore float64
	for _, node := range nodes {
		if !snapshot.Fits(node.Node, shape) {
			continue
		}
		if score := score(node, pod, shape.Requests()); best == nil || score > bestScore {
			best, bestScore = node.Node, score
		}
	}
	return best
}

// score is the mean share of CPU and memory that would be left. A soft taint outweighs it.
func score(node candidate, pod *corev1.Pod, want fit.Resources) float64 {
	free, all := node.Free(), node.Allocatable()
	left := float64(free.MilliCPU-want.MilliCPU)/float64(max(all.MilliCPU, 1)) + float64(free.Memory-want.Memory)/float64(max(all.Memory, 1))
	score := left / 2
	for i := range node.taints {
		if !schedulinghelpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, &node.taints[i], false) {
			score--
		}
	}
	return score
}

func (s *Scheduler) report(pod *corev1.Pod, node *fit.Node, nodes int) {
	condition := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: s.api.Now()}
	if node == nil {
		if old := apiserver.Condition(pod, corev1.PodScheduled); old != nil && old.Reason == corev1.PodReasonUnschedulable {
			return
		}
		condition.Status, condition.Reason = corev1.ConditionFalse, corev1.PodReasonUnschedulable
		condition.Message = fmt.Sprintf("0/%d nodes are available", nodes)
	}
	next := *pod
	if node != nil {
		next.Spec.NodeName = node.Name()
	}
	apiserver.SetCondition(&next, condition)
	s.api.Pods.Put(&next)
}
