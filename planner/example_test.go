package planner_test

import (
	"context"
	"fmt"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

func ExampleFunc() {
	oneMore := planner.Func(func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
		for name, objective := range current.Objectives() {
			if objective.Missed() && current.Observation().Settled {
				settings := current.Settings()
				settings.Replicas = min(settings.Replicas+1, current.Subject().Limits.MaxReplicas)
				return planner.Plan{
					Actions: []actuator.Action{{Actuator: actuator.ReplicasName, Settings: settings}},
					Reason:  name + " is missed",
				}, nil
			}
		}
		return planner.Plan{}, nil
	})

	web := intent.Snapshot{
		Subject:     intent.Subject{Limits: intent.Limits{MinReplicas: 1, MaxReplicas: 10}},
		Observation: intent.Observation{Settings: intent.Settings{Replicas: 3}, Settled: true},
		Objectives: []intent.Named[intent.Objective]{
			{Name: "p95", Value: intent.Objective{Type: kpi.Latency, Minimize: true, Target: 200, Value: kpi.Known(240)}},
		},
	}
	plan, err := oneMore.Plan(context.Background(), web.State(), web.Desired())
	fmt.Println(plan.Reason, plan.Actions[0].Settings.Replicas, err)
	// Output: p95 is missed 4 <nil>
}
