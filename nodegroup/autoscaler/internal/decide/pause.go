package decide

import (
	"slices"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaledown"
)

// pause leaves only the changes that take the autoscaler's own marks off nodes. A drain that was merely
// held would keep its node closed to pods for the whole pause, in which no other node can be bought.
func (d *Decisions) pause(view *cluster.View) {
	d.SpareEvictions = nil
	d.Steering = slices.DeleteFunc(d.Steering, func(steer marks.Steer) bool { return steer.Avoid })
	d.Removals = slices.DeleteFunc(d.Removals, func(r scaledown.Removal) bool { return r.Undo == "" })
	for _, n := range view.Nodes {
		undone := func(r scaledown.Removal) bool { return r.Instance == n.Instance.ID }
		if n.State == cluster.Draining && !slices.ContainsFunc(d.Removals, undone) {
			d.Removals = append(d.Removals, scaledown.Removal{Group: n.GroupID(), Instance: n.Instance.ID, Node: n.Object, Undo: view.Frozen.String()})
		}
	}
}
