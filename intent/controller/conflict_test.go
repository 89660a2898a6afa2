package controller_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

func TestHorizontalAutoscalerOwnsItsWorkload(t *testing.T) {
	w := newWorld(t)
	w.Add(&autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "old"},
		Spec:       autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "web"}},
	})
	w.planner = wantsReplicas(9)
	w.start().run(settle)
	assert.EqualValues(t, 4, w.replicas())
	assert.Equal(t, "False Conflict: HorizontalPodAutoscaler old scales Deployment default/web, so this intent only observes", w.acting())
	assert.Contains(t, w.met(), "True Met")
	assert.Len(t, w.told("Conflict"), 1)

	require.NoError(t, w.Client().AutoscalingV2().HorizontalPodAutoscalers("default").Delete(w.ctx, "old", metav1.DeleteOptions{}))
	w.step()
	assert.EqualValues(t, 9, w.replicas())
}

func TestVerticalAutoscalerIsNoticedByItsAnnotation(t *testing.T) {
	w := newWorld(t)
	pod := w.Pods()[0].DeepCopy()
	pod.Annotations = map[string]string{"vpaUpdates": "Pod resources updated by web"}
	w.Add(pod)
	assert.Contains(t, w.start().acting(), "False Conflict: a VerticalPodAutoscaler has resized pod "+pod.Name)
}

func TestReplicaSetOfADeploymentIsLeftToIt(t *testing.T) {
	w := newWorld(t)
	w.edit(func(i *v1alpha1.Intent) {
		i.Spec.TargetRef = v1alpha1.TargetRef{Kind: "ReplicaSet", Name: w.Pods()[0].OwnerReferences[0].Name}
	})
	assert.Contains(t, w.start().acting(), "False Conflict: Deployment web manages ReplicaSet")
}

func TestOldestValidActiveIntentOwnsTheWorkload(t *testing.T) {
	for name, yield := range map[string]func(*world){
		"deleted":    func(w *world) { w.deleteIntent() },
		"inactive":   func(w *world) { w.edit(func(i *v1alpha1.Intent) { i.Spec.Active = new(false) }) },
		"invalid":    func(w *world) { w.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives = nil }) },
		"retargeted": func(w *world) { w.edit(func(i *v1alpha1.Intent) { i.Spec.TargetRef.Name = "api" }) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Add(newIntent("a-later-one", "default/web"))
			w.start()
			assert.Contains(t, w.acting(), "True Active")
			assert.Contains(t, w.condition("a-later-one", v1alpha1.ConditionActing), "False Conflict: Intent default/web was first")
			yield(w)
			w.step()
			assert.Contains(t, w.condition("a-later-one", v1alpha1.ConditionActing), "True Active")
		})
	}
}

func TestIntentOfAnotherShardOwnsItsWorkloadToo(t *testing.T) {
	w := newWorld(t)
	later := newIntent("later", "web")
	later.Labels = map[string]string{"shard": "b"}
	w.Add(later)
	w.options.Selector = labels.SelectorFromSet(later.Labels)
	w.start()
	assert.Contains(t, w.condition("later", v1alpha1.ConditionActing), "False Conflict")
	assert.Empty(t, w.met(), "it is not ours to report on")
}

func TestWriterThatKeepsRevertingIsAConflict(t *testing.T) {
	w := newWorld(t)
	w.planner = wantsReplicas(6)
	w.start()
	for range 10 {
		w.scale(4)
		w.run(3 * time.Minute)
	}
	assert.Len(t, w.told("Performed"), 3)
	assert.Contains(t, w.acting(), "False Conflict: another writer keeps setting the replicas of Deployment default/web back to 4")

	w.run(time.Hour)
	assert.EqualValues(t, 6, w.replicas(), "it tries again once the reverts are old")
}

func TestEditingTheIntentEndsAConflictWithAWriter(t *testing.T) {
	w := newWorld(t)
	w.planner = wantsReplicas(6)
	w.start()
	w.Advance(2*time.Minute, func() { w.scale(4) }, w.step)
	require.Contains(t, w.acting(), "Conflict")
	w.edit(func(i *v1alpha1.Intent) { i.Spec.Priority = 0.5 })
	w.step()
	assert.EqualValues(t, 6, w.replicas())
}

func TestLostRepliesAreNotReverts(t *testing.T) {
	w := newWorld(t)
	w.planner = wants(func(s *intent.Settings) { s.Replicas = 10 - s.Replicas })
	w.start()
	for range 5 {
		heal := w.InterceptReplies(matching("update", "deployments/scale", errors.New("timeout")))
		w.run(interval)
		heal()
		w.run(interval)
	}
	assert.Contains(t, w.acting(), "True Active")
}

func TestOwnWriteIsBelievedOverAStaleCache(t *testing.T) {
	w := newWorld(t)
	stale := w.deployment()
	w.planner = wantsReplicas(6)
	w.start()
	cache := w.Informers().Apps().V1().Deployments().Informer().GetIndexer()
	require.NoError(t, cache.Update(stale))
	w.Clock().Step(interval)
	w.step()
	assert.EqualValues(t, 6, w.seen().Settings.Replicas)
	assert.Empty(t, w.last().Outcome.Plan.Actions)

	w.planner = wants(func(*intent.Settings) {})
	w.editDeployment(func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(8)) })
	w.run(interval)
	assert.EqualValues(t, 8, w.seen().Settings.Replicas)
}
