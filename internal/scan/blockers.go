package scan

import (
	"cmp"
	"slices"

	"github.com/trimtab-go/trimtab/internal/scan/replay"
)

// advice is by the autoscaler's reason. The other reasons say that a node is needed, or will soon go.
var advice = map[string]string{
	"NotSafeToEvict":  "Remove the annotation cluster-autoscaler.kubernetes.io/safe-to-evict=false, if the pod can restart.",
	"NoController":    "Run the pod from a Deployment, or annotate it with cluster-autoscaler.kubernetes.io/safe-to-evict=true.",
	"LocalStorage":    "If the data can be lost, annotate the pod with cluster-autoscaler.kubernetes.io/safe-to-evict=true.",
	"BudgetExhausted": "Add a replica, or let the budget allow one disruption.",
	"BudgetsOverlap":  "Leave the pod under one disruption budget.",
	"Annotated":       "Remove the annotation, if the node may go.",
	"MinimumSize":     "Lower the pool's min-size, or delete a pool that is not needed.",
}

// blockers groups the nodes by reason: first the reasons that a user can remove, and of those the dearest.
func blockers(kept []replay.Kept) []Blocker {
	all := []Blocker{}
	for _, node := range kept {
		at := slices.IndexFunc(all, func(b Blocker) bool { return b.Reason == node.Reason })
		if at < 0 {
			at, all = len(all), append(all, Blocker{Reason: node.Reason, Advice: advice[node.Reason]})
		}
		b, detail := &all[at], node.Message
		if node.Reason == "Annotated" {
			detail = node.Node + ": " + detail
		}
		if b.Nodes, b.Dollars = b.Nodes+1, cents(b.Dollars+node.Monthly); !slices.Contains(b.Details, detail) {
			b.Details = append(b.Details, detail)
		}
	}
	slices.SortStableFunc(all, func(a, b Blocker) int {
		return cmp.Or(cmp.Compare(min(len(b.Advice), 1), min(len(a.Advice), 1)), cmp.Compare(b.Dollars, a.Dollars))
	})
	return all
}
