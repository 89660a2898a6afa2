package controller_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/decisions"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/planner"
)

// listOfRecords is the one request with which a new leader looks for the records of deleted intents.
var listOfRecords = fake.Request{Verb: "list", Resource: "configmaps", Namespace: "kube-system"}

// record returns the text of web's decisions, or "" if it has no record.
func (w *world) record() string {
	stored, err := w.Client().CoreV1().ConfigMaps("kube-system").Get(w.ctx, "trimtab-decisions.default.web", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return ""
	}
	require.NoError(w.t, err)
	return stored.Data["decisions"]
}

func (w *world) decisions() (all []decisions.Decision) {
	for line := range strings.Lines(w.record()) {
		var each decisions.Decision
		require.NoError(w.t, json.Unmarshal([]byte(line), &each))
		all = append(all, each)
	}
	return all
}

// logs returns the lines that are logged from now on, at the default verbosity.
func (w *world) logs() *strings.Builder {
	var log strings.Builder
	w.ctx = klog.NewContext(w.ctx, funcr.New(func(_, line string) { log.WriteString(line + "\n") }, funcr.Options{}))
	return &log
}

// restless changes the replicas at every pass.
func restless() planner.Func {
	return wants(func(s *intent.Settings) { s.Replicas = 9 - s.Replicas })
}

func TestADecisionKeepsItsFormat(t *testing.T) {
	w := newWorld(t)
	w.source.Set("p95", 312.123456789)
	w.schedule("sale", 0, time.Hour, 3, unset)
	w.planner = wantsReplicas(6)
	want := fixture[corev1.ConfigMap](t, "decisions-v1.yaml")
	assert.Equal(t, want.Data["decisions"], w.start().record())

	w = newWorld(t)
	w.Add(want)
	w.planner = wantsReplicas(7)
	assert.True(t, strings.HasPrefix(w.start().record(), want.Data["decisions"]))
	assert.Len(t, w.decisions(), 2)
}

func TestEveryKindOfChangeIsRecordedAndLogged(t *testing.T) {
	for name, c := range map[string]struct {
		world func(*testing.T) *world
		then  func(*world)
		want  string
	}{
		"a plan": {newWorld, func(w *world) { w.planner = wantsCPU(700) }, `"by":"planner","actions":\["cpu 500m→700m"\].*"outcome":"performed"`},
		"room for larger pods": {newWorld, func(w *world) {
			w.actuators = append(w.actuators, &knob{hook: noFault})
			w.planner = planner.Func(func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
				claim := &nodegroup.Claim{Pods: 4, MilliCPU: 1000}
				return planner.Plan{Actions: []actuator.Action{{Actuator: "cache", Settings: current.Settings(), Claim: claim}}}, nil
			})
		}, `"actions":\["reserve room for 4 pods of 1000m"\]`},
		"a refusal": {newWorld, func(w *world) { w.planner = wantsReplicas(500) },
			`"outcome":"refused","error":".*128.*"after":{"replicas":4,`},
		"a failure": {newWorld, func(w *world) {
			w.planner = wantsReplicas(5)
			w.failing("update", "deployments/scale", errors.New("etcd is down"))
		}, `"outcome":"failed","error":".*etcd is down`},
		"a schedule": {newWorld, func(w *world) { w.schedule("sale", 0, time.Hour, 8, unset) }, `"by":"bounds","actions":\["replicas 4→8"\].*sale`},
		"a sleep":    {newIdleWorker, func(*world) {}, `"by":"bounds","actions":\["replicas 4→0"\].*idleAfter.*"backlog":{"value":0,"target":100}`},
		"the fallback": {newWorld, func(w *world) {
			w.edit(func(object *v1alpha1.Intent) { object.Spec.FallbackReplicas = new(int32(7)) })
			w.source.Fail("p95", errors.New("down"))
		}, `"replicas 4→7".*fallbackReplicas.*"latency":{"value":null,`},
		"a wake for another target": {newSleeper, func(w *world) {
			w.edit(func(object *v1alpha1.Intent) { object.Spec.TargetRef.Name = "api" })
		}, `"by":"handBack","actions":\["Deployment default/web: replicas 0→4"\],"reason":"the intent has another target"`},
		"sizing": {func(t *testing.T) *world { return newSizedWorld(t).world }, func(*world) {},
			`"by":"sizing","actions":\["app memory 1Gi→230Mi.*"app":{"highCPU":0.04,"peakMiB":200,"recommended":{"cpu":"46m","memory":"230Mi"}}`},
		"a planned size that the pods cannot get": {newWorld, func(w *world) {
			w.Add(fake.Node("node-a", "2", "64Gi"))
			w.planner = wantsCPU(3000)
		}, `"by":"undo","actions":\["cpu 3000m→500m"\],"reason":"4 of 4 ready pods cannot get more: .*"outcome":"performed","inputs":`},
		"a size from use that is refused": {func(t *testing.T) *world { return newSizedWorld(t).world }, func(w *world) {
			w.SetAdmission(func(old, pod *corev1.Pod) error {
				if old != nil && pod.Spec.Containers[0].Resources.Requests.Memory().Value() < 600<<20 {
					return errors.New("at least 600Mi")
				}
				return nil
			})
		}, `"by":"undo","actions":\["app memory 230Mi→1Gi .*at least 600Mi.*"outcome":"performed"`},
	} {
		t.Run(name, func(t *testing.T) {
			w := c.world(t)
			log := w.logs()
			c.then(w)
			w.start().run(8 * time.Minute)
			assert.Regexp(t, c.want, w.record())
			assert.Contains(t, log.String(), `"msg"="Decided" "intent"=`)
		})
	}
}

