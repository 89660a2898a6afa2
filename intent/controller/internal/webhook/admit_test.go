package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// amounts reads "1,1Gi". A part may be empty.
func amounts(text string) corev1.ResourceList {
	var list corev1.ResourceList
	for i, part := range strings.Split(text, ",") {
		if part == "" {
			continue
		}
		if list == nil {
			list = corev1.ResourceList{}
		}
		list[[]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}[i]] = resource.MustParse(part)
	}
	return list
}

func sizeOf(container corev1.Container) string {
	requests, limits := container.Resources.Requests, container.Resources.Limits
	return fmt.Sprintf("%v,%v limits %v,%v", requests.Cpu(), requests.Memory(), limits.Cpu(), limits.Memory())
}

const (
	asked  = "1,1Gi limits 2,2Gi"
	chosen = "100m,200Mi limits 2,2Gi"
)

// scene is the Deployment "web", an intent that has chosen smaller sizes for it, and a new pod.
type scene struct {
	*world
	intent *v1alpha1.Intent
	pod    *corev1.Pod
}

func newScene(t *testing.T) *scene {
	s := &scene{world: newWorld(t), intent: fake.Intent("web", nil)}
	deployment := fake.Deployment("web", 1, "1", "1Gi")
	deployment.Spec.Template.Spec.Containers[0].Resources.Limits = amounts("2,2Gi")
	s.Add(deployment)
	s.Step()
	s.pod = s.Pods()[0].DeepCopy()
	s.pod.Generation = 0
	s.intent.Spec.Sizing = &v1alpha1.Sizing{CPU: true, Memory: true}
	s.intent.Status = v1alpha1.IntentStatus{
		Version: 1, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionActing, Reason: v1alpha1.ReasonActive}},
		Sizing: &v1alpha1.SizingStatus{Workload: "Deployment default/web", Containers: []v1alpha1.ContainerSizing{{
			Name: "app", Original: v1alpha1.Resources{Requests: amounts("1,1Gi"), Limits: amounts("2,2Gi")},
			Recommended: v1alpha1.Resources{Requests: amounts("50m,100Mi")}, Chosen: v1alpha1.Resources{Requests: amounts("100m,200Mi")},
		}}},
	}
	return s
}

func (s *scene) entry() *v1alpha1.ContainerSizing { return &s.intent.Status.Sizing.Containers[0] }

func (s *scene) limit(item corev1.LimitRangeItem) {
	item.Type = corev1.LimitTypeContainer
	s.Add(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "sizes"}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}})
}

func TestWhichPodsAreTouched(t *testing.T) {
	acting := func(reason string) func(*scene) {
		return func(s *scene) { s.intent.Status.Conditions[0].Reason = reason }
	}
	for name, tc := range map[string]struct {
		change  func(*scene)
		touched bool
	}{
		"active":             {func(*scene) {}, true},
		"paused":             {acting(v1alpha1.ReasonPaused), true},
		"a failed plan":      {acting(v1alpha1.ReasonPlanFailed), true},
		"a conflict":         {acting(v1alpha1.ReasonConflict), false},
		"just made inactive": {func(s *scene) { s.intent.Spec.Active = new(false) }, false},
		"being deleted":      {func(s *scene) { s.intent.DeletionTimestamp = new(metav1.Now()) }, false},
		"invalid":            {func(s *scene) { s.intent.Spec.Sizing.MinHistory = "soon" }, false},
		"a newer status":     {func(s *scene) { s.intent.Status.Version = 99 }, false},
		"no owner":           {func(s *scene) { s.pod.OwnerReferences = nil }, false},
		"another's pod":      {func(s *scene) { s.pod.OwnerReferences[0].Name = "other" }, false},
		"another namespace":  {func(s *scene) { s.intent.Namespace, s.intent.Spec.TargetRef.Name = "tenant", "default/web" }, false},
		"no spec.sizing": {func(s *scene) {
			s.intent.Spec = fake.Intent("web", map[string]float64{"p95": 1}).Spec
			s.intent.Status.CPU = &v1alpha1.CPUStatus{Workload: "Deployment default/web", Container: "app", Request: resource.MustParse("300m")}
		}, false},
		"a custom kind": {func(s *scene) {
			s.pod.OwnerReferences[0] = metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "Server", Name: "web", Controller: new(true)}
			s.intent.Spec.TargetRef = v1alpha1.TargetRef{APIVersion: "example.com/v1", Kind: "Server", Name: "web"}
			s.intent.Status.Sizing.Workload = "Server.example.com default/web"
		}, true},
	} {
		s := newScene(t)
		tc.change(s)
		s.Add(s.intent)
		before := s.pod.DeepCopy()
		if assert.Equal(t, tc.touched, s.admitter.Admit(s.pod), name); tc.touched {
			assert.Equal(t, chosen, sizeOf(s.pod.Spec.Containers[0]), name)
		} else {
			assert.Equal(t, before, s.pod, name)
		}
	}
}

