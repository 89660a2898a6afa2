package controller_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// These tests run Start as a program does, with the real clock and its own informers.
// They run in a bubble, where time passes only while all is idle, and no goroutine may be left.
func inBubble(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t)) })
}

// pass lets time go by in the bubble.
func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// launch starts a controller, and returns it with what stops it and checks that it ended cleanly.
func (w *world) launch() (running *controller.Controller, stop func()) {
	options := w.options
	options.Tracer = w
	running, err := controller.New(w.Client(), w.Intents(), w.source, w.planner, w.actuators, options)
	require.NoError(w.t, err)
	ctx, cancel := context.WithCancel(w.ctx)
	ended := make(chan error)
	go func() { ended <- running.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(w.t, <-ended)
	})
	w.t.Cleanup(stop)
	pass(time.Second)
	return running, stop
}

func (w *world) addIntents(prefix string, count int, profile string) {
	for i := range count {
		name := prefix + strconv.Itoa(i)
		object := newIntent(name, name)
		object.Spec.Objectives[0].MeasuredBy = profile
		w.Add(fake.Deployment(name, 1, "10m", ""), object)
	}
}

func elected(c *controller.Controller) bool {
	select {
	case <-c.Elected():
		return true
	default:
		return false
	}
}

func TestStartActsAtEachIntervalAndSendsEvents(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		w.planner = wantsReplicas(6)
		running, _ := w.launch()
		assert.EqualValues(t, 6, w.replicas())
		before := len(w.passesOf("web"))
		pass(4 * interval)
		assert.Len(t, w.passesOf("web"), before+4)
		require.NoError(t, running.Healthy())
		require.ErrorContains(t, running.Start(w.ctx), "already been started")

		events, err := w.Client().CoreV1().Events("default").List(w.ctx, metav1.ListOptions{})
		require.NoError(t, err)
		var told []string
		for _, event := range events.Items {
			told = append(told, event.InvolvedObject.Kind+" "+event.Reason)
		}
		assert.Contains(t, told, "Intent Met")
	})
}

func TestStandbyTakesOverWithTheLeadersMemory(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		first := w.learning()
		leader, stopLeader := w.launch()
		second := w.learning()
		standby, stopStandby := w.launch()
		pass(time.Minute)
		assert.True(t, elected(leader))
		assert.False(t, elected(standby))
		require.NoError(t, standby.Healthy())

		stopLeader()
		pass(10 * time.Second)
		stopStandby()
		assert.Equal(t, first.plans+1, second.plans)
	})
}

func TestShardsLeadSideBySide(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		for _, options := range []controller.Options{
			{WatchNamespace: "a"}, {WatchNamespace: "b"}, {WatchNamespace: "b", Selector: labels.SelectorFromSet(labels.Set{"shard": "1"})},
		} {
			w.options = options
			running, _ := w.launch()
			assert.True(t, elected(running))
		}
		assert.Empty(t, w.passesOf("web"))
	})
}

func TestSlowQueriesHarmOnlyTheirOwnIntents(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		w.options.Workers = 2
		w.Add(profile("slow", kpi.Latency))
		var inFlight atomic.Int32
		w.source.Handle("slow", func(ctx context.Context, _ kpi.Query) ([]kpi.Series, error) {
			inFlight.Add(1)
			defer inFlight.Add(-1)
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			<-ctx.Done()
			return nil, ctx.Err()
		})
		w.addIntents("slow", 10, "slow")
		w.launch()
		pass(time.Minute)
		for range 100 {
			pass(5 * time.Second)
			assert.LessOrEqual(t, inFlight.Load(), int32(2))
		}
		passes := w.passesOf("web")
		assert.GreaterOrEqual(t, len(passes), 37)
		for i := 1; i < len(passes); i++ {
			assert.LessOrEqual(t, passes[i].Current.Observation().Time.Sub(passes[i-1].Current.Observation().Time), interval+2*time.Second)
		}
		assert.Contains(t, w.condition("slow0", v1alpha1.ConditionMet), "Unknown NotMeasured")
	})
}

