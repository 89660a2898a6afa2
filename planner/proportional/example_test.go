package proportional_test

import (
	"context"
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/proportional"
)

func Example() {

	p := proportional.New(proportional.Options{Aim: 0.8})

	web := intent.Snapshot{
		Subject:     intent.Subject{Limits: intent.Limits{MinReplicas: 1, MaxReplicas: 50}},
		Observation: intent.Observation{Time: time.Now(), Settings: intent.Settings{Replicas: 10, CPU: 500}, Ready: 10, Settled: true},
		Objectives: []intent.Named[intent.Objective]{
			{Name: "p95", Value: intent.Objective{Type: kpi.Latency, Minimize: true, Target: 200, Value: kpi.Known(240)}},
		},
	}
	plan, err := p.Plan(context.Background(), web.State(), web.Desired())
	if err != nil {
		fmt.Println(err)
	}
	fmt.Println(plan.Reason)
	// Output: p95 at 120% of its bound: replicas 10→15
}
