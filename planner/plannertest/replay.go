package plannertest

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim"
	"github.com/trimtab-go/trimtab/internal/sim/baseline"
	"github.com/trimtab-go/trimtab/internal/sim/scenario"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// Baseline is another way to run the same services.
type Baseline string

const (
	// Tuned is the Horizontal Pod Autoscaler with the cluster-autoscaler, at the best CPU target in hindsight.
	Tuned Baseline = "tuned"
	// Expert is Tuned with pods that fill their nodes, and an eager scale-down.
	Expert Baseline = "expert"
	// Clairvoyant knows the future and the service, and holds just the nodes that it needs. It runs no scenario.
	Clairvoyant Baseline = "clairvoyant"
)

// ReplayOptions have the meanings and defaults of the flags of examples/simulate.
type ReplayOptions struct {
	// Scenario is a YAML file that describes several services and their cluster. With it,
	// Trace, Column, SkipDays, Peak, Objective and ServiceTime must be zero, and Days cuts the run short.
	Scenario string
	// TraceDir is the folder of a scenario's traces. The default is that of the scenario.
	TraceDir string
	// Trace is a CSV file of times and rates, or a reply of query_range. The default is two generated days.
	Trace string
	// Column chooses the rate, where Trace has several columns or series that could be it.
	Column string
	// SkipDays and Days pick the part to replay. The default is the first 7 days.
	SkipDays, Days float64
	// Peak is the highest request rate. The default is 1,000 a second.
	Peak float64
	// Objective is the p95 latency to keep. The default is 200 ms.
	Objective time.Duration
	// ServiceTime is the mean CPU time of a request. The default is 20 ms.
	ServiceTime time.Duration
	// Seed picks the requests. The default is 1.
	Seed uint64
	// Baselines are run on the same requests. By default there are none.
	Baselines []Baseline
}

// Score is how a run did after its warm-up.
type Score struct {
	// Dollars is the bill for every started hour of every node.
	Dollars float64
	// ViolatedPercent is the share of minutes in which over 5% of requests were slow or dropped.
	// In a scenario it is that of the worst service.
	ViolatedPercent float64
	// PodStarts counts the services' pods that became ready, and Evictions those of any pod.
	PodStarts, Evictions int
}

// ServiceScore is how one service of a scenario did after the warm-up.
type ServiceScore struct {
	// ViolatedPercent leaves out the minutes in which a dependency was slow.
	ViolatedPercent float64
	// PodStarts counts the pods that became ready, and PeakReplicas the most that were ready at once.
	PodStarts, PeakReplicas int
}

// Result holds the scores of a replay.
type Result struct {
	Planner   Score
	Baselines map[Baseline]Score
	// Services has the planner's score for each service of a scenario, by name.
	Services map[string]ServiceScore
}

// Replay runs the planner in the real intent controller, with the node autoscaler,
// on a fake LKE cluster and virtual time. It simulates every request.
// For a deterministic planner, the same options always give the same result.
func Replay(ctx context.Context, newPlanner Factory, options ReplayOptions) (Result, error) {
	w, err := options.world()
	if err != nil {
		return Result{}, err
	}
	setup := sim.Setup{NewPlanner: newPlanner}
	for _, name := range options.Baselines {
		setup.Baselines = append(setup.Baselines, baseline.Name(name))
	}
	runs, err := sim.Compare(ctx, w, setup)
	if err != nil {
		return Result{}, err
	}
	result := Result{Planner: scoreOf(runs[0]), Baselines: map[Baseline]Score{}}
	for _, run := range runs[1:] {
		result.Baselines[Baseline(run.Name)] = scoreOf(run)
	}
	if w.IsScenario() {
		result.Services = map[string]ServiceScore{}
		for _, s := range runs[0].Services {
			result.Services[s.Name] = ServiceScore{s.ViolatedPercent, s.PodStarts, s.PeakReplicas}
		}
	}
	return result, nil
}

func scoreOf(run world.Result) Score {
	return Score{run.Dollars, run.ViolatedPercent, run.PodStarts, run.Evictions}
}

func (o ReplayOptions) loadScenario() (*world.World, error) {
	if o.Trace != "" || o.Column != "" || o.SkipDays != 0 || o.Peak != 0 || o.Objective != 0 || o.ServiceTime != 0 {
		return nil, errors.New("a scenario describes its own services: leave Trace, Column, SkipDays, Peak, Objective and ServiceTime zero")
	}
	options := scenario.Options{TraceDir: o.TraceDir, Seed: cmp.Or(o.Seed, world.Defaults().Seed)}
	if o.Days != 0 {
		options.Days = &o.Days
	}
	return scenario.Load(o.Scenario, options)
}

func (o ReplayOptions) world() (*world.World, error) {
	if o.Scenario != "" {
		return o.loadScenario()
	}
	if o.TraceDir != "" {
		return nil, errors.New("TraceDir needs a Scenario; a single trace is given as Trace")
	}
	chosen := world.Defaults()
	chosen.Column, chosen.SkipDays = o.Column, o.SkipDays
	chosen.Days = cmp.Or(o.Days, chosen.Days)
	chosen.Peak = cmp.Or(o.Peak, chosen.Peak)
	chosen.Objective = cmp.Or(o.Objective, chosen.Objective)
	chosen.Service.CPUTime = cmp.Or(o.ServiceTime, chosen.Service.CPUTime)
	chosen.Seed = cmp.Or(o.Seed, chosen.Seed)
	return world.Load(o.Trace, chosen)
}
