package controller_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/proportional"
)

// service is a queue in which a core serves 50 requests a second. Its KPIs can lag, and have a floor.
type service struct {
	*world
	load, floor float64
	lag         time.Duration
	history     []float64
	// peak is the most cores that it ever had.
	peak float64
}

func (s *service) cores() (cores float64) {
	for size, pods := range s.sizes() {
		cores += float64(size) / 1000 * float64(pods)
	}
	return cores
}

func (s *service) run(d time.Duration) {
	if s.controller == nil {
		s.controller = s.build()
	}
	s.Advance(d, func() {
		s.peak = max(s.peak, s.cores())
		latency := math.Min(60/math.Max(1-s.load/50/s.cores(), 0), 2000)
		s.history = append(s.history, max(latency, s.floor))
		s.source.Set("p95", s.history[max(0, len(s.history)-1-int(s.lag/interval))])
		s.source.Set("rps", s.load)
	}, s.step)
}

// withEachPlanner runs a story against the shipped planners. At a load of 200, the objective needs 5.7 cores.
func withEachPlanner(t *testing.T, story func(*testing.T, *service)) {
	for name, build := range map[string]func(*world) planner.Planner{
		"astar":        func(w *world) planner.Planner { return astar.New(w.actuators, astar.Options{}) },
		"proportional": func(*world) planner.Planner { return proportional.New(proportional.Options{}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Add(fake.Node("node-a", "500", "500Gi"))
			w.planner = build(w)
			story(t, &service{world: w, load: 200})
		})
	}
}

func TestColdStartMeetsALatencyObjectiveAndGivesBack(t *testing.T) {
	withEachPlanner(t, func(t *testing.T, s *service) {
		s.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives = i.Spec.Objectives[:1] })
		s.run(30 * time.Minute)
		assert.Contains(t, s.met(), "True Met")
		assert.Less(t, s.peak, 3*5.7)
		busy := s.cores()
		s.load = 20
		s.run(time.Hour)
		assert.Contains(t, s.met(), "True Met")
		assert.Less(t, s.cores(), busy/2)
	})
}

func TestLaggingKPIsCauseNeitherRunawayNorFlapping(t *testing.T) {
	for _, lag := range []time.Duration{2 * time.Minute, 10 * time.Minute} {
		t.Run(lag.String(), func(t *testing.T) {
			withEachPlanner(t, func(t *testing.T, s *service) {
				s.lag = lag
				s.run(3 * time.Hour)
				assert.LessOrEqual(t, s.peak, 2.0*8*3, "from 2 cores, growth without effect ends with the step that passes eightfold")
				actions := len(s.told("Performed"))
				s.run(time.Hour)
				assert.LessOrEqual(t, len(s.told("Performed"))-actions, 2)
				assert.Contains(t, s.met(), "True Met")
				assert.Less(t, s.cores(), 2*5.7)
			})
		})
	}
}

func TestUselessGrowthIsUndoneAndReported(t *testing.T) {
	withEachPlanner(t, func(t *testing.T, s *service) {
		s.load, s.floor = 20, 400
		s.run(40 * time.Minute)
		assert.Regexp(t, `^False Unreachable: latency is 400, above 200, and unreachable: going from 4 pods of 500m to \d+ of \d+m did not help`, s.met())
		assert.LessOrEqual(t, s.cores(), 2.0)
	})
}

func TestRolloutsUnderFlatLoadDoNotRatchetReplicas(t *testing.T) {
	withEachPlanner(t, func(t *testing.T, s *service) {
		s.run(time.Hour)
		before := s.cores()
		for _, image := range []string{"app:2", "app:3", "app:4"} {
			s.editDeployment(func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = image })
			s.run(15 * time.Minute)
		}
		assert.LessOrEqual(t, s.cores(), 1.2*before)
		assert.Contains(t, s.met(), "True Met")
	})
}
