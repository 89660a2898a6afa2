package scaledown

import "github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"

// minimums counts, by the index of a group's Floor, the nodes that hold it up.
//
// A node that takes pods may go only while enough others do. One that is cordoned or tainted may go
// while the group has enough nodes of any kind. An unready one may always go, as it is then replaced.
type minimums []struct{ staying, takingPods int }

// add counts a node in, or out with a count of -1.
func (m minimums) add(n *node, count int) {
	if m[n.Group.Floor.Index].staying += count; n.TakesPods() {
		m[n.Group.Floor.Index].takingPods += count
	}
}

// surplus is how many nodes like this one its group can lose. It is negative if the group has too few.
func (m minimums) surplus(n *node) int {
	if n.TakesPods() {
		return m[n.Group.Floor.Index].takingPods - n.Group.Floor.Nodes
	}
	return m[n.Group.Floor.Index].staying - n.Group.Floor.Nodes
}

// keeps reports whether a node that is counted in must stay for its group's minimum.
func (m minimums) keeps(n *node) bool { return n.State != cluster.Unready && m.surplus(n) <= 0 }

// aboveMinimum is how many nodes a group can lose, whichever they are.
func (p *pass) aboveMinimum(g *cluster.Group) int {
	return p.minimums[g.Floor.Index].takingPods - g.Floor.Nodes
}
