package controller_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
	"github.com/trimtab-go/trimtab/planner"
)

func (w *world) setPaused(value string) {
	w.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system", Annotations: map[string]string{"trimtab.dev/paused": value}}})
}

// holding is an actuator that holds something for each intent, as the nodes actuator holds a reservation.
type holding struct {
	actuator.Actuator
	maintained, forgotten int
}

func (*holding) Name() string { return "holding" }

func (h *holding) Maintain(context.Context, intent.State) error {
	h.maintained++
	return nil
}

func (h *holding) Forget(context.Context, intent.Subject) error {
	h.forgotten++
	return nil
}

func (w *world) addHolding() *holding {
	h := &holding{}
	w.actuators = append(w.actuators, h)
	return h
}

func TestAPausedControllerOnlyObserves(t *testing.T) {
	w, registry := newWorld(t), prometheus.NewRegistry()
	paused := func() float64 {
		families, err := registry.Gather()
		require.NoError(t, err)
		for _, family := range families {
			if family.GetName() == "trimtab_intent_paused" {
				return family.GetMetric()[0].GetGauge().GetValue()
			}
		}
		return -1
	}
	w.planner, w.options.Registerer = wantsCPU(700), registry
	held := w.addHolding()
	w.start().run(settle)

	// A new pod starts at its template's size, and upkeep would resize it before the next pass.
	w.setPaused("ture")
	w.planner, held.maintained = wantsReplicas(8), 0
	w.scale(5)
	w.Step()
	w.source.Set("p95", 300)
	for _, request := range w.requestsDuring(func() { w.step(); w.run(time.Hour) }) {
		assert.Equal(t, "intents", request.Resource)
	}
	assert.Equal(t, holding{}, *held)
	assert.Regexp(t, `^False Paused: .*trimtab.dev/paused="ture"`, w.acting())
	assert.Regexp(t, `^False Missed`, w.met())
	assert.NotEmpty(t, w.intent("web").Status.LastPlan.Actions)
	assert.NotEmpty(t, w.told("Paused"))
	assert.True(t, w.seen().Paused)
	assert.EqualValues(t, 1, paused())

	w.setPaused("false")
	w.run(settle)
	assert.Regexp(t, `^True Active`, w.acting())
	assert.Equal(t, map[intent.MilliCPU]int{700: 8}, w.sizes())
	assert.Zero(t, paused())
}

func TestWhatActuatorsHoldIsReleasedOnlyAfterThePause(t *testing.T) {
	deactivate := func(w *world) { w.edit(func(object *v1alpha1.Intent) { object.Spec.Active = new(false) }) }
	for name, end := range map[string]func(*world){
		"deleted": (*world).deleteIntent, "made inactive": deactivate,
		"made inactive after a restart": func(w *world) { deactivate(w.start()) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			held := w.addHolding()
			w.start().setPaused("true")
			w.run(interval)
			end(w)
			w.run(2 * time.Hour)
			assert.Zero(t, held.forgotten)
			w.setPaused("false")
			w.run(settle)
			assert.Equal(t, 1, held.forgotten)
		})
	}
}

func TestASwitchThatCannotBeReadPausesUnlessItIsForbidden(t *testing.T) {
	for name, cause := range map[string]error{
		"Paused": errors.New("connection refused"), "Active": apierrors.NewForbidden(corev1.Resource("namespaces"), "", errors.New("no role")),
	} {
		inBubble(t, func(t *testing.T, w *world) {
			heal := w.failing("list", "namespaces", cause)
			w.launch()
			assert.Contains(t, w.acting(), name)
			heal()
			pass(11 * time.Minute)
			assert.Contains(t, w.acting(), "Active")
			w.setPaused("true")
			pass(interval)
			assert.Contains(t, w.acting(), "Paused")
		})
	}
}

func TestALeaseThatRunsOutDuringAPassStopsEveryWrite(t *testing.T) {
	w := newWorld(t)
	held := w.addHolding()
	w.start()
	var lost error
	w.ctx = fence.With(w.ctx, func() error { return lost })
	w.planner = planner.Func(func(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
		lost, held.maintained = errors.New("the Lease is too old"), 0
		return wantsReplicas(8).Plan(ctx, current, desired)
	})
	requests := w.requestsDuring(func() { w.run(settle) })
	w.deleteIntent()
	w.run(settle)
	assert.Empty(t, slices.DeleteFunc(requests, func(r fake.Request) bool { return r.Verb == "get" }))
	assert.Equal(t, holding{}, *held)
}

// A trial's pods wait for a node, which a paused autoscaler does not buy.
func TestPlannersLearnNoFailureFromAPause(t *testing.T) {
	withEachPlanner(t, func(t *testing.T, s *service) {
		s.Add(fake.Node("node-a", "2", "500Gi"))
		s.run(5 * time.Minute)
		require.Greater(t, s.replicas(), int32(4))
		s.setPaused("true")
		s.run(time.Hour)
		assert.Contains(t, s.met(), "False Missed")

		s.setPaused("false")
		s.run(3 * time.Minute)
		s.Add(fake.Node("node-b", "500", "500Gi"))
		s.run(20 * time.Minute)
		assert.Contains(t, s.met(), "True Met")
		assert.Empty(t, s.told("Unreachable"))
	})
}
