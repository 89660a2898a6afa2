package controller_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

const idleAfter = 5 * time.Minute

// newIdleWorker makes web a worker of at least 2 replicas, whose queue is empty.
func newIdleWorker(t *testing.T) *world {
	w := newWorld(t)
	w.Add(profile("queue", kpi.Backlog))
	w.edit(func(object *v1alpha1.Intent) {
		object.Spec.Objectives[0] = v1alpha1.Objective{Name: "backlog", Value: 100, MeasuredBy: "queue"}
		object.Spec.IdleAfter, object.Spec.Limits.MinReplicas = idleAfter.String(), new(int32(2))
	})
	w.source.Set("queue", 0)
	w.source.Set("rps", 0)
	return w
}

// newSleeper is web at the start of a night of an hour.
func newSleeper(t *testing.T) *world {
	w := newWorld(t)
	w.schedule("night", 0, time.Hour, unset, 0)
	require.Zero(t, w.start().replicas())
	return w
}

func (w *world) intentExists() bool {
	_, err := w.Intents().Intents("default").Get(w.ctx, "web", metav1.GetOptions{})
	return !apierrors.IsNotFound(err)
}

func (w *world) addHPA() {
	w.Add(&autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "web"},
		},
	})
}

func (w *world) setActive(active bool) {
	w.edit(func(object *v1alpha1.Intent) { object.Spec.Active = &active })
}

func TestAWorkerSleepsWhileItsBacklogIsEmpty(t *testing.T) {
	w := newIdleWorker(t)
	held := w.addHolding()
	w.planner = planner.Func(func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
		assert.Positive(t, current.Settings().Replicas, "a planner is never shown the sleep")
		assert.Positive(t, current.Subject().Limits.MinReplicas)
		return planner.Plan{}, nil
	})
	w.start().run(idleAfter - time.Minute)
	w.source.Set("queue", 1)
	w.run(interval)
	w.source.Set("queue", 0)
	w.run(idleAfter)
	assert.EqualValues(t, 4, w.replicas(), "one item starts the time afresh")
	w.run(interval)
	assert.Zero(t, w.replicas())
	assert.Equal(t, 1, held.forgotten, "its room is given back")
	assert.Contains(t, w.met(), "True Asleep: zero replicas: the backlog has been empty")
	assert.Contains(t, w.acting(), "True Active")

	w.start().run(time.Minute)
	assert.Empty(t, w.requestsDuring(func() { w.run(5 * time.Minute) }), "a sleep costs the API server nothing")
	assert.Zero(t, w.replicas())
	w.source.Set("queue", 1)
	w.start()
	assert.EqualValues(t, 2, w.replicas(), "it wakes with its minimum, across a restart")
	w.source.Set("queue", 0)
	w.run(idleAfter)
	assert.EqualValues(t, 2, w.replicas())
	assert.Nil(t, w.intent("web").Status.Sleep)
	assert.Empty(t, w.intent("web").Finalizers)
}

func TestWhatKeepsAWorkerAwake(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		says   string
	}{
		"work that it keeps up with": {func(w *world) { w.source.Set("rps", 3) }, "work still arrives"},
		"unknown arrivals":           {func(w *world) { w.source.Fail("rps", errors.New("down")) }, "unknown whether work still arrives"},
		"an unknown backlog":         {func(w *world) { w.source.Fail("queue", errors.New("down")) }, "at least 2"},
		"no backlog objective":       {func(w *world) { w.Add(profile("queue", kpi.Latency)) }, "spec.idleAfter has no effect"},
		"a window's minimum":         {func(w *world) { w.schedule("office", 0, time.Hour, 1, unset) }, `at least 1 replicas (schedule "office")`},
		"the operator's minimum":     {func(w *world) { w.options.Limits.MinReplicas = 2 }, "the operator's minimum is 2"},
		"a disruption budget":        {func(w *world) { w.Add(fake.Budget("web", 1)) }, "disruption budget"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newIdleWorker(t)
			c.change(w)
			w.start().run(2 * idleAfter)
			assert.EqualValues(t, 4, w.replicas())
			assert.Contains(t, w.bounds().Message, c.says)
		})
	}
}

func TestAWorkerWakesIfItsBacklogCannotBeSeen(t *testing.T) {
	w := newIdleWorker(t)
	w.edit(func(object *v1alpha1.Intent) { object.Spec.FallbackReplicas = new(int32(5)) })
	w.start().run(2 * idleAfter)
	w.source.Fail("rps", errors.New("down"))
	w.run(2 * settle)
	assert.Zero(t, w.replicas(), "any arrival would show in the backlog")
	w.source.Fail("queue", errors.New("down"))
	w.run(settle)
	assert.Zero(t, w.replicas(), "not for one failed query")
	w.run(interval)
	assert.EqualValues(t, 5, w.replicas())
}

