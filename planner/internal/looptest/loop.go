// Package looptest closes the loop around a planner with a service that is just a
// formula, so that a test can run days of control in milliseconds.
package looptest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// The loop's timing and its objective.
const (
	Interval = 15 * time.Second
	Settle   = time.Minute
	Target   = 100.0
	podStart = 30 * time.Second
)

// Service gives the latency at a total load.
type Service func(load float64, ready int32, cpu intent.MilliCPU) float64

// Queue is a service whose pods are queues that serve rate requests a second on one core, and time out at 3 s.
func Queue(rate float64) Service {
	return func(load float64, ready int32, cpu intent.MilliCPU) float64 {
		return 3000 / max(rate*math.Pow(float64(cpu)/1000, 0.9)-load/float64(ready), 1)
	}
}

// Loop is one workload under one planner. Tests change its fields between runs.
type Loop struct {
	Planner planner.Planner
	Service Service
	Load    float64
	// HideLoad leaves out the throughput objective, and Blind makes the latency unknown.
	HideLoad, Blind bool
	// Room is how many pods the cluster can run, if not 0.
	Room int32
	// Lag delays the latency, and Noise is its relative standard deviation.
	Lag   time.Duration
	Noise float64
	// Errors is a further objective, if it has a type.
	Errors intent.Objective
	// Snapshot is what the planner sees, apart from what each step fills in.
	intent.Snapshot

	// Latency and Plan are those of the last step.
	Latency float64
	Plan    planner.Plan

	t       testing.TB
	random  *rand.Rand
	history []float64
	// scaled is when replicas last changed, and changed when the ready pods did.
	scaled, changed time.Time
}

// New returns a settled workload of two pods of one core.
func New(t testing.TB, p planner.Planner, service Service, load float64) *Loop {
	l := &Loop{Planner: p, Service: service, Load: load, t: t, random: rand.New(rand.NewPCG(1, 2))}
	l.Subject = intent.Subject{
		Intent:   types.NamespacedName{Namespace: "shop", Name: "web"},
		Workload: intent.Workload{Kind: intent.Deployment, Namespace: "shop", Name: "web"},
		Limits:   intent.Limits{MinReplicas: 1, MaxReplicas: 128, MinCPU: 100, MaxCPU: 4000},
	}
	l.Observation = intent.Observation{
		Time: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Settings: intent.Settings{Replicas: 2, CPU: 1000},
		Ready: 2, SettleTime: Settle, PodStart: podStart,
	}
	return l
}

// Record sums up a run.
type Record struct {
	// Changes lists the settings after each plan that had actions.
	Changes []intent.Settings
	// Missed is the share of steps above the target.
	Missed       float64
	MostReplicas int32
}

// Run plans and performs for a duration.
func (l *Loop) Run(duration time.Duration) Record {
	l.t.Helper()
	return l.run(duration, l.measure)
}

func (l *Loop) run(duration time.Duration, measure func() (missed bool)) Record {
	l.t.Helper()
	var record Record
	steps := int(duration / Interval)
	for range steps {
		missed := measure()
		var err error
		l.Plan, err = l.Planner.Plan(l.t.Context(), l.State(), l.Desired())
		require.NoError(l.t, err)
		if actions := l.Plan.Actions; len(actions) > 0 {
			l.perform(actions[len(actions)-1].Settings)
			record.Changes = append(record.Changes, l.Observation.Settings)
		}
		if missed {
			record.Missed += 1 / float64(steps)
		}
		record.MostReplicas = max(record.MostReplicas, l.Observation.Settings.Replicas)
	}
	return record
}

// advance moves the time and the pods on by one interval.
func (l *Loop) advance() {
	seen := &l.Observation
	seen.Time = seen.Time.Add(Interval)
	running := min(seen.Settings.Replicas, cmp.Or(l.Room, math.MaxInt32))
	if seen.Ready > running || (seen.Ready < running && seen.Time.Sub(l.scaled) >= podStart) {
		seen.Ready, l.changed = running, seen.Time
	}
	seen.Settled = !seen.RollingOut && seen.Time.Sub(l.changed) >= Settle
	seen.MayShrink = !l.Blind
}

func (l *Loop) measure() (missed bool) {
	l.advance()
	seen := &l.Observation
	l.Latency = l.Service(l.Load, seen.Ready, seen.Settings.CPU) * math.Exp(l.Noise*l.random.NormFloat64())
	l.history = append(l.history, l.Latency)
	latency := intent.Objective{Type: kpi.Latency, Minimize: true, Target: Target}
	if !l.Blind {
		latency.Value = kpi.Known(l.history[max(len(l.history)-1-int(l.Lag/Interval), 0)])
	}
	l.Objectives = []intent.Named[intent.Objective]{{Name: "p95", Value: latency}}
	l.addOthers()
	return l.Latency > Target
}

// addOthers adds the errors and the load to the objectives.
func (l *Loop) addOthers() {
	if l.Errors.Type != "" {
		l.Objectives = append(l.Objectives, intent.Named[intent.Objective]{Name: "errors", Value: l.Errors})
	}
	if !l.HideLoad {
		l.Snapshot.Load = kpi.Known(l.Load)
		rate := intent.Objective{Type: kpi.Throughput, Value: l.Snapshot.Load}
		l.Objectives = append(l.Objectives, intent.Named[intent.Objective]{Name: "rps", Value: rate})
	}
}

func (l *Loop) perform(settings intent.Settings) {
	seen := &l.Observation
	if settings.Replicas != seen.Settings.Replicas {
		l.scaled = seen.Time
	}
	if seen.Settings.Replicas = settings.Replicas; seen.Settings != settings {
		seen.Settings, l.changed = settings, seen.Time
	}
}
