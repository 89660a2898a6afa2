package idoplugin

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/actuator/idoplugin/internal/protocol"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const recordAnnotation = "plugins.trimtab.dev/cache"

func TestASettingIsPlannedWithReplicasAndGivenUpByTheNextLeader(t *testing.T) {
	w := newWorld(t)
	w.run(20 * time.Minute)
	assert.LessOrEqual(t, w.p95(), 200.0)
	assert.Equal(t, "large", w.cache())
	assert.EqualValues(t, 1, w.plugin.performs.Load())
	assert.Contains(t, w.intent().Annotations[recordAnnotation], `"value":"size:large"`)

	w.restart()
	w.run(20 * time.Minute)
	assert.EqualValues(t, 1, w.plugin.performs.Load(), "a restart changes nothing")

	w.load = 0.1
	w.run(time.Hour)
	assert.Empty(t, w.cache(), "one pod is enough without it")
	assert.EqualValues(t, 2, w.plugin.performs.Load())
}

func TestAPluginGetsTheStateAsIDOSendsIt(t *testing.T) {
	w := newWorld(t)
	w.load = 1
	w.edit(func(i *v1alpha1.Intent) {
		i.Spec.Priority, i.Spec.Active, i.Spec.Objectives[0].Name = 0.5, new(false), "latency"
	})
	w.run(2 * time.Minute)
	request := w.plugin.lastQuestion.Load()
	measured := request.State.Intent
	assert.Equal(t, []string{"default/web", "default/web", "Deployment"}, []string{measured.Key, measured.TargetKey, measured.TargetKind})
	assert.Equal(t, 0.5, request.Goal.Intent.Priority)
	assert.Equal(t, map[string]float64{"default/p95": 100}, measured.Objectives)
	assert.Equal(t, map[string]float64{"default/p95": 200}, request.Goal.Intent.Objectives)
	assert.Equal(t, protocol.Profile_LATENCY, request.Profiles["default/p95"].Type)
	assert.True(t, request.Profiles["default/p95"].Minimize)
	assert.Equal(t, map[string]int64{"0_memory_requests": 128 << 20 * 1000}, request.State.Resources)
	require.Len(t, request.State.Pods, 2)
	for _, pod := range request.State.Pods {
		assert.Equal(t, []string{"node", "Running", "Burstable"}, []string{pod.Node, pod.Phase, pod.QosClass})
	}

	w.source.SetOutage(errors.New("down"))
	w.run(time.Minute)
	assert.Eventually(t, func() bool {
		return w.plugin.lastEffect.Load().GetState().GetIntent().GetObjectives()["default/p95"] == -1
	}, time.Minute, time.Millisecond)
}

func TestNothingIsPerformedUnlessTheIntentMayAct(t *testing.T) {
	for name, prevent := range map[string]func(*world){
		"a dry run":          func(w *world) { w.options.DryRun = true },
		"an inactive intent": func(w *world) { w.edit(func(i *v1alpha1.Intent) { i.Spec.Active = new(false) }) },
		"a pause": func(w *world) {
			w.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system", Annotations: map[string]string{"trimtab.dev/paused": "true"}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			prevent(w)
			w.run(10 * time.Minute)
			assert.NotNil(t, w.plugin.lastQuestion.Load())
			assert.Zero(t, w.plugin.performs.Load())
			assert.NotContains(t, w.intent().Annotations, recordAnnotation)
		})
	}
}

func TestReplicasArePlannedWhileAPluginIsOfNoUse(t *testing.T) {
	for name, breakIt := range map[string]func(*world){
		"it is dead": func(w *world) { w.plugin.stop() },
		// A pass that waited for it would outlast the test.
		"it never answers":  func(w *world) { w.plugin.hangsOnNext.Store(true); w.timeout = time.Hour },
		"it never performs": func(w *world) { w.plugin.hangsOnPerform.Store(true); w.timeout = 200 * time.Millisecond },
		"it only pretends":  func(w *world) { w.plugin.idle.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			breakIt(w)
			w.run(retryAfter - time.Minute)
			assert.Len(t, w.ReadyPods("web"), 8)
			assert.LessOrEqual(t, w.plugin.performs.Load(), int32(1))
		})
	}
}

func TestAnActionThatDidNothingIsTriedAgainLater(t *testing.T) {
	w := newWorld(t)
	w.plugin.idle.Store(true)
	w.run(retryAfter - time.Minute)
	require.EqualValues(t, 1, w.plugin.performs.Load())
	w.plugin.idle.Store(false)
	w.run(retryAfter)
	assert.Equal(t, "large", w.cache())
	assert.EqualValues(t, 2, w.plugin.performs.Load())
}

func TestAPluginThatRestartsIsUsedAgain(t *testing.T) {
	w := newWorld(t)
	w.load = 0.1
	w.run(5 * time.Minute)
	require.Empty(t, register(t, w.host, nil, actuatorNamed("cache")))
	w.plugin.stop()
	w.load = 10
	w.run(10 * time.Minute)
	require.Empty(t, w.cache())

	w.plugin.serve(t)
	require.Empty(t, register(t, w.host, nil, actuatorNamed("cache")))
	w.run(10 * time.Minute)
	assert.Equal(t, "large", w.cache())
}

func TestStoredRecords(t *testing.T) {
	fixture, err := os.ReadFile("testdata/record-v1.json")
	require.NoError(t, err)
	annotated := func(text string) *world {
		w := newWorld(t)
		w.edit(func(i *v1alpha1.Intent) { i.Annotations = map[string]string{recordAnnotation: text} })
		return w
	}

	subject := intent.Subject{
		Intent:   types.NamespacedName{Namespace: "default", Name: "web"},
		Workload: intent.Workload{Kind: intent.Deployment, Namespace: "default", Name: "web"},
	}
	stored, err := records{annotated(string(fixture)).Intents(), recordAnnotation}.read(t.Context(), subject)
	require.NoError(t, err)
	assert.Equal(t, record{1, "Deployment default/web", "size:large", 0.8, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}, stored)
	for _, useless := range []string{"", "{", strings.Replace(string(fixture), "default/web", "default/api", 1), strings.Replace(string(fixture), "0.8", "-1", 1)} {
		stored, err := records{annotated(useless).Intents(), recordAnnotation}.read(t.Context(), subject)
		require.NoError(t, err)
		assert.Zero(t, stored, useless)
	}

	const newer = `{"version":2,"value":[]}`
	w := annotated(newer)
	w.run(10 * time.Minute)
	assert.Equal(t, newer, w.intent().Annotations[recordAnnotation])
	assert.Zero(t, w.plugin.performs.Load())
	assert.Len(t, w.ReadyPods("web"), 8)
}
