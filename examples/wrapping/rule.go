// Package wrapping changes the stock parts without replacing them. Its tests run each change on the fakes.
package wrapping

import (
	"context"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner"
)

// approval holds back any plan that would run more than 20 replicas, or order nodes for them.
type approval struct{ planner.Planner }

// Unwrap keeps the wrapped planner's optional interfaces, such as its memory.
func (a approval) Unwrap() planner.Planner { return a.Planner }

func (a approval) Plan(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
	plan, err := a.Planner.Plan(ctx, current, desired)
	for _, action := range plan.Actions {
		most := max(20, current.Settings().Replicas)
		if action.Settings.Replicas > most || action.Claim != nil && action.Claim.Pods > int(most) {
			return planner.Plan{Reason: "awaiting approval"}, nil
		}
	}
	return plan, err
}
