package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
)

func (w *world) killForMemory(pods ...*corev1.Pod) {
	for _, pod := range pods {
		require.NoError(w.t, w.Crash(pod.Namespace, pod.Name, fake.Crash{Reason: "OOMKilled"}))
	}
	w.run(interval)
}

func (w *world) kills() *v1alpha1.MemoryKillsStatus { return w.intent("web").Status.MemoryKills }

func TestAKillForMemoryShowsWithoutSizing(t *testing.T) {
	for _, active := range []bool{true, false} {
		w := newWorld(t)
		require.NoError(t, w.Informers().Core().V1().Pods().Informer().SetTransform(kube.Trim))
		w.edit(func(object *v1alpha1.Intent) { object.Spec.Active = &active })
		w.editDeployment(func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("256Mi")}
		})
		w.Advance(5 * time.Minute)
		w.start()
		pods := w.ReadyPods("web")
		require.NoError(t, w.Crash("default", pods[1].Name, fake.Crash{}))
		w.run(interval)
		require.Nil(t, w.kills(), "other crashes are not kills")

		w.killForMemory(pods[0])
		text := "container app of pod " + pods[0].Name + " was killed for memory at 00:10 UTC, with a limit of 256Mi"
		assert.Equal(t, "False OutOfMemory: "+text, w.met())
		assert.Equal(t, []string{"web Warning OOMKilled: " + text}, w.told("OOMKilled"))

		w.source.Set("p95", 900)
		w.run(interval)
		assert.Equal(t, "False Missed: latency is 900, above 200; "+text, w.met())
		w.source.Set("p95", 100)

		w.start()
		w.run(15 * time.Minute)
		assert.Len(t, w.told("OOMKilled"), 1, "neither a restart nor a later pass repeats it")
		assert.Equal(t, "True Met: every objective is met", w.met())
		assert.EqualValues(t, 1, w.kills().Count)

		w.Clock().Step(24 * time.Hour)
		w.run(2 * interval)
		assert.Nil(t, w.kills(), "although the pod still shows it")
	}
}

func TestEachKillIsCountedOnce(t *testing.T) {
	w := newWorld(t)
	w.scale(25)
	w.Advance(time.Minute)
	w.start()
	pods := w.ReadyPods("web")
	w.killForMemory(pods...)
	w.killForMemory(pods[3])
	w.killForMemory(pods[3], pods[4])
	w.run(6 * time.Minute)
	assert.EqualValues(t, 28, w.kills().Count)
	assert.Len(t, w.kills().Latest, 10)
	told := w.told("OOMKilled")
	require.Len(t, told, 2)
	assert.Contains(t, told[0], "with no limit, as its node ran out; it is the last of 25 new kills")
	assert.Contains(t, told[1], "the last of 3 new kills")

	w.scale(1)
	w.run(time.Minute)
	assert.EqualValues(t, 28, w.kills().Count, "the record outlives the pods")
}

func TestAnEvictionForMemoryCountsAsAKill(t *testing.T) {
	w := newWorld(t).start()
	evict := func(pod *corev1.Pod, lacking string) {
		pod = pod.DeepCopy()
		pod.Status = corev1.PodStatus{
			Phase: corev1.PodFailed, Reason: "Evicted", Message: "The node was low on resource: " + lacking + ". ",
			Conditions: []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.Clock().Now())}},
		}
		w.Add(pod)
		w.run(interval)
	}
	pods := w.ReadyPods("web")
	evict(pods[0], "ephemeral-storage")
	assert.Nil(t, w.kills())
	evict(pods[1], "memory")
	assert.Equal(t, "False OutOfMemory: pod "+pods[1].Name+" was evicted at 00:05 UTC, as its node ran short of memory", w.met())
}
