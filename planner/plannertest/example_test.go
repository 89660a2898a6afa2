package plannertest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/plannertest"
)

// A planner that always runs twelve replicas keeps the objective, at a price.
func ExampleReplay() {
	twelve := planner.Func(func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
		settings := current.Settings()
		if settings.Replicas == 12 {
			return planner.Plan{}, nil
		}
		settings.Replicas = 12
		return planner.Plan{
			Reason:  "twelve is plenty",
			Actions: []actuator.Action{{Actuator: actuator.ReplicasName, Settings: settings}},
		}, nil
	})

	result, err := plannertest.Replay(context.Background(),
		func([]actuator.Actuator) planner.Planner { return twelve },
		plannertest.ReplayOptions{Days: 0.5, Peak: 200, Baselines: []plannertest.Baseline{plannertest.Tuned}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("keeps the objective:", result.Planner.ViolatedPercent <= 1)
	fmt.Println("cheaper than a tuned HPA:", result.Planner.Dollars < result.Baselines[plannertest.Tuned].Dollars)
	// Output:
	// keeps the objective: true
	// cheaper than a tuned HPA: false
}
