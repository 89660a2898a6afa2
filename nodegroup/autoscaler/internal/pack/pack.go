// Package pack finds the cheapest mix of new nodes for pods that have nowhere to run.
//
// It sums the pods up as a bin-packing problem and solves that: exactly if it is
// small, by column generation if it has few distinct sizes, and otherwise greedily.
// Package fit then checks every placement, and pods that it refuses are packed again.
package pack

import (
	"math"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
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
	// StepsSpent is how much of MaxSteps the caller has used already, so that several packings can share it.
	StepsSpent int
}

// Unlimited leaves only each option's own maximum.
var Unlimited = Limits{Nodes: math.MaxInt, HourlyCost: math.Inf(1)}

// Result is what to buy.
type Result struct {
	Nodes      []Node
	Left       []Left
	HourlyCost float64
	// Steps is the effort that the packing took.
	Steps int
}

// MaxSteps is the effort after which a packing stops looking for a cheaper plan. It takes about 40 ms of CPU time.
const MaxSteps = 600_000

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
	p := newPacker(snapshot, pods, options, limits)
	for range maxRounds {
		if p.waiting == 0 || !p.buyPlanned() {
			break
		}
	}
	for range maxRounds {
		p.respread()
		p.shrinkNodes()
		if p.waiting == 0 || !p.buyOneByOne() {
			break
		}
	}
	return p.result()
}

// maxRounds bounds how often pods that a plan failed to place, or that other pods have since made room for, are tried again.
const maxRounds = 4
