package placement

import (
	"slices"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

// noteSizes records what the next pods of sized workloads will ask for, and returns the specs that hold room.
func (l *Layout) noteSizes(specs []*ReservationSpec) []*ReservationSpec {
	for _, spec := range specs {
		if !spec.Sized && !spec.SizeOnly {
			continue
		}
		successor := spec.Template.Requests().Max(spec.claimed())
		for class := range l.View.Pods.Select(spec.Selector) {
			info := &l.classes[class.Slot]
			info.successor, l.anySized = info.successor.Max(successor), true
		}
	}
	if sizeOnly := func(spec *ReservationSpec) bool { return spec.SizeOnly }; slices.ContainsFunc(specs, sizeOnly) {
		return slices.DeleteFunc(slices.Clone(specs), sizeOnly)
	}
	return specs
}

// successorOf is the room that it takes to replace some pods. One that was made smaller in place is replaced by a larger one.
func (l *Layout) successorOf(pods PodSet) *fit.Shape {
	if pods.Cohort == nil {
		return pods.Shape
	}
	return withAtLeast(l.View.Shapes, pods.Shape, l.classes[pods.Cohort.Class.Slot].successor)
}

// CountSuccessors makes each placed pod count as the pod that would replace it, until restore is called. Scale-down
// needs that, so that it leaves room for the next rollout. Nothing must be bought meanwhile: the pods fit as they are.
func (l *Layout) CountSuccessors() (restore func()) {
	type change struct {
		node  *Node
		index int
		own   *fit.Shape
	}
	var changes []change
	for i := 0; l.anySized && i < len(l.Nodes); i++ {
		n := l.Nodes[i]
		for j, pods := range n.Placed {
			if successor := l.successorOf(pods); successor != pods.Shape {
				changes = append(changes, change{n, j, pods.Shape})
				l.reshape(n, &n.Placed[j], successor)
			}
		}
	}
	return func() {
		for _, each := range changes {
			l.reshape(each.node, &each.node.Placed[each.index], each.own)
		}
	}
}
