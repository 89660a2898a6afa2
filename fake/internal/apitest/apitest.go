// Package apitest states the rules of the Kubernetes API that the fake cluster keeps.
// The same checks run against a real control plane, which shows that they are the true rules.
package apitest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-go/trimtab/fake"
)

const ns = metav1.NamespaceDefault

// Await lets the cluster run until done is true, or fails the test.
type Await func(t *testing.T, done func() bool)

type suite struct {
	kubernetes.Interface
	await Await
}

// Run checks a cluster that has one node with four free cores.
func Run(t *testing.T, client kubernetes.Interface, await Await) {
	s := suite{client, await}
	t.Run("versions", s.versions)
	t.Run("scale", s.scale)
	t.Run("resize", s.resize)
	t.Run("deletion", s.deletion)
	t.Run("eviction", s.eviction)
}

func assertReason(t *testing.T, want metav1.StatusReason, err error) {
	t.Helper()
	assert.Equal(t, want, apierrors.ReasonForError(err), "%v", err)
}

func (s suite) versions(t *testing.T) {
	ctx, maps := t.Context(), s.CoreV1().ConfigMaps(ns)
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "versions"}}
	_, err := maps.Create(ctx, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)
	first, err := maps.Create(ctx, object, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.NotEmpty(t, first.UID)
	_, err = maps.Create(ctx, object, metav1.CreateOptions{})
	assertReason(t, metav1.StatusReasonAlreadyExists, err)

	same, err := maps.Update(ctx, first, metav1.UpdateOptions{})
	require.NoError(t, err)
	assert.Equal(t, first.ResourceVersion, same.ResourceVersion, "a write that changes nothing is none")
	patched, err := maps.Patch(ctx, first.Name, types.JSONPatchType, []byte(`[{"op":"add","path":"/data","value":{"k":"v"}}]`), metav1.PatchOptions{})
	require.NoError(t, err)
	assert.Equal(t, "v", patched.Data["k"])

	_, err = maps.Update(ctx, first, metav1.UpdateOptions{})
	assertReason(t, metav1.StatusReasonConflict, err)
	_, err = maps.Patch(ctx, first.Name, types.MergePatchType, []byte(`{"metadata":{"resourceVersion":"`+first.ResourceVersion+`"}}`), metav1.PatchOptions{})
	assertReason(t, metav1.StatusReasonConflict, err)
	assertReason(t, metav1.StatusReasonConflict, maps.Delete(ctx, first.Name, *metav1.NewRVDeletionPrecondition(first.ResourceVersion)))
	assertReason(t, metav1.StatusReasonConflict, maps.Delete(ctx, first.Name, *metav1.NewPreconditionDeleteOptions("another")))
	require.NoError(t, maps.Delete(ctx, first.Name, metav1.DeleteOptions{}))
	assertReason(t, metav1.StatusReasonNotFound, maps.Delete(ctx, first.Name, metav1.DeleteOptions{}))
}