func TestAWakeWarnsOnlyOfValuesThatAreOverdue(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		// It is quiet for so long after the work arrives, and has warned two minutes later if warns is true.
		quiet time.Duration
		warns bool
	}{
		"the pods show their values": {func(w *world) { w.run(podStartup + settle); w.source.Set("rps", 5) }, 20 * time.Minute, false},
		"they show none":             {func(*world) {}, 2 * settle, true},
		"no pod starts":              {func(w *world) { w.editDeployment(func(d *appsv1.Deployment) { fake.WithStartup(d, time.Hour) }) }, 14 * time.Minute, true},
		"the backlog is unknown":     {func(w *world) { w.source.Fail("queue", errors.New("down")) }, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newIdleWorker(t)
			w.start().run(2 * idleAfter)
			require.Zero(t, w.replicas())
			w.source.Unset("rps")
			w.run(settle)
			w.source.Set("queue", 1)
			c.change(w)
			w.run(c.quiet)
			assert.Empty(t, w.told(v1alpha1.ReasonNotMeasured))
			w.run(2 * time.Minute)
			assert.Positive(t, w.replicas())
			assert.Equal(t, c.warns, len(w.told(v1alpha1.ReasonNotMeasured)) > 0)
		})
	}
}

func TestACustomKindSleepsAndWakes(t *testing.T) {
	for name, own := range waysToOwnPods() {
		t.Run(name, func(t *testing.T) {
			w := newCustomWorld(t)
			own(w)
			w.schedule("night", time.Minute, 10*time.Minute, unset, 0)
			w.start().run(5 * time.Minute)
			assert.Zero(t, w.seen().Settings.Replicas)
			w.start().run(10 * time.Minute)
			assert.EqualValues(t, 3, w.seen().Settings.Replicas)
		})
	}
}

func TestTheSilenceOfASleepIsNoCauseForTheFallback(t *testing.T) {
	w := newSleeper(t)
	w.edit(func(object *v1alpha1.Intent) { object.Spec.FallbackReplicas = new(int32(9)) })
	w.source.Fail("p95", kpi.ErrNoSeries)
	w.run(time.Hour - interval)
	assert.Zero(t, w.replicas())
	assert.Contains(t, w.met(), `True Asleep: zero replicas: schedule "night"`)
	w.run(podStartup + 2*settle)
	assert.EqualValues(t, 4, w.replicas())
	w.run(2 * settle)
	assert.EqualValues(t, 9, w.replicas(), "by now the pods should have shown a latency")
}

func TestWhatEndsASleep(t *testing.T) {
	edit := func(change func(*v1alpha1.IntentSpec)) func(*world) {
		return func(w *world) { w.edit(func(object *v1alpha1.Intent) { change(&object.Spec) }) }
	}
	for name, change := range map[string]func(*world){
		"the window's end":       func(w *world) { w.Advance(time.Hour) },
		"the schedule's removal": edit(func(s *v1alpha1.IntentSpec) { s.Schedules = nil }),
		"an invalid spec":        edit(func(s *v1alpha1.IntentSpec) { s.Schedules[0].TimeZone = "Berlin" }),
		"a missing container":    edit(func(s *v1alpha1.IntentSpec) { s.Limits.Container = "absent" }),
		"another target":         edit(func(s *v1alpha1.IntentSpec) { s.TargetRef.Name = "absent" }),
		"the intent's deletion":  (*world).deleteIntent,
		"a window's minimum":     func(w *world) { w.schedule("sale", 0, time.Hour, 3, unset) },
		"an HPA":                 (*world).addHPA,
	} {
		for circumstance, around := range map[string]func(*world){
			"at once":            func(w *world) { change(w) },
			"with no controller": func(w *world) { change(w); w.start() },
			"after a failed write": func(w *world) {
				heal := w.failing("update", "deployments/scale", errors.New("refused"))
				change(w)
				w.run(2 * time.Minute)
				w.start()
				heal()
			},
			"after a pause": func(w *world) {
				w.setPaused("true")
				change(w)
				w.run(2 * time.Minute)
				assert.Zero(w.t, w.replicas())
				w.setPaused("false")
			},
		} {
			t.Run(name+" "+circumstance, func(t *testing.T) {
				w := newSleeper(t)
				around(w)
				w.run(2 * interval)
				assert.EqualValues(t, 4, w.replicas())
				if assert.Equal(t, name != "the intent's deletion", w.intentExists()); w.intentExists() {
					assert.Nil(t, w.intent("web").Status.Sleep)
					assert.Empty(t, w.intent("web").Finalizers)
				}
			})
		}
	}
}

func TestAnInactiveIntentWakesNothing(t *testing.T) {
	w := newSleeper(t)
	w.setActive(false)
	w.run(2 * time.Hour)
	assert.Zero(t, w.replicas())
	assert.Contains(t, w.acting(), "asleep, and cannot wake")
	assert.Empty(t, w.intent("web").Finalizers)
	w.setActive(true)
	assert.EqualValues(t, 4, w.start().replicas())

	w = newSleeper(t)
	w.setActive(false)
	w.deleteIntent()
	w.run(time.Minute)
	assert.False(t, w.intentExists())
	assert.Zero(t, w.replicas())
}

