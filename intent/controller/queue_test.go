package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
)

func TestNoPlannerShrinksAWorkloadWhoseErrorsAreMissed(t *testing.T) {
	w := newWorld(t)
	w.Add(profile("errors", kpi.Errors))
	w.edit(func(object *v1alpha1.Intent) {
		object.Spec.Objectives = append(object.Spec.Objectives, v1alpha1.Objective{Name: "errors", Value: 0.01, MeasuredBy: "errors"})
	})
	w.source.Set("errors", 0.02)
	w.planner = wantsReplicas(2)
	w.start().run(5 * time.Minute)
	assert.EqualValues(t, 4, w.replicas())
	assert.Contains(t, w.met(), "errors is 0.02, above 0.01")
	assert.Contains(t, w.intent("web").Status.LastPlan.Error, "errors are missed")

	w.source.Set("errors", 0.005)
	w.run(interval)
	assert.EqualValues(t, 2, w.replicas())
}

func TestAQueueWithNoSeriesIsIdleOnlyWhileNothingArrives(t *testing.T) {
	w := newIdleWorker(t)
	w.source.Unset("queue")
	w.source.Set("rps", 5)
	w.planner = wantsReplicas(2)
	w.start().run(5 * time.Minute)
	assert.EqualValues(t, 4, w.replicas())
	assert.Contains(t, w.met(), "backlog is unknown")

	w.source.Set("rps", 0)
	w.run(4 * idleAfter)
	assert.Contains(t, w.met(), v1alpha1.ReasonIdle)
	assert.EqualValues(t, 2, w.replicas(), "it shrinks, but only a backlog that is seen to be empty takes it to zero")
}
