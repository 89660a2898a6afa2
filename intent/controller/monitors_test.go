package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
)

// withBystander adds an intent that shares nothing with web's, and makes the first pass.
func withBystander(w *world) *world {
	other := newIntent("other", "other")
	other.Spec.Objectives = other.Spec.Objectives[1:]
	w.Add(fake.Deployment("other", 1, "100m", ""), other)
	w.Advance(settle)
	w.start()
	w.passes = nil
	return w
}

func (w *world) wait(d time.Duration) {
	w.Clock().Step(d)
	w.step()
}

func TestEventEvaluatesItsIntentAtOnceAndTheOthersSoon(t *testing.T) {
	for name, event := range map[string]func(*world){
		"an intent changes": func(w *world) { w.edit(func(i *v1alpha1.Intent) { i.Spec.Priority = 1 }) },
		"a profile changes": func(w *world) {
			changed := profile("p95", kpi.Latency)
			changed.Spec.Query = "another"
			w.Add(changed)
		},
		"a pod fails": func(w *world) {
			require.NoError(w.t, w.Crash("default", w.ReadyPods("web")[0].Name, fake.Crash{For: time.Minute}))
			w.Step()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := withBystander(newWorld(t))
			event(w)
			w.step()
			assert.Len(t, w.passesOf("web"), 1)
			assert.Empty(t, w.passesOf("other"))
			w.wait(interval / 3)
			assert.Len(t, w.passesOf("other"), 1)
		})
	}
}

func TestBurstOfPodErrorsIsCoalesced(t *testing.T) {
	w := newWorld(t)
	w.scale(25)
	withBystander(w)
	for _, pod := range w.ReadyPods("web") {
		require.NoError(t, w.Crash("default", pod.Name, fake.Crash{For: time.Minute}))
		w.Step()
		w.wait(10 * time.Millisecond)
	}
	assert.Len(t, w.passesOf("web"), 1)
	w.wait(time.Second)
	assert.Len(t, w.passesOf("web"), 2, "the errors that were held back")
	assert.Zero(t, w.seen().Ready)
	for range 10 {
		w.wait(time.Second)
	}
	assert.Len(t, w.passesOf("other"), 1)
}

func TestNothingRunsBetweenIntervalsWithoutCause(t *testing.T) {
	w := withBystander(newWorld(t))
	w.Add(fake.Deployment("unrelated", 3, "100m", ""))
	w.Step()
	w.wait(interval - time.Millisecond)
	assert.Empty(t, w.passes)
	w.wait(time.Millisecond)
	assert.Len(t, w.passes, 2)
}

func TestSweepGoesByPriority(t *testing.T) {
	w := withBystander(newWorld(t))
	w.edit(func(i *v1alpha1.Intent) { i.Spec.Priority = 1 })
	w.step()
	w.passes = nil
	w.wait(interval)
	require.Len(t, w.passes, 2)
	assert.Equal(t, "web", w.passes[0].Current.Subject().Intent.Name)
}

func TestMissingTargetIsServedAsSoonAsItAppears(t *testing.T) {
	w := newWorld(t)
	w.edit(func(i *v1alpha1.Intent) { i.Spec.TargetRef.Name = "api" })
	assert.Equal(t, "Unknown TargetNotFound: Deployment default/api does not exist", w.start().met())
	w.Add(fake.Deployment("api", 1, "100m", ""))
	w.step()
	assert.Contains(t, w.met(), "True Met")
}

func TestOnlyTheWatchedNamespaceIsServed(t *testing.T) {
	w := newWorld(t)
	api, ours := fake.Deployment("api", 1, "100m", ""), newIntent("api", "api")
	api.Namespace, ours.Namespace, ours.Spec.Objectives = "shop", "shop", ours.Spec.Objectives[1:]
	w.Add(api, ours)
	w.options.WatchNamespace = "shop"
	for _, request := range w.requestsDuring(func() { w.start().run(settle) }) {
		assert.True(t, request.Namespace == "shop" || request.Name == "rps" || request == listOfRecords, "only the profile that it uses is its business: %v", request)
	}
	assert.Empty(t, w.passesOf("web"))
	assert.Equal(t, kpi.Known(50), w.passesOf("api")[0].Current.Load())
}
