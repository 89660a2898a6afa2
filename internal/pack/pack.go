// Package pack finds the cheapest mix of new nodes for pods that have nowhere to run.
package pack

import (
	"math"
	"strconv"

	"github.com/trimtab-go/trimtab/internal/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// Option is a kind of node that can be bought.
type Option struct {
	Group    string
	Template nodegroup.Template
	// Max is how many more may be bought. An option with none left still tells
	// a pod that waits for a limit from one that nothing can host.
	Max int
}

// Limits bound what is bought of all options together. The zero value allows nothing.
type Limits struct {
	Nodes      int
	HourlyCost float64
}

// Unlimited leaves only each option's own maximum.
var Unlimited = Limits{Nodes: math.MaxInt, HourlyCost: math.Inf(1)}

// Result is what to buy.
type Result struct {
	Nodes      []Node
	Left       []Left
	HourlyCost float64
}

// Node is one node to buy, and the pods that it is for.
type Node struct {
	// Option is an index into the options given.
	Option int
	Node   *fit.Node
	Pods   []fit.Batch
}

// Left is pods that get no node.
type Left struct {
	fit.Batch
	// Unhostable is true if no option could host them, and false if only a limit is in the way.
	Unhostable bool
	Reason     string
}

// Cheapest places the pods on new nodes, which it adds to the snapshot, and never
// on those already there. Where the limits leave no room for all, earlier batches
// come first. The same input always gives the same result.
func Cheapest(snapshot *fit.Snapshot, pods []fit.Batch, options []Option, limits Limits) Result {
	var result Result
	bought := make([]int, len(options))
	for _, batch := range pods {
		for i := range result.Nodes {
			node := &result.Nodes[i]
			if n := min(batch.Count, snapshot.Room(node.Node, batch.Shape)); n > 0 {
				snapshot.Place(node.Node, batch.Shape, n)
				node.Pods = append(node.Pods, fit.Batch{Shape: batch.Shape, Count: n})
				batch.Count -= n
			}
		}
		for batch.Count > 0 {
			name := "new-node-" + strconv.Itoa(snapshot.Added())
			best, bestPrice, left := -1, math.Inf(1), Left{Batch: batch, Unhostable: true}
			for i, option := range options {
				mark := snapshot.Mark()
				node := snapshot.AddTemplate(name, option.Template)
				n := min(batch.Count, snapshot.Room(node, batch.Shape))
				if n == 0 {
					left.Reason += option.Group + ": " + string(snapshot.Why(node, batch.Shape)) + "; "
				} else {
					left.Unhostable = false
				}
				snapshot.Undo(mark)
				cost := option.Template.HourlyCost
				if n > 0 && bought[i] < option.Max && len(result.Nodes) < limits.Nodes && result.HourlyCost+cost <= limits.HourlyCost+1e-9 && cost/float64(n) <= bestPrice {
					best, bestPrice = i, cost/float64(n)
				}
			}
			if best < 0 {
				result.Left = append(result.Left, left)
				break
			}
			node := snapshot.AddTemplate(name, options[best].Template)
			n := min(batch.Count, snapshot.Room(node, batch.Shape))
			snapshot.Place(node, batch.Shape, n)
			result.Nodes = append(result.Nodes, Node{best, node, []fit.Batch{{Shape: batch.Shape, Count: n}}})
			result.HourlyCost += options[best].Template.HourlyCost
			bought[best]++
			batch.Count -= n
		}
	}
	return result
}
