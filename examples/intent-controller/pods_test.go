//go:build controlplane

package main

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
)

func (s *suite) awaitGone(t *testing.T, pod *corev1.Pod) {
	eventually(t, "the pod is gone", func(c *assert.CollectT) {
		_, err := s.Client.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
		assert.True(c, apierrors.IsNotFound(err))
	})
}

func (s *suite) crashingPodGoes(t *testing.T) {
	s.create(t, fake.Deployment("flaky", 4, "500m", "128Mi"), 20)
	crashing := s.awaitPods(t, "flaky", 4)[0]
	require.NoError(t, s.kubelet.Crash(t.Context(), "default", crashing.Name, fake.Crash{Reason: "OOMKilled", For: time.Hour}))
	s.awaitPods(t, "flaky", 3)
	s.apply(t, "flaky.yaml")
	s.awaitGone(t, crashing)
	eventually(t, "the plan names the pod", func(c *assert.CollectT) {
		plan := s.intent(t, c, "flaky").Status.LastPlan
		require.NotNil(c, plan)
		assert.Contains(c, plan.Reason, crashing.Name)
	})
}

// chosenPodGoes calls the actuator itself, to choose the pod that the ReplicaSet would keep longest.
func (s *suite) chosenPodGoes(t *testing.T) {
	s.create(t, fake.Deployment("steered", 1, "100m", ""), 0)
	eldest := s.awaitPods(t, "steered", 1)[0]
	s.Kubectl(t, "annotate", "pod", eldest.Name, corev1.PodDeletionCost+"=100")
	s.Kubectl(t, "scale", "deployment", "steered", "--replicas=3")
	snapshot := intent.Snapshot{Subject: intent.Subject{
		Workload: intent.Workload{Kind: intent.Deployment, Namespace: "default", Name: "steered"},
		Limits:   intent.Limits{MinReplicas: 1, MaxReplicas: 3},
	}}
	for _, pod := range s.awaitPods(t, "steered", 3) {
		snapshot.Pods = append(snapshot.Pods, intent.Named[intent.PodState]{Name: pod.Name, Value: intent.PodState{Ready: true, Pod: pod}})
	}
	config, err := clientcmd.BuildConfigFromFlags("", s.account)
	require.NoError(t, err)
	remove := func() error {
		action := actuator.Action{Settings: intent.Settings{Replicas: 2}, Pod: eldest.Name}
		return actuator.NewPodRemoval(kubernetes.NewForConfigOrDie(config)).Perform(t.Context(), snapshot.State(), action)
	}
	setBudget := func(minAvailable int32) {
		budgets := s.Client.PolicyV1().PodDisruptionBudgets("default")
		require.NoError(t, budgets.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		_, err := budgets.Create(t.Context(), fake.Budget("steered", minAvailable), metav1.CreateOptions{})
		require.NoError(t, err)
		eventually(t, "the budget is counted", func(c *assert.CollectT) {
			budget, err := budgets.Get(t.Context(), "steered", metav1.GetOptions{})
			require.NoError(c, err)
			assert.EqualValues(c, 3, budget.Status.CurrentHealthy)
		})
	}

	setBudget(3)
	assert.ErrorContains(t, remove(), "disruption budget")
	assert.EqualValues(t, 3, *s.deployment(t, t, "steered").Spec.Replicas)
	setBudget(2)
	// A late write to the Deployment's status is a conflict, after which a controller too would try again.
	eventually(t, "the removal is ordered", func(c *assert.CollectT) { assert.NoError(c, remove()) })
	s.awaitGone(t, eldest)
	for _, pod := range s.awaitPods(t, "steered", 2) {
		assert.True(t, slices.ContainsFunc(snapshot.Pods, func(p intent.Named[intent.PodState]) bool { return p.Name == pod.Name }))
	}
}

// podErrorBringsAPass sets an interval so long that only an event can bring a pass. It logs the delay.
func (s *suite) podErrorBringsAPass(t *testing.T) {
	require.NoError(t, s.controller.Stop())
	restarted := time.Now()
	s.controller = s.run(s.t, nil, "--interval=1h", "--dry-run")
	eventually(t, "the first pass", func(c *assert.CollectT) { assert.NotEmpty(c, s.passes(c, "web", restarted)) })

	var delays []time.Duration
	for _, pod := range s.awaitPods(t, "web", int(*s.deployment(t, t, "web").Spec.Replicas))[:3] {
		crashed := time.Now()
		require.NoError(t, s.kubelet.Crash(t.Context(), "default", pod.Name, fake.Crash{For: time.Hour}))
		eventually(t, "a pass sees the error", func(c *assert.CollectT) {
			passes := s.passes(c, "web", crashed)
			i := slices.IndexFunc(passes, func(p pass) bool {
				seen, found := p.Current.Pods[pod.Name]
				return found && seen.Availability < 1
			})
			require.GreaterOrEqual(c, i, 0)
			delays = append(delays, passes[i].Time.Sub(crashed).Round(time.Millisecond))
		})
	}
	t.Logf("from a pod's error to its intent being evaluated: %v, and for errors that follow at once %v", delays[0], delays[1:])
	for _, request := range s.requestsAfter(t, restarted) {
		assert.Contains(t, []string{"get", "list"}, request.Verb, "a dry run writes nothing: %+v", request)
	}
}