func TestStuckPlannerHoldsUpNeitherOthersNorShutdown(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		w.options.Workers = 1
		w.addIntents("stuck", 3, "p95")
		never := make(chan struct{})
		defer close(never)
		var stuck atomic.Int32
		w.planner = planner.Func(func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
			if current.Subject().Intent.Name != "web" {
				stuck.Add(1)
				<-never
			}
			return planner.Plan{}, nil
		})
		_, stop := w.launch()
		pass(5 * time.Minute)
		assert.GreaterOrEqual(t, len(w.passesOf("web")), 20)
		assert.EqualValues(t, 3, stuck.Load(), "an intent is never planned twice at once")
		stop()
	})
}

func TestPodErrorOvertakesASweep(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		w.options.Workers = 1
		w.addIntents("before", 20, "p95")
		w.planner = wants(func(*intent.Settings) { <-time.After(500 * time.Millisecond) })
		w.launch()
		pass(time.Minute + 2*time.Second)
		before := len(w.passesOf("web"))
		require.NoError(t, w.Crash("default", w.ReadyPods("web")[0].Name, fake.Crash{For: time.Minute}))
		w.Step()
		pass(1100 * time.Millisecond)
		assert.Len(t, w.passesOf("web"), before+1)
		assert.EqualValues(t, 3, w.seen().Ready)
	})
}

func TestManyIntentsAreServedWhileUnrelatedPodsChurn(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		w.addIntents("app", 150, "p95")
		w.launch()
		for i := range 50 {
			w.Add(fake.Pod(fmt.Sprint("stray", i), "1m", ""))
			require.NoError(t, w.Client().CoreV1().Pods("default").Delete(w.ctx, fmt.Sprint("stray", i), metav1.DeleteOptions{}))
		}
		w.source.Set("p95", 300)
		pass(interval)
		for i := range 150 {
			assert.Contains(t, w.condition(fmt.Sprint("app", i), v1alpha1.ConditionMet), "False Missed")
		}
	})
}

func TestVerticalAutoscalerOwnsItsWorkloadUnlessItOnlyRecommends(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		resource := schema.GroupVersionResource{Group: "autoscaling.k8s.io", Version: "v1", Resource: "verticalpodautoscalers"}
		vertical := &unstructured.Unstructured{}
		require.NoError(t, vertical.UnmarshalJSON([]byte(`{
			"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler",
			"metadata": {"namespace": "default", "name": "sizer"},
			"spec": {"targetRef": {"kind": "Deployment", "name": "web"}}}`)))
		client := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(),
			map[schema.GroupVersionResource]string{resource: "VerticalPodAutoscalerList"}, vertical)
		w.options.Dynamic, w.planner = client, wantsReplicas(6)
		w.launch()
		assert.Contains(t, w.acting(), "False Conflict: VerticalPodAutoscaler sizer resizes Deployment default/web")
		assert.EqualValues(t, 4, w.replicas())

		require.NoError(t, unstructured.SetNestedField(vertical.Object, "Off", "spec", "updatePolicy", "updateMode"))
		_, err := client.Resource(resource).Namespace("default").Update(w.ctx, vertical, metav1.UpdateOptions{})
		require.NoError(t, err)
		pass(interval)
		assert.EqualValues(t, 6, w.replicas())
	})
}

func TestNewListsEveryProblem(t *testing.T) {
	w := newWorld(t)
	_, err := controller.New(w.Client(), w.Intents(), nil, w.planner, []actuator.Actuator{w.actuators[0], w.actuators[0]}, controller.Options{
		Interval: -time.Second, Limits: intent.Limits{MinReplicas: 200, MaxCPU: 50}, WatchNamespace: "Not one",
	})
	for _, want := range []string{
		"a KPI source is required", "two actuators are named", "the interval is -1s",
		"200 replicas is above the maximum of 128", "100m is above the maximum of 50m", `"Not one" is not a namespace`,
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestStepRefusesCachesThatHaveNotSynced(t *testing.T) {
	w := newWorld(t)
	unstarted, err := controller.New(w.Client(), w.Intents(), w.source, w.planner, nil, controller.Options{})
	require.NoError(t, err)
	assert.ErrorContains(t, unstarted.Step(w.ctx), "have not synced")
}