func TestWhichSizeAPodGets(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*scene)
		want   string
	}{
		"nothing is chosen":        {func(s *scene) { s.entry().Chosen = v1alpha1.Resources{} }, asked},
		"for an earlier target":    {func(s *scene) { s.intent.Status.Sizing.Workload = "Deployment default/old" }, asked},
		"CPU is no longer sized":   {func(s *scene) { s.intent.Spec.Sizing.CPU = false }, "1,200Mi limits 2,2Gi"},
		"a release with more":      {func(s *scene) { s.pod.Spec.Containers[0].Resources.Requests = amounts("1,1500Mi") }, "100m,1500Mi limits 2,2Gi"},
		"a limit raised by a kill": {func(s *scene) { s.entry().Chosen.Limits = amounts(",3Gi") }, "100m,200Mi limits 2,3Gi"},
		"above the operator's":     {func(s *scene) { s.entry().Chosen.Requests = amounts("100m,9Gi") }, "100m,1Gi limits 2,2Gi"},
		"a LimitRange's minimum":   {func(s *scene) { s.limit(corev1.LimitRangeItem{Min: amounts(",256Mi")}) }, "100m,1Gi limits 2,2Gi"},
		"a LimitRange's ratio":     {func(s *scene) { s.limit(corev1.LimitRangeItem{MaxLimitRequestRatio: amounts("4")}) }, "1,200Mi limits 2,2Gi"},
		"it would be Guaranteed":   {func(s *scene) { s.entry().Chosen.Requests = amounts("2,2Gi") }, "1999m,2Gi limits 2,2Gi"},
		"it is Guaranteed": {func(s *scene) {
			s.pod.Spec.Containers[0].Resources.Requests, s.entry().Original.Requests = amounts("2,2Gi"), amounts("2,2Gi")
		}, "2,2Gi limits 2,2Gi"},
		"it is BestEffort": {func(s *scene) {
			s.pod.Spec.Containers[0].Resources, s.entry().Original = corev1.ResourceRequirements{}, v1alpha1.Resources{}
		}, "0,0 limits 0,0"},
		"the planned CPU": {func(s *scene) {
			s.intent.Spec.Sizing.CPU = false
			s.intent.Status.CPU = &v1alpha1.CPUStatus{Workload: "Deployment default/web", Container: "app", Request: resource.MustParse("300m")}
		}, "300m,200Mi limits 600m,2Gi"},
		"more than a quota has left": {func(s *scene) {
			s.entry().Chosen.Requests = amounts("100m,1800Mi")
			s.Add(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "all"}, Spec: corev1.ResourceQuotaSpec{Hard: amounts(",2500Mi")}})
			s.Step()
		}, asked},
	} {
		s := newScene(t)
		tc.change(s)
		s.Add(s.intent)
		own := sizeOf(s.pod.Spec.Containers[0])
		for range 2 { // The API server may ask again.
			require.True(t, s.admitter.Admit(s.pod), name)
			assert.Equal(t, tc.want, sizeOf(s.pod.Spec.Containers[0]), name)
			assert.Equal(t, own, sizeOf(admission.WithoutWebhook(s.pod).Containers[0]), name)
			assert.True(t, admission.SizedAtStart(s.pod), name)
		}
	}
}

