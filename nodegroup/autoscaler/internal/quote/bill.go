package quote

import (
	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

// billed is what the managed nodes cost at a scan, and what ran on them.
type billed struct {
	hourlyCost             float64
	allocatable, requested fit.Resources
	// pods counts those on the managed nodes, by the Slot of their class.
	pods []int
}

func newBilled(view *cluster.View) billed {
	b := billed{pods: make([]int, view.Pods.Slots())}
	for _, g := range view.Groups {
		// The template gives the room of every machine, registered or not, so that one which boots or fails moves no price.
		b.hourlyCost += float64(len(g.Instances)) * g.Template.HourlyCost
		b.allocatable = b.allocatable.Plus(fit.ResourcesOf(g.Template.Allocatable), len(g.Instances))
		for _, n := range g.Nodes {
			for _, cohort := range n.Cohorts {
				if class := cohort.Class; !class.Leaving {
					b.pods[class.Slot] += len(cohort.Pods)
					b.requested = b.requested.Plus(class.Shape.Requests(), len(cohort.Pods))
				}
			}
		}
	}
	return b
}

// Bill returns what the managed nodes cost, with the requests of the selected pods on them.
func (q *Quoter) Bill(selector census.Selector) nodegroup.Bill {
	var own fit.Resources
	for sample := range q.classes.Select(selector) {
		own = own.Plus(sample.Class.Shape.Requests(), q.billed.pods[sample.Class.Slot])
	}
	amounts := func(r fit.Resources) nodegroup.Amounts {
		return nodegroup.Amounts{MilliCPU: r.MilliCPU, Memory: r.Memory}
	}
	return nodegroup.Bill{HourlyCost: q.billed.hourlyCost, Allocatable: amounts(q.billed.allocatable), Requested: amounts(q.billed.requested), Own: amounts(own)}
}
