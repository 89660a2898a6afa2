package controller_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/planner"
)

// learner is a planner.Memory for one intent. All it learns is how many plans it has made.
type learner struct {
	planner.Func
	plans int
}

func (l *learner) Plan(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
	l.plans++
	return l.Func(ctx, current, desired)
}

func (l *learner) Save(intent.Subject) ([]byte, error) { return []byte(strconv.Itoa(l.plans)), nil }
func (l *learner) Forget(intent.Subject)               { l.plans = 0 }

func (l *learner) Restore(_ intent.Subject, data []byte) (err error) {
	if string(data) == "from the future" {
		return planner.ErrNewerVersion
	}
	l.plans, err = strconv.Atoi(string(data))
	return err
}

// learning gives the next controller a planner that knows nothing yet.
func (w *world) learning() *learner {
	fresh := &learner{Func: wants(func(*intent.Settings) {})}
	w.planner = fresh
	return fresh
}

func (w *world) memories() []corev1.ConfigMap {
	found, err := w.Client().CoreV1().ConfigMaps("kube-system").List(w.ctx, metav1.ListOptions{})
	require.NoError(w.t, err)
	return found.Items
}

func fixture[T any](t testing.TB, name string) *T {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict(data, object))
	return object
}

func TestMemoryOutlivesTheController(t *testing.T) {
	w := newWorld(t)
	first := w.learning()
	w.start().run(12 * time.Minute)
	afterKill := w.learning()
	w.start()
	assert.InDelta(t, first.plans, afterKill.plans, float64(5*time.Minute/interval))

	require.NoError(t, w.controller.Stop(w.ctx))
	afterStop := w.learning()
	w.start()
	assert.Equal(t, afterKill.plans+1, afterStop.plans)
}

func TestMemoryGoesWithItsIntent(t *testing.T) {
	for name, restart := range map[string]bool{"at once": false, "after a restart": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.learning()
			w.start().run(6 * time.Minute)
			require.Len(t, w.memories(), 1)
			w.deleteIntent()
			if restart {
				w.start()
			}
			w.step()
			assert.Empty(t, w.memories())
		})
	}
}

func TestWhatADeletedIntentStoredGoesAlthoughTheFirstListFails(t *testing.T) {
	w := newWorld(t)
	w.planner = wantsReplicas(5)
	w.start().run(interval)
	w.learning()
	w.start().run(6 * time.Minute)
	require.NotEmpty(t, w.memories())
	require.NotEmpty(t, w.record())
	w.deleteIntent()
	heal := w.failing("list", "configmaps", errors.New("connection refused"))
	w.start().run(interval)
	heal()
	w.run(interval)
	assert.Empty(t, w.memories())
	assert.Empty(t, w.record())
}

func TestMemoryIsHandedToAnotherShard(t *testing.T) {
	w := newWorld(t)
	var err error
	w.options.Selector, err = labels.Parse("!shard")
	require.NoError(t, err)
	w.learning()
	w.start().edit(func(i *v1alpha1.Intent) { i.Labels = map[string]string{"shard": "b"} })
	w.run(settle)
	require.Len(t, w.memories(), 1)
	assert.Equal(t, "1", w.memories()[0].Data["memory"])
}

func TestStoredMemory(t *testing.T) {
	for name, c := range map[string]struct {
		change       func(*corev1.ConfigMap)
		plans        int
		warned, kept bool
	}{
		"version 1":          {func(*corev1.ConfigMap) {}, 42, false, false},
		"another workload's": {func(m *corev1.ConfigMap) { m.Data["workload"] = "Deployment default/api" }, 1, false, false},
		"damaged":            {func(m *corev1.ConfigMap) { m.Data["memory"] = "{" }, 1, true, false},
		"a newer layout":     {func(m *corev1.ConfigMap) { m.Labels["trimtab.dev/planner-memory"] = "2" }, 1, true, true},
		"a newer planner's":  {func(m *corev1.ConfigMap) { m.Data["memory"] = "from the future" }, 1, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			stored := fixture[corev1.ConfigMap](t, "memory-v1.yaml")
			c.change(stored)
			w.Add(stored)
			planner := w.learning()
			w.start()
			assert.Equal(t, c.plans, planner.plans)
			assert.Equal(t, c.warned, len(w.told("MemoryUnavailable")) > 0)
			w.run(11 * time.Minute)
			require.NoError(t, w.controller.Stop(w.ctx))
			require.Len(t, w.memories(), 1)
			assert.Equal(t, c.kept, assert.ObjectsAreEqual(stored.Data, w.memories()[0].Data))
		})
	}
}

func TestPlanningWaitsForMemoryThatCannotBeReadYet(t *testing.T) {
	w := newWorld(t)
	w.Add(fixture[corev1.ConfigMap](t, "memory-v1.yaml"))
	w.failing("list", "configmaps", errors.New("etcd is down"))
	heal := w.failing("get", "configmaps", errors.New("etcd is down"))
	planner := w.learning()
	w.start().run(10 * time.Minute)
	assert.Zero(t, planner.plans)
	heal()
	w.run(interval)
	assert.Equal(t, 42, planner.plans)
}

func TestPlanningGoesOnWithoutPermissionToRemember(t *testing.T) {
	w := newWorld(t)
	forbidden := apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "", errors.New("no role"))
	w.failing("list", "configmaps", forbidden)
	w.failing("get", "configmaps", forbidden)
	planner := w.learning()
	w.start()
	assert.Equal(t, 1, planner.plans)
	assert.Len(t, w.told("MemoryUnavailable"), 1)
}

func TestSavingRecoversFromALostReply(t *testing.T) {
	w := newWorld(t)
	w.InterceptReplies(matching("create", "configmaps", errors.New("timeout")))
	planner := w.learning()
	w.start().run(20 * time.Minute)
	require.NoError(t, w.controller.Stop(w.ctx))
	assert.Equal(t, strconv.Itoa(planner.plans), w.memories()[0].Data["memory"])
}

func TestStoredStatus(t *testing.T) {
	for _, name := range []string{"status-v1.yaml", "status-annotation-v1.yaml"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Add(fixture[v1alpha1.Intent](t, name))
			w.start().run(2 * settle)
			assert.Equal(t, map[intent.MilliCPU]int{750: 4}, w.sizes())
			assert.Equal(t, []string{"cpu 500m→750m"}, w.intent("web").Status.LastPlan.Actions)
		})
	}
}

func TestNewerStatusIsReportedAndLeftIntact(t *testing.T) {
	for name, change := range map[string]func(*v1alpha1.Intent){
		"in status": func(i *v1alpha1.Intent) { i.Status.Version = 2 },
		"in the annotation": func(i *v1alpha1.Intent) {
			i.Annotations = map[string]string{"trimtab.dev/status": `{"version":2,"cpu":["another shape"]}`}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			object := newIntent("web", "web")
			change(object)
			w.Add(object)
			before := w.intent("web")
			w.planner = wantsCPU(900)
			w.start().run(20 * time.Minute)
			assert.Equal(t, before, w.intent("web"))
			assert.Equal(t, map[intent.MilliCPU]int{500: 4}, w.sizes())
			assert.Contains(t, w.told("Conflict")[0], "version 2, from a newer controller")
		})
	}
}
