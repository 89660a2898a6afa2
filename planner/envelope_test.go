package planner_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

// arbitrary is a KPI that drifts, jumps and disappears, whatever is done to the workload.
type arbitrary struct {
	random       *rand.Rand
	usual, value float64
	unknown      bool
}

func (a *arbitrary) next() kpi.Value {
	switch draw := a.random.Float64(); {
	case draw < 0.02 || a.value == 0:
		a.value, a.unknown = a.usual*math.Exp(1.5*a.random.NormFloat64()), false
	case draw < 0.025:
		a.unknown = true
	case draw < 0.035:
		return kpi.Known([]float64{0, 1e-9, 1e9}[a.random.IntN(3)])
	}
	if a.value *= math.Exp(0.03 * a.random.NormFloat64()); a.unknown {
		return kpi.Unknown(kpi.ErrNoSeries)
	}
	return kpi.Known(a.value)
}

func milliCores(s intent.Settings) float64 { return float64(s.Replicas) * float64(s.CPU) }

// walk gives a planner KPIs, and shows each plan to check. It performs the plans for which check returns true.
func walk(t *testing.T, p planner.Planner, random *rand.Rand, passes int, measure func(*intent.Snapshot), check func(*intent.Snapshot, planner.Plan) bool) {
	s := looptest.New(t, nil, nil, 0).Snapshot
	s.Subject.Limits.MinReplicas, s.Subject.Limits.MaxReplicas = 1+random.Int32N(3), 40+random.Int32N(200)
	seen := &s.Observation
	seen.Settings.Replicas, seen.Resizable = 3+random.Int32N(20), random.IntN(2) == 0
	var changed time.Time
	for range passes {
		seen.Time = seen.Time.Add(looptest.Interval)
		seen.Ready, seen.Settled = seen.Settings.Replicas, seen.Time.Sub(changed) >= looptest.Settle
		s.Objectives = []intent.Named[intent.Objective]{{Name: "p95", Value: intent.Objective{Type: kpi.Latency, Minimize: true, Target: looptest.Target}}}
		measure(&s)
		seen.MayShrink = s.Objectives[0].Value.Value.Err() == nil
		plan, err := p.Plan(t.Context(), s.State(), s.Desired())
		require.NoError(t, err)
		if check(&s, plan) && len(plan.Actions) > 0 {
			seen.Settings, changed = plan.Actions[len(plan.Actions)-1].Settings, seen.Time
		}
	}
}

func eachSeed(t *testing.T, test func(*testing.T, planner.Planner, *rand.Rand)) {
	seeds := uint64(20)
	if testing.Short() {
		seeds = 4
	}
	for name, build := range shippedPlanners() {
		for seed := range seeds {
			t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) { test(t, build(), rand.New(rand.NewPCG(seed, 1))) })
		}
	}
}

func TestEnvelopeHoldsUnderArbitraryKPIs(t *testing.T) {
	eachSeed(t, func(t *testing.T, p planner.Planner, random *rand.Rand) {
		latency, load, use := &arbitrary{random: random, usual: 70}, &arbitrary{random: random, usual: 500}, &arbitrary{random: random, usual: 5}
		hasLoad, hasUse, acting := random.IntN(4) > 0, random.IntN(3) > 0, random.IntN(5) > 0
		var recent []intent.Settings
		walk(t, p, random, 1200, func(s *intent.Snapshot) {
			if s.Objectives[0].Value.Value = latency.next(); hasLoad {
				s.Load = load.next()
			}
			if hasUse {
				s.Observation.CPUUse = use.next()
			}
			if random.IntN(300) == 0 {
				s.Observation.Revision += "+"
			}
		}, func(s *intent.Snapshot, plan planner.Plan) bool {
			from, limits := s.Observation.Settings, s.Subject.Limits
			recent = append(recent[max(len(recent)-3, 0):], from)
			cores, _ := s.Observation.CPUUse.Get()
			if s.Objectives[0].Value.Value.Err() != nil && s.Load.Err() != nil && s.Observation.CPUUse.Err() != nil {
				require.Empty(t, plan.Actions, "nothing is measured")
			}
			for _, action := range plan.Actions {
				to := action.Settings
				why := fmt.Sprintf("%v to %v at %v: %s", from, to, s.Observation.Time, plan.Reason)
				require.True(t, to.Replicas >= limits.MinReplicas && to.Replicas <= limits.MaxReplicas && to.CPU >= limits.MinCPU && to.CPU <= limits.MaxCPU, why)
				if milliCores(to) < milliCores(from) {
					require.True(t, s.Observation.MayShrink, why)
					require.False(t, s.Objectives[0].Value.Missed() && strings.HasPrefix(plan.Reason, "p95"), "a miss is no cause to shrink: "+why)
					require.GreaterOrEqual(t, milliCores(to), 1000*cores-1e-6, "below the CPU in use: "+why)
				}
				require.False(t, to.CPU > from.CPU && to.Replicas < from.Replicas, "pods went before the others had grown: "+why)
				require.False(t, to.CPU < from.CPU && to.Replicas != from.Replicas, "pods shrank before their number had settled: "+why)
				for _, earlier := range recent {
					require.LessOrEqual(t, milliCores(to), max(2*milliCores(earlier), milliCores(from)), "over double in a settle time: "+why)
					require.GreaterOrEqual(t, 2*to.Replicas, min(earlier.Replicas, 2*from.Replicas), "under half in a settle time: "+why)
				}
			}
			return acting
		})
	})
}

// The demand is steady and known, so whatever latency does, it is not the demand that does it.
func TestLatencyAloneMovesCapacityByOneBoundedTrial(t *testing.T) {
	eachSeed(t, func(t *testing.T, p planner.Planner, random *rand.Rand) {
		cores, pass, level := 1+8*random.Float64(), 0, 50.0
		walk(t, p, random, 2400, func(s *intent.Snapshot) {
			if pass++; random.IntN(120) == 0 {
				level = 30 * math.Exp(3.5*random.Float64())
			}
			s.Load, s.Observation.CPUUse, s.Objectives[0].Value.Value = kpi.Known(100*cores), kpi.Known(cores), kpi.Known(level)
		}, func(s *intent.Snapshot, plan planner.Plan) bool {
			// A modest utilization takes 2.5 times the use with its headroom, and a trial doubles that.
			if settings := s.Observation.Settings; pass > 240 && settings.Replicas > s.Subject.Limits.MinReplicas {
				require.LessOrEqual(t, milliCores(settings), 2*(2500*cores+float64(settings.CPU)), "%v for %.1f cores: %s", settings, cores, plan.Reason)
			}
			return true
		})
	})
}

func TestCapacityStaysWithinTwiceTheNeedWhileObjectivesAreMet(t *testing.T) {
	eachSeed(t, func(t *testing.T, p planner.Planner, random *rand.Rand) {
		cores, steady := 3.0, 0
		walk(t, p, random, 2400, func(s *intent.Snapshot) {
			if steady++; random.IntN(400) == 0 {
				cores, steady = 2+8*random.Float64(), 0
			}
			s.Load, s.Observation.CPUUse, s.Objectives[0].Value.Value = kpi.Known(100*cores), kpi.Known(cores), kpi.Known(60+39*random.Float64())
		}, func(s *intent.Snapshot, plan planner.Plan) bool {
			if settings := s.Observation.Settings; steady > 120 {
				require.LessOrEqual(t, milliCores(settings), 2*(1000*cores/0.7+float64(settings.CPU)), "%v for %.1f cores: %s", settings, cores, plan.Reason)
			}
			return true
		})
	})
}