func TestWhatAnotherWebhookSetsIsNotTakenForOurs(t *testing.T) {
	s := newScene(t)
	s.Add(s.intent)
	require.True(t, s.admitter.Admit(s.pod))
	s.pod.Spec.Containers[0].Resources.Requests = amounts("100m,512Mi")
	assert.Equal(t, "1,512Mi limits 2,2Gi", sizeOf(admission.WithoutWebhook(s.pod).Containers[0]))
	assert.False(t, admission.SizedAtStart(s.pod))
}

// Pods outlive releases, so this form of the note must stay readable.
func TestTheNoteOnAPod(t *testing.T) {
	const note = `[{"name":"app","original":{"requests":{"cpu":"1","memory":"1Gi"},"limits":{"cpu":"2","memory":"2Gi"}},` +
		`"chosen":{"requests":{"cpu":"100m","memory":"200Mi"},"limits":{"cpu":"2","memory":"2Gi"}}}]`
	s := newScene(t)
	s.Add(s.intent)
	s.admitter.Admit(s.pod)
	assert.JSONEq(t, note, s.pod.Annotations["trimtab.dev/sized"])
	s.pod.Annotations["trimtab.dev/sized"] = "damaged"
	assert.Equal(t, chosen, sizeOf(admission.WithoutWebhook(s.pod).Containers[0]))
}

func TestThePatchChangesOnlySizes(t *testing.T) {
	s := newScene(t)
	sidecar := *s.pod.Spec.Containers[0].DeepCopy()
	sidecar.Name, sidecar.RestartPolicy = "proxy", new(corev1.ContainerRestartPolicyAlways)
	sidecar.Resources.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("1Gi")
	s.pod.Spec.InitContainers, s.pod.Annotations = []corev1.Container{{Name: "migrate"}, sidecar}, map[string]string{"team": "shop"}
	s.intent.Status.Sizing.Containers = append(s.intent.Status.Sizing.Containers, *s.entry())
	s.entry().Name = "proxy"
	s.Add(s.intent)

	// The API server leaves the namespace out of the pod of a ReplicaSet, and may know fields that we do not.
	s.pod.Namespace = ""
	sent := strings.Replace(string(encode(t, s.pod)), `"name":"app",`, `"name":"app","novelty":true,`, 1)
	admitted, err := s.call(s.start(), "pods", []byte(sent))
	require.NoError(t, err)
	assert.Contains(t, string(admitted), `"novelty":true`)
	var pod corev1.Pod
	require.NoError(t, json.Unmarshal(admitted, &pod))
	assert.Equal(t, chosen, sizeOf(pod.Spec.Containers[0]))
	assert.Equal(t, chosen, sizeOf(pod.Spec.InitContainers[1]))
	assert.Equal(t, "1Gi", pod.Spec.InitContainers[1].Resources.Requests.StorageEphemeral().String())
	assert.Empty(t, pod.Spec.InitContainers[0].Resources)
	assert.Equal(t, "shop", pod.Annotations["team"])
}

func TestTheFirstPodOfARolloutWaitsForItsReplicaSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t)
		server := &Server{Admitter: s.admitter}
		s.pod.OwnerReferences[0].Name = "web-next"
		began := time.Now()
		assert.Empty(t, server.patchForPod(context.Background(), s.pod))
		assert.Equal(t, began, time.Now(), "nothing in the namespace is sized, so nothing waits")

		s.Add(s.intent)
		assert.Empty(t, server.patchForPod(context.Background(), s.pod), "it never comes")
		time.AfterFunc(ownerWait/2, func() {
			s.Add(&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
				Namespace: "default", Name: "web-next",
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", Controller: new(true)}},
			}})
		})
		assert.NotEmpty(t, server.patchForPod(context.Background(), s.pod))
	})
}