func (s suite) scale(t *testing.T) {
	ctx, deployments := t.Context(), s.AppsV1().Deployments(ns)
	_, err := deployments.Create(ctx, fake.Deployment("scale", 1, "10m", ""), metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = deployments.Patch(ctx, "scale", types.MergePatchType, []byte(`{"spec":{"replicas":-1}}`), metav1.PatchOptions{}, "scale")
	assertReason(t, metav1.StatusReasonInvalid, err)
	stale, err := deployments.GetScale(ctx, "scale", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, "app=scale", stale.Status.Selector)

	scale := stale.DeepCopy()
	scale.ResourceVersion, scale.Spec.Replicas = "", 2
	_, err = deployments.UpdateScale(ctx, "scale", scale, metav1.UpdateOptions{})
	require.NoError(t, err)
	_, err = deployments.UpdateScale(ctx, "scale", stale, metav1.UpdateOptions{})
	assertReason(t, metav1.StatusReasonConflict, err)
	s.await(t, func() bool {
		got, err := deployments.Get(ctx, "scale", metav1.GetOptions{})
		return err == nil && got.Status.ObservedGeneration == 2 && got.Status.AvailableReplicas == 2
	})

	got, err := deployments.Patch(ctx, "scale", types.MergePatchType, []byte(`{"status":{"replicas":9}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	assert.EqualValues(t, 2, got.Status.Replicas, "status has its own subresource")
	got, err = deployments.Patch(ctx, "scale", types.MergePatchType, []byte(`{"spec":{"replicas":9}}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	assert.EqualValues(t, 2, *got.Spec.Replicas, "which changes nothing else")
}

func (s suite) runningPod(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	pods := s.CoreV1().Pods(ns)
	_, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
	require.NoError(t, err)
	name := pod.Name
	s.await(t, func() bool {
		pod, err = pods.Get(t.Context(), name, metav1.GetOptions{})
		return err == nil && pod.Status.Phase == corev1.PodRunning
	})
	return pod
}

func (s suite) resize(t *testing.T) {
	ctx, pods := t.Context(), s.CoreV1().Pods(ns)
	pod := fake.Pod("resize", "", "")
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("1Mi")}
	pod = s.runningPod(t, pod)
	assert.Equal(t, corev1.PodQOSGuaranteed, pod.Status.QOSClass)
	patch := func(request, limit string, subresource ...string) (*corev1.Pod, error) {
		return pods.Patch(ctx, pod.Name, types.StrategicMergePatchType,
			[]byte(`{"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"`+request+`"},"limits":{"cpu":"`+limit+`"}}}]}}`),
			metav1.PatchOptions{}, subresource...)
	}

	_, err := patch("2", "2")
	assertReason(t, metav1.StatusReasonInvalid, err)
	_, err = patch("2", "1", "resize")
	assertReason(t, metav1.StatusReasonInvalid, err)
	_, err = patch("1", "2", "resize")
	assert.ErrorContains(t, err, "QOS Class may not change")
	resized, err := patch("2", "2", "resize")
	require.NoError(t, err)
	assert.Equal(t, pod.Generation+1, resized.Generation)
	assert.Equal(t, "1", resized.Status.ContainerStatuses[0].Resources.Requests.Cpu().String())
}

func (s suite) deletion(t *testing.T) {
	ctx, pods := t.Context(), s.CoreV1().Pods(ns)
	pod := fake.Pod("deletion", "10m", "")
	pod.Finalizers = []string{"trimtab.dev/test"}
	pod = s.runningPod(t, pod)
	onNode, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + pod.Spec.NodeName, LabelSelector: "app=deletion"})
	require.NoError(t, err)
	assert.Len(t, onNode.Items, 1)

	require.NoError(t, pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}))
	s.await(t, func() bool {
		held, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		return err == nil && held.DeletionTimestamp != nil && *held.DeletionGracePeriodSeconds == 0
	})
	_, err = pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	_, err = pods.Get(ctx, pod.Name, metav1.GetOptions{})
	assertReason(t, metav1.StatusReasonNotFound, err)
}

func (s suite) eviction(t *testing.T) {
	ctx, budgets := t.Context(), s.PolicyV1().PodDisruptionBudgets(ns)
	for _, name := range []string{"a", "b", "c"} {
		pod := fake.Pod("eviction", "10m", "")
		pod.Name = name
		s.runningPod(t, pod)
	}
	addBudget := func(budget *policyv1.PodDisruptionBudget, allowed int32) {
		_, err := budgets.Create(ctx, budget, metav1.CreateOptions{})
		require.NoError(t, err)
		s.await(t, func() bool {
			got, err := budgets.Get(ctx, budget.Name, metav1.GetOptions{})
			return err == nil && got.Status.ObservedGeneration == 1 && got.Status.DisruptionsAllowed == allowed
		})
	}
	evict := func(name string, dryRun ...string) error {
		return s.PolicyV1().Evictions(ns).Evict(ctx, &policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: name}, DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun},
		})
	}

	addBudget(fake.Budget("eviction", 2), 1)
	require.NoError(t, evict("b", metav1.DryRunAll))
	require.NoError(t, evict("a"))
	err := evict("b", metav1.DryRunAll)
	assertReason(t, metav1.StatusReasonTooManyRequests, err)
	assert.True(t, apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause))
	assertReason(t, metav1.StatusReasonNotFound, evict("absent"))

	second := fake.Budget("eviction", 0)
	second.Name = "second"
	addBudget(second, 2)
	assert.ErrorContains(t, evict("b"), "more than one PodDisruptionBudget")

	_, err = s.AppsV1().Deployments(ns).Create(ctx, fake.Deployment("share", 5, "10m", ""), metav1.CreateOptions{})
	require.NoError(t, err)
	share := fake.Budget("share", 0)
	share.Spec.MinAvailable, share.Spec.MaxUnavailable = nil, new(intstr.FromString("30%"))
	addBudget(share, 2)
}
