package workload

import (
	"slices"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
	"github.com/trimtab-go/trimtab/fake/internal/store"
)

// daemonTolerations are those that Kubernetes adds to every DaemonSet's pods.
var daemonTolerations = []corev1.Toleration{
	{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
}

// syncDaemonSet binds its pods itself, whatever room the node has, and replaces outdated ones all at once.
func (c *Controllers) syncDaemonSet(set *appsv1.DaemonSet, pods []*corev1.Pod) {
	revision := c.hash(set, &set.Spec.Template)
	onNode := make(map[string]*corev1.Pod, len(pods))
	for _, pod := range pods {
		onNode[pod.Spec.NodeName] = pod
	}
	spec := &set.Spec.Template.Spec
	affinity := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity)
	tolerations := slices.Concat(spec.Tolerations, daemonTolerations)

	var desired int32
	for _, node := range store.List[*corev1.Node](c.api.Nodes) {
		selected, _ := affinity.Match(node) // a malformed affinity selects nothing
		_, repelled := schedulinghelpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, tolerations, isHard, false)
		if selected && !repelled {
			desired++
		}
		switch pod := onNode[node.Name]; {
		case pod == nil && selected && !repelled:
			pod = newPod(set, "DaemonSet", &set.Spec.Template)
			pod.Labels = with(pod.Labels, appsv1.ControllerRevisionHashLabelKey, revision)
			pod.Spec.NodeName, pod.Spec.Tolerations = node.Name, tolerations
			_ = c.createPod(pod) // An Event records a refusal.
		case pod != nil && (!selected || apiserver.IsTerminal(pod) || isOutdated(pod, revision)):
			c.api.Delete(c.api.Pods, pod, nil)
		}
	}

	n, old := count(pods, revision), &set.Status
	if old.ObservedGeneration != set.Generation || old.DesiredNumberScheduled != desired ||
		old.CurrentNumberScheduled != n.active || old.NumberReady != n.ready || old.UpdatedNumberScheduled != n.updated {
		next := *set
		next.Status = appsv1.DaemonSetStatus{
			ObservedGeneration: set.Generation, DesiredNumberScheduled: desired, CurrentNumberScheduled: n.active,
			NumberReady: n.ready, NumberAvailable: n.ready, UpdatedNumberScheduled: n.updated,
		}
		c.api.DaemonSets.Put(&next)
	}
}

func isHard(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }

func isOutdated(pod *corev1.Pod, revision string) bool {
	own, ok := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	return ok && own != revision
}