func TestAPersonsZeroStays(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T) *world{
		"from before the window": func(t *testing.T) *world {
			w := newWorld(t)
			w.scale(0)
			w.schedule("night", 0, time.Hour, unset, 0)
			return w.start()
		},
		"after scaling a sleeper up": func(t *testing.T) *world {
			w := newSleeper(t)
			w.scale(1)
			w.run(interval)
			w.scale(0)
			return w
		},
		"of a new workload with the sleeper's name": func(t *testing.T) *world {
			w := newSleeper(t)
			require.NoError(t, w.Client().AppsV1().Deployments("default").Delete(w.ctx, "web", metav1.DeleteOptions{}))
			w.Add(fake.Deployment("web", 0, "500m", "128Mi"))
			return w
		},
		"of a worker that has work": func(t *testing.T) *world {
			w := newIdleWorker(t).start()
			w.scale(0)
			w.run(2 * idleAfter)
			w.source.Set("queue", 500)
			return w
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := prepare(t)
			w.run(61 * time.Minute)
			assert.Contains(t, w.start().acting(), "False ScaledToZero")
			w.deleteIntent()
			w.run(time.Minute)
			assert.Zero(t, w.replicas())
		})
	}
}

func TestAPersonMayScaleASleeperUp(t *testing.T) {
	w := newSleeper(t)
	w.scale(2)
	w.run(time.Minute)
	w.start().run(30 * time.Minute)
	assert.EqualValues(t, 2, w.replicas())
	assert.Contains(t, w.bounds().Message, `it runs until schedule "night" ends`)
	w.run(30 * time.Minute)
	w.Advance(23 * time.Hour)
	w.step()
	assert.Zero(t, w.replicas(), "the next night")

	w = newIdleWorker(t)
	w.start().run(2 * idleAfter)
	w.scale(3)
	w.run(idleAfter)
	assert.EqualValues(t, 3, w.replicas())
	w.run(interval)
	assert.Zero(t, w.replicas(), "a worker gets idleAfter again")
}

// The controller dies at each of the requests that put a workload to sleep, before or after it has taken effect.
func TestNoCrashLosesAZero(t *testing.T) {
	for _, tookEffect := range []bool{false, true} {
		for fatal, reached := 1, true; reached; fatal++ {
			w, count := newWorld(t), 0
			w.schedule("night", 0, 10*time.Minute, unset, 0)
			from := func(first int) func(fake.Request) error {
				return func(fake.Request) error {
					if count >= first {
						return errors.New("killed")
					}
					return nil
				}
			}
			w.controller = w.build()
			heals := []func(){w.Intercept(func(fake.Request) error { count++; return nil }), w.Intercept(from(fatal))}
			if tookEffect {
				heals[1]()
				heals = append(heals[:1], w.Intercept(from(fatal+1)), w.InterceptReplies(from(fatal)))
			}
			w.step()
			reached = count >= fatal
			for _, heal := range heals {
				heal()
			}
			if w.replicas() == 0 {
				require.NotEmpty(t, w.intent("web").Finalizers)
			}
			require.True(t, reached || w.replicas() == 0)
			w.Advance(10 * time.Minute)
			require.EqualValues(t, 4, w.start().replicas(), "killed at request %d", fatal)
		}
	}
}

func TestALaggingCacheLosesNoZero(t *testing.T) {
	w := newWorld(t)
	w.schedule("night", time.Minute, 10*time.Minute, unset, 0)
	w.start().run(30 * time.Second)
	release := w.HoldInformers()
	w.run(5 * time.Minute)
	assert.Zero(t, w.replicas())
	release()
	w.run(time.Minute)
	assert.Equal(t, v1alpha1.SleepAsleep, w.intent("web").Status.Sleep.Phase)
	w.run(5 * time.Minute)
	assert.EqualValues(t, 4, w.replicas())
}

func TestAStoredSleepEnds(t *testing.T) {
	w, stored := newWorld(t), fixture[v1alpha1.Intent](t, "status-sleep-v1.yaml")
	require.NoError(t, w.Client().AppsV1().Deployments("default").Delete(w.ctx, "web", metav1.DeleteOptions{}))
	web := fake.Deployment("web", 0, "500m", "128Mi")
	web.UID = stored.Status.Sleep.TargetUID
	w.Add(web, stored)
	assert.EqualValues(t, 7, w.start().replicas())
}

func TestARecordWakesNothingInAnotherNamespace(t *testing.T) {
	w, stored := newWorld(t), fixture[v1alpha1.Intent](t, "status-sleep-v1.yaml")
	other := fake.Deployment("web", 0, "500m", "128Mi")
	other.Namespace, other.UID, stored.Status.Sleep.TargetRef.Name = "other", stored.Status.Sleep.TargetUID, "other/web"
	w.Add(other, stored)
	w.start().run(time.Minute)
	other, err := w.Client().AppsV1().Deployments("other").Get(w.ctx, "web", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Zero(t, *other.Spec.Replicas)
	assert.Nil(t, w.intent("web").Status.Sleep)
}
