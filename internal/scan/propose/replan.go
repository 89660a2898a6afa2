package propose

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/planner/astar"
)

// settleTime is the controller's default.
const settleTime = time.Minute

// model says what the controller would measure at a demand.
type model struct {
	demand    past.Series
	measure   func(snapshot *intent.Snapshot, demand float64)
	predictor astar.Predictor
}

// replan has the default planner choose the replicas of each step from the steps before it.
// Where the demand is unknown, or the workload had no pods, they stay as they ran.
func replan(ctx context.Context, in *Input, spec *v1alpha1.IntentSpec, m *model) ([]int32, error) {
	// The actuator only proposes steps here, so it needs no client. The timeout is long so that a busy machine gives the same plans.
	planner := astar.New([]actuator.Actuator{actuator.NewReplicas(nil)}, astar.Options{Predictor: m.predictor, Timeout: time.Hour})
	cpu := intent.MilliCPU(1000 * cpuRequest(&in.Template.Spec, ""))
	subject := intent.Subject{
		Intent:   types.NamespacedName{Namespace: in.Namespace, Name: in.Name},
		Workload: intent.Workload{Kind: intent.Kind(in.Kind), Namespace: in.Namespace, Name: in.Name},
		Limits:   intent.Limits{MinReplicas: *spec.Limits.MinReplicas, MaxReplicas: *spec.Limits.MaxReplicas, MinCPU: cpu, MaxCPU: cpu},
		Template: &in.Template, Container: podsize.MainContainer(&in.Template).Name,
	}
	replicas := slices.Clone(in.Ran)
	for step := range len(replicas) - 1 {
		demand, known := m.demand.At(step)
		if !known || replicas[step] == 0 || in.Ran[step+1] == 0 {
			continue
		}
		snapshot := intent.Snapshot{Subject: subject, Observation: intent.Observation{
			Time: in.Start.Add(time.Duration(step) * past.Step), Settings: intent.Settings{Replicas: replicas[step], CPU: cpu}, Ready: replicas[step],
			// A plan takes effect at the next step, so the planner must look that far ahead.
			Settled: true, SettleTime: settleTime, PodStart: past.Step - settleTime, MayShrink: true,
		}}
		m.measure(&snapshot, demand)
		plan, err := planner.Plan(ctx, snapshot.State(), snapshot.Desired())
		if err != nil {
			return nil, fmt.Errorf("planning %s: %w", in.Workload, err)
		}
		replicas[step+1] = replicas[step]
		for _, action := range plan.Actions {
			replicas[step+1] = action.Settings.Replicas
		}
	}
	return replicas, nil
}
