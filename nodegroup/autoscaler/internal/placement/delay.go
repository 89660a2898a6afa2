package placement

import (
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// appendByAge lists a cohort of ordinary waiting pods. Those that are younger than their scale-up
// delay are listed as if the scheduler had not tried them: they take free room, and get no new node.
func (w *waitingPods) appendByAge(unplaced []*Unplaced, cohort *census.Cohort) []*Unplaced {
	view := w.layout.View
	delay := max(cohort.Class.ScaleUpDelay, view.NewPodDelay)
	if delay <= 0 || cohort.Stage == census.Untried {
		return append(unplaced, &Unplaced{PodSet: podsOf(cohort, len(cohort.Pods), nil)})
	}
	old := &census.Cohort{Class: cohort.Class, Stage: cohort.Stage, Node: cohort.Node}
	young := &census.Cohort{Class: cohort.Class, Stage: census.Untried}
	for _, pod := range cohort.Pods {
		if view.Now.Sub(pod.CreationTimestamp.Time) > delay {
			old.Pods = append(old.Pods, pod)
		} else {
			young.Pods = append(young.Pods, pod)
		}
	}
	if len(old.Pods) > 0 {
		unplaced = append(unplaced, &Unplaced{PodSet: podsOf(old, len(old.Pods), nil)})
	}
	if len(young.Pods) > 0 {
		unplaced = append(unplaced, &Unplaced{PodSet: podsOf(young, len(young.Pods), nil)})
		w.notices = append(w.notices, verdict.Notice{Pods: young.Pods, Message: "it is younger than its scale-up delay of " + delay.String()})
	}
	return unplaced
}
