package controller_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
)

// triplesDaily is a past in which the cores were three times as many for eight hours, from that time of each day.
func triplesDaily(rise time.Time, cores float64) fake.UseFunc {
	return func(_ kpi.Workload, at time.Time) map[string]kpi.UseSample {
		used := cores
		if since := math.Mod(at.Sub(rise).Hours()+10*24, 24); since > 0 && since < 8 {
			used *= 3
		}
		return map[string]kpi.UseSample{"app": {TotalCPU: kpi.Known(used)}}
	}
}

// coresBeforeTheDailyRise runs a new intent until just before its load triples, as it has at that time on every earlier day.
func coresBeforeTheDailyRise(t *testing.T, withHistory bool) float64 {
	s := &service{world: newWorld(t), load: 60}
	s.planner = astar.New(s.actuators, astar.Options{})
	rise := s.Clock().Now().Add(40 * time.Minute)
	s.source.SetFunc(kpi.CPUUseName, func(kpi.Workload) float64 { return s.load / 50 })
	if withHistory {
		s.source.SetHistory(triplesDaily(rise, s.load/50))
	}
	s.run(30 * time.Minute)
	require.Less(t, s.cores(), 3.0, "nothing is added long before it is needed")
	s.run(10 * time.Minute)
	return s.cores()
}

func TestANewIntentKnowsItsDailyPattern(t *testing.T) {
	const neededAfterTheRise = 180 / 50 / 0.7
	assert.Less(t, coresBeforeTheDailyRise(t, false), 3.0)
	assert.GreaterOrEqual(t, coresBeforeTheDailyRise(t, true), neededAfterTheRise)
}

func TestANewIntentWithACPUTargetKnowsItsDailyPattern(t *testing.T) {
	// The past is of the main container alone, which has two thirds of a pod's use.
	const ownCores, allCores = 0.8, 1.2
	w := newWorld(t)
	w.planner = astar.New(w.actuators, astar.Options{})
	target := newIntent("web", "web")
	target.Spec.Objectives = []v1alpha1.Objective{{Name: "cpu", Value: 60, MeasuredBy: "builtin:cpu"}}
	w.Add(target)
	w.SetCPUUse(func(*corev1.Pod, string) float64 { return allCores / float64(len(w.ReadyPods("web"))) })
	w.source.Set(kpi.CPUUseName, ownCores)
	w.source.SetHistory(triplesDaily(w.Clock().Now().Add(40*time.Minute), ownCores))
	w.start().run(30 * time.Minute)
	assert.Len(t, w.ReadyPods("web"), 4)
	w.run(10 * time.Minute)
	assert.InDelta(t, 3*allCores/0.3, len(w.ReadyPods("web")), 1)
}

type warmLearner struct {
	*learner
	days int
	past []kpi.UseSample
}

func (l *warmLearner) WarmStart(_ intent.Subject, past []kpi.UseSample) {
	l.days, l.past = l.days+1, append(l.past, past...)
}

func TestThePastIsReadOnlyForAPlannerWithNothingToRestore(t *testing.T) {
	w := newWorld(t)
	w.source.Set(kpi.CPUUseName, 1)
	first := &warmLearner{learner: w.learning()}
	w.planner = first
	w.start().run(20 * time.Minute)
	assert.Equal(t, 8, first.days)

	second := &warmLearner{learner: w.learning()}
	w.planner = second
	w.start().run(time.Minute)
	assert.Zero(t, second.days)
}

// watchedHistory calls before at each read of history, which fails with its error.
type watchedHistory struct {
	*fake.KPISource
	before func() error
}

func (h watchedHistory) History(ctx context.Context, query kpi.HistoryQuery) (map[string][]kpi.UseSample, error) {
	if err := h.before(); err != nil {
		return nil, err
	}
	return h.KPISource.History(ctx, query)
}

// watchHistory gives the world a controller for the planner, and a past in which the pods always used a core.
func (w *world) watchHistory(plan planner.Planner, sized bool, before func() error) {
	if sized {
		w.edit(func(object *v1alpha1.Intent) { object.Spec.Sizing = &v1alpha1.Sizing{Memory: true} })
	}
	w.source.Set(kpi.CPUUseName, 1)
	w.source.SetHistory(func(kpi.Workload, time.Time) map[string]kpi.UseSample {
		return map[string]kpi.UseSample{"app": {TotalCPU: kpi.Known(1)}}
	})
	var err error
	w.controller, err = controller.New(w.Client(), w.Intents(), watchedHistory{w.source, before}, plan, w.actuators,
		controller.Options{Clock: w.Clock(), Informers: w.Informers()})
	require.NoError(w.t, err)
}

func TestAPastThatCannotBeReadIsGivenUp(t *testing.T) {
	w := newWorld(t)
	plan, reads := &warmLearner{learner: w.learning()}, 0
	w.watchHistory(plan, false, func() error {
		reads++
		return errors.New("query timed out")
	})
	w.run(10 * time.Minute)
	assert.Equal(t, 3, reads)
	assert.GreaterOrEqual(t, plan.plans, 40, "planning goes on")
}

func TestNoScaleUpWaitsForHistory(t *testing.T) {
	for _, sized := range []bool{false, true} {
		w := newWorld(t)
		w.source.Set("p95", 900)
		var replicasAtReads []int32
		w.watchHistory(astar.New(w.actuators, astar.Options{}), sized, func() error {
			replicasAtReads = append(replicasAtReads, w.replicas())
			return nil
		})
		w.source.Set(kpi.CPUUseName, 2)
		w.step()
		require.NotEmpty(t, replicasAtReads, "sized: %v", sized)
		assert.Greater(t, replicasAtReads[0], int32(4), "sized: %v", sized)
	}
}

func TestSizingAndTheWarmStartShareOneReading(t *testing.T) {
	given := func(sized bool, failingRead int) (past []kpi.UseSample, reads int) {
		w := newWorld(t)
		plan := &warmLearner{learner: w.learning()}
		w.watchHistory(plan, sized, func() error {
			if reads++; reads == failingRead {
				return errors.New("query timed out")
			}
			return nil
		})
		w.run(2 * time.Minute)
		return plan.past, reads
	}
	want, readsAlone := given(false, 0)
	require.Len(t, want, 8*24*12)
	past, reads := given(true, 0)
	assert.Equal(t, want, past)
	assert.Equal(t, readsAlone, reads)
	past, _ = given(true, 3)
	assert.Equal(t, want, past, "the planner waits for the days that sizing has yet to read")
}
