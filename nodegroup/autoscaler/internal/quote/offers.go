package quote

import (
	"slices"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

// room is zero if not even one pod fits.
func (q *Quoter) room(n *fit.Node, shape *fit.Shape) nodegroup.Room {
	cpu := max(n.Free().MilliCPU, 0)
	if cpu < shape.Requests().MilliCPU {
		return nodegroup.Room{}
	}
	return nodegroup.Room{MilliCPU: cpu, Memory: max(n.Free().Memory, 0), Pods: q.layout.Snapshot.RoomIgnoringCPU(n, shape)}
}

func (q *Quoter) nodeOffer(n *placement.Node, r *request, room nodegroup.Room) nodegroup.NodeOffer {
	offer := nodegroup.NodeOffer{Room: room, Usable: n.State == cluster.Usable, Lent: q.lent(n, r, room)}
	if n.Object != nil {
		offer.Name = n.Name
	}
	if n.Group == nil {
		return offer
	}
	t := &q.terms[n.Index]
	offer.Instance, offer.Group, offer.PaidUntil = n.Instance.ID, n.Group.ID, t.due
	if !t.stays && !t.free && !slices.ContainsFunc(n.Placed, func(pods placement.PodSet) bool { return !r.owns(pods) }) {
		offer.HourlyCost = n.Group.Template.HourlyCost
	}
	return offer
}

// lent is how much less room there is with other owners' spare and displaced pods in place.
func (q *Quoter) lent(n *placement.Node, r *request, room nodegroup.Room) nodegroup.Room {
	snapshot := q.layout.Snapshot
	mark := snapshot.Mark()
	for _, spare := range n.Spare {
		if spare.Reserved() && spare.Reservation != r.reservation {
			snapshot.Place(n.Room, spare.Shape, spare.Count)
		}
	}
	for _, pods := range r.displaced {
		if pods.node == n {
			snapshot.Place(n.Room, pods.Shape, pods.Count)
		}
	}
	if snapshot.Mark() == mark {
		return nodegroup.Room{}
	}
	defer snapshot.Undo(mark)
	return nodegroup.Room{
		MilliCPU: room.MilliCPU - max(n.Room.Free().MilliCPU, 0),
		Memory:   room.Memory - max(n.Room.Free().Memory, 0),
		Pods:     room.Pods - snapshot.RoomIgnoringCPU(n.Room, r.shape),
	}
}

// groupOffers lists the groups whose nodes can host the pods. It has those of last resort only if no other will do,
// and only those that the policy ranks first, since a planner would choose among them by price.
// It also returns their rank.
func (q *Quoter) groupOffers(r *request) ([]nodegroup.GroupOffer, int) {
	offers := make([]nodegroup.GroupOffer, 0, len(q.supply))
	for _, lastResort := range []bool{false, true} {
		for _, rank := range q.layout.View.Ranks {
			for _, supply := range q.supply {
				if supply.LastResort != lastResort || supply.Group.Rank != rank {
					continue
				}
				if g, room := supply.Group, q.roomOnNew(supply.Group, r.shape); room.Pods > 0 {
					offers = append(offers, nodegroup.GroupOffer{Group: g.ID, Room: room, HourlyCost: g.Template.HourlyCost, Available: supply.Available})
				}
			}
			if len(offers) > 0 {
				return offers, rank
			}
		}
	}
	return offers, 0
}

func (q *Quoter) roomOnNew(g *cluster.Group, shape *fit.Shape) nodegroup.Room {
	snapshot := q.layout.Snapshot
	defer snapshot.Undo(snapshot.Mark())
	return q.room(snapshot.AddTemplate("quoted-node", g.Template), shape)
}
