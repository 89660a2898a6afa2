package podmetrics_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/podmetrics"
	"github.com/trimtab-go/trimtab/internal/plumbing/metricsapi"
)

func TestWhichPodsCount(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	// running is a pod of one core that started, and whose readiness last changed, so long ago.
	running := func(name string, started, changed time.Duration, ready corev1.ConditionStatus) *corev1.Pod {
		pod := fake.Pod(name, "1", "")
		pod.Status = corev1.PodStatus{
			Phase: corev1.PodRunning, StartTime: new(metav1.NewTime(now.Add(-started))),
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(now.Add(-changed))}},
		}
		return pod
	}
	old := func(change func(*corev1.Pod)) *corev1.Pod {
		pod := running("other", time.Hour, time.Hour, corev1.ConditionTrue)
		change(pod)
		return pod
	}
	half := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m")}}
	// The first pod uses 0.2 cores, and the other 0.8, over the last 30 seconds.
	alone, unseen := intent.CPUUsage{Pods: 1, Cores: 0.2, Request: 1}, intent.CPUUsage{Pods: 1, Cores: 0.2, Request: 1, Unseen: 1}
	both, smaller := intent.CPUUsage{Pods: 2, Cores: 1, Request: 1}, intent.CPUUsage{Pods: 2, Cores: 1, Request: 0.75}
	for name, c := range map[string]struct {
		other *corev1.Pod
		want  intent.CPUUsage
	}{
		"pending":                    {old(func(p *corev1.Pod) { p.Status = corev1.PodStatus{Phase: corev1.PodPending} }), alone},
		"new and unready":            {running("other", 4*time.Minute, time.Minute, corev1.ConditionFalse), alone},
		"ready within the window":    {running("other", time.Minute, 29*time.Second, corev1.ConditionTrue), unseen},
		"ready for the whole window": {running("other", time.Minute, 30*time.Second, corev1.ConditionTrue), both},
		"never ready":                {running("other", time.Hour, time.Hour-time.Second, corev1.ConditionFalse), alone},
		"no longer ready":            {running("other", time.Hour, time.Minute, corev1.ConditionFalse), both},
		"ready again":                {running("other", time.Hour, time.Second, corev1.ConditionTrue), both},
		"with no sample":             {running("unsampled", time.Hour, time.Hour, corev1.ConditionTrue), unseen},
		"with a pod-level request":   {old(func(p *corev1.Pod) { p.Spec.Resources = &half }), smaller},
		"awaiting a resize": {old(func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", Resources: &half}}
		}), smaller},
	} {
		pods := []*corev1.Pod{running("first", time.Hour, time.Hour, corev1.ConditionTrue), c.other}
		samples := map[string]*metricsapi.Sample{}
		for _, sample := range metricsapi.ListOf(pods, now, 30*time.Second, func(pod *corev1.Pod, _ string) float64 {
			return map[string]float64{"first": 0.2, "other": 0.8, "unsampled": -1}[pod.Name]
		}).Items {
			samples[sample.Name] = &sample
		}
		var states []intent.Named[intent.PodState]
		for _, pod := range pods {
			ready := len(pod.Status.Conditions) > 0 && pod.Status.Conditions[0].Status == corev1.ConditionTrue
			states = append(states, intent.Named[intent.PodState]{Name: pod.Name, Value: intent.PodState{Pod: pod, Ready: ready}})
		}
		usage, err := podmetrics.Usage(states, samples, "", now)
		require.NoError(t, err, name)
		assert.InDelta(t, c.want.Cores, usage.Cores, 1e-9, name)
		usage.Cores = c.want.Cores
		assert.Equal(t, c.want, *usage, name)
	}
}