func TestAProposalIsRecordedFromItsStartToItsEnd(t *testing.T) {
	for mode, stopActing := range map[string]func(*world){
		"Inactive": func(w *world) { w.edit(func(object *v1alpha1.Intent) { object.Spec.Active = new(false) }) },
		"Paused": func(w *world) {
			w.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system", Annotations: map[string]string{"trimtab.dev/paused": "true"}}})
		},
		"DryRun": func(w *world) { w.options.DryRun = true },
	} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t)
			log := w.logs()
			stopActing(w)
			w.source.Set("p95", 312)
			w.planner = wantsReplicas(9)
			w.start().run(10 * time.Minute)
			w.planner = wantsReplicas(4)
			w.run(10 * time.Minute)

			assert.Equal(t, 2, strings.Count(log.String(), `"msg"="Decided"`))
			assert.Regexp(t, `"Decided".*replicas 4→9.*"proposed".*`+mode+`.*312`, log.String())
			if mode != "Inactive" {
				assert.Empty(t, w.record())
				return
			}
			assert.Regexp(t, `^.*"actions":\["replicas 4→9"\].*"outcome":"proposed","mode":"Inactive".*"value":312.*\n.*"actions":\[\],.*\n$`, w.record())
		})
	}
}

func TestTheFirstActionAfterAProposalIsStoredAtOnce(t *testing.T) {
	w := newWorld(t)
	w.edit(func(object *v1alpha1.Intent) { object.Spec.Active = new(false) })
	w.planner = wantsReplicas(9)
	w.start().edit(func(object *v1alpha1.Intent) { object.Spec.Active = nil })
	w.step()
	assert.Regexp(t, `"outcome":"proposed".*\n.*"outcome":"performed"`, w.record())
}

func TestRestlessProposalsAreStoredNowAndThen(t *testing.T) {
	w := newWorld(t)
	w.edit(func(object *v1alpha1.Intent) { object.Spec.Active = new(false) })
	more := int32(4)
	w.planner = wants(func(s *intent.Settings) { more++; s.Replicas = more })
	w.start().run(14 * time.Minute)
	assert.Len(t, w.decisions(), 3)
}

