package scaledown

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// A node with running Jobs stays in service for up to JobWait. If it still has any then, its drain begins, so
// that a succession of Jobs cannot keep it for ever. The drain leaves each until it has run for JobWait itself.

// awaitedJob is why a node stays in service for a Job, or zero.
func (p *pass) awaitedJob(n *node) verdict.Reason {
	until := cmp.Or(n.Machine.Jobs.Since(), p.view.Now).Add(p.view.JobWait)
	// The replacements of a node that is to be replaced are paid for already, so its drain does the waiting.
	if n.Replaced || !p.view.Now.Before(until) {
		return verdict.Reason{}
	}
	for _, cohort := range n.Cohorts {
		if p.view.MayFinish(n.Node.Node, cohort.Class) {
			return verdict.OfPod(verdict.JobRunning, cohort.Pods[0]).Till(until)
		}
	}
	return verdict.Reason{}
}

// jobTimeLeft is how much longer a drain leaves a pod to finish. It is 0 for a pod that is not a Job's.
func jobTimeLeft(view *cluster.View, n *node, class *census.Class, pod *corev1.Pod) time.Duration {
	if !view.MayFinish(n.Node.Node, class) {
		return 0
	}
	started := cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp)
	return max(started.Add(view.JobWait).Sub(view.Now), 0)
}
