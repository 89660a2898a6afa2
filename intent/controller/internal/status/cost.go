package status

import (
	"github.com/trimtab-go/trimtab/intent/controller/internal/cost"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// Cost is what a pass found of the bill for the nodes.
type Cost struct {
	// Bill is nil if there is none for the intent. With Pending, the node autoscaler has yet to say.
	Bill    *nodegroup.Bill
	Pending bool
	Split   cost.Split
}

func nextCost(previous *v1alpha1.CostStatus, found Cost) *v1alpha1.CostStatus {
	if found.Pending {
		return previous
	}
	if found.Bill == nil {
		return nil
	}
	whole := v1alpha1.ClusterCost{Hourly: dollars(found.Bill.HourlyCost), Intents: dollars(found.Split.Intents), Other: dollars(found.Split.Other)}
	whole.Idle = dollars(whole.Hourly - whole.Intents - whole.Other)
	return &v1alpha1.CostStatus{Hourly: dollars(found.Bill.Share(found.Bill.Own)), Cluster: whole}
}

// costDrifted leaves out the cluster's figures. Otherwise each new node would have every intent's status written.
func costDrifted(a, b *v1alpha1.CostStatus) bool {
	return (a == nil) != (b == nil) || a != nil && apart(a.Hourly, b.Hourly)
}