func TestNoDecisionIsLostOrRepeated(t *testing.T) {
	for name, disturb := range map[string]func(*world) (heal func()){
		"in quiet times": func(*world) func() { return func() {} },
		"while writes fail": func(w *world) func() {
			return w.failing("update", "configmaps", errors.New("etcd is down"))
		},
		"while replies are lost": func(w *world) func() {
			return w.InterceptReplies(matching("update", "configmaps", errors.New("timeout")))
		},
		"across a restart": func(w *world) func() {
			require.NoError(w.t, w.controller.Stop(w.ctx))
			w.start()
			return func() {}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.planner = restless()
			requests := w.requestsDuring(func() {
				w.start().run(time.Minute)
				heal := disturb(w)
				w.run(2 * time.Minute)
				heal()
				w.run(7 * time.Minute)
			})
			require.NoError(t, w.controller.Stop(w.ctx))
			// A new leader refuses to shrink at first.
			performed := slices.DeleteFunc(w.decisions(), func(d decisions.Decision) bool { return d.Outcome == "refused" })
			require.Greater(t, len(performed), 32, "more than are held in memory")
			assert.Len(t, w.told("Performed"), len(performed))
			writes := slices.DeleteFunc(requests, func(r fake.Request) bool { return r.Resource != "configmaps" || r.Verb != "update" })
			assert.LessOrEqual(t, len(writes), 10)
		})
	}
}

func TestAPlanThatKeepsFailingIsStoredNowAndThen(t *testing.T) {
	w := newWorld(t)
	w.planner = wantsReplicas(500)
	w.start().run(25 * time.Minute)
	assert.Len(t, w.decisions(), 3)
}

func TestTheRecordIsBounded(t *testing.T) {
	w := newWorld(t)
	w.planner = planner.Func(func(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
		plan, err := restless().Plan(ctx, current, desired)
		plan.Reason = strings.Repeat("wordy\n", 1000)
		return plan, err
	})
	w.start().run(time.Hour)
	require.NoError(t, w.controller.Stop(w.ctx))
	assert.InDelta(t, 255<<10, len(w.record()), 1<<10)
	kept := w.decisions()
	assert.WithinDuration(t, w.Clock().Now(), kept[len(kept)-1].Time, interval)

	w.Clock().Step(7*24*time.Hour + time.Minute)
	assert.Len(t, w.start().decisions(), 1, "a week is the most")
}

func TestTheRecordGoesWithItsIntent(t *testing.T) {
	for name, restart := range map[string]bool{"at once": false, "after a restart": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.planner = wantsReplicas(5)
			require.NotEmpty(t, w.start().start().record())
			if w.deleteIntent(); restart {
				w.start()
			}
			w.run(interval)
			assert.Empty(t, w.record())
		})
	}
}

func TestANewerRecordIsReportedAndLeftIntact(t *testing.T) {
	w := newWorld(t)
	stored := fixture[corev1.ConfigMap](t, "decisions-v1.yaml")
	stored.Labels["trimtab.dev/decisions"] = "2"
	w.Add(stored)
	w.planner = wantsReplicas(5)
	w.start().deleteIntent()
	w.run(settle)
	assert.EqualValues(t, 5, w.replicas())
	assert.Len(t, w.told("DecisionsNotStored"), 1)
	assert.Equal(t, stored.Data["decisions"], w.record())
}

func TestWithoutARecordDecisionsAreStillLogged(t *testing.T) {
	w := newWorld(t)
	log := w.logs()
	w.planner, w.options.DisableDecisionRecord = wantsReplicas(5), true
	assert.Empty(t, w.start().record())
	assert.Contains(t, log.String(), "replicas 4→5")
}

func TestTheLongestNameHasARecord(t *testing.T) {
	w := newWorld(t)
	w.deleteIntent()
	w.Add(newIntent(strings.Repeat("a", 253), "web"))
	w.planner = wantsReplicas(5)
	require.Len(t, w.start().memories(), 1)
	assert.Regexp(t, `^trimtab-decisions\.[0-9a-f]{20}$`, w.memories()[0].Name)
}
