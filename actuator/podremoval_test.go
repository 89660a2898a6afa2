package actuator_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
)

// withPods names the pods by their index.
func withPods(pods ...intent.PodState) intent.Snapshot {
	snapshot := intent.Snapshot{
		Subject:     intent.Subject{Limits: intent.Limits{MinReplicas: 1, MaxReplicas: 10_000}},
		Observation: intent.Observation{MayShrink: true, Settings: intent.Settings{Replicas: int32(len(pods))}},
	}
	for i, pod := range pods {
		snapshot.Pods = append(snapshot.Pods, intent.Named[intent.PodState]{Name: strconv.Itoa(i), Value: pod})
	}
	return snapshot
}

func serving(availability float64) intent.PodState {
	return intent.PodState{Phase: corev1.PodRunning, Node: "a", Ready: true, Availability: availability}
}

func proposedRemoval(t *testing.T, from intent.State) string {
	steps, err := actuator.NewPodRemoval(nil).Next(t.Context(), from, actuator.Goal{})
	require.NoError(t, err)
	if len(steps) == 0 {
		return ""
	}
	require.Len(t, steps, 1)
	assert.Equal(t, from.Settings().Replicas-1, steps[0].Settings.Replicas)
	return steps[0].Pod
}

func TestPodRemovalProposesOnlyAPlainlyWorsePod(t *testing.T) {
	starting := intent.PodState{Phase: corev1.PodRunning, Node: "a", Pod: &corev1.Pod{}}
	crashing := intent.PodState{Phase: corev1.PodRunning, Node: "a", Availability: 0.999, Pod: &corev1.Pod{Status: corev1.PodStatus{
		ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}},
	}}}
	for name, c := range map[string]struct {
		pods []intent.PodState
		want string
	}{
		"all sound":                         {[]intent.PodState{serving(1), serving(1)}, ""},
		"a slight difference":               {[]intent.PodState{serving(1), serving(0.995)}, ""},
		"all poor":                          {[]intent.PodState{serving(0.7), serving(0.6), serving(0.75)}, ""},
		"all crashing":                      {[]intent.PodState{crashing, crashing}, ""},
		"one that is starting":              {[]intent.PodState{serving(1), starting}, ""},
		"one poor":                          {[]intent.PodState{serving(0.99), serving(0.8), serving(1)}, "1"},
		"one crashing":                      {[]intent.PodState{serving(0.9), serving(1), crashing, starting}, "2"},
		"an unready pod would go first":     {[]intent.PodState{serving(0.5), serving(1), starting}, ""},
		"an unscheduled pod would go first": {[]intent.PodState{crashing, serving(1), {Phase: corev1.PodPending}}, ""},
	} {
		assert.Equal(t, c.want, proposedRemoval(t, withPods(c.pods...).State()), name)
	}
}

func TestPodRemovalHoldsBack(t *testing.T) {
	poor := func() intent.Snapshot { return withPods(serving(1), serving(0.5), serving(1)) }
	require.Equal(t, "1", proposedRemoval(t, poor().State()))
	for name, change := range map[string]func(*intent.Snapshot){
		"in a rollout":           func(s *intent.Snapshot) { s.Observation.RollingOut = true },
		"on a StatefulSet":       func(s *intent.Snapshot) { s.Subject.Workload.Kind = intent.StatefulSet },
		"on unknown KPIs":        func(s *intent.Snapshot) { s.Observation.MayShrink = false },
		"at the minimum":         func(s *intent.Snapshot) { s.Subject.Limits.MinReplicas = 3 },
		"while a pod is missing": func(s *intent.Snapshot) { s.Observation.Settings.Replicas = 4 },
	} {
		snapshot := poor()
		change(&snapshot)
		assert.Empty(t, proposedRemoval(t, snapshot.State()), name)
	}
	assert.Empty(t, proposedRemoval(t, intent.Derive(poor().State(), intent.WithSettings(intent.Settings{Replicas: 3, CPU: 1}))), "from a predicted state")
}

func (s *site) removalOf(pod *corev1.Pod) actuator.Action {
	return actuator.Action{Settings: intent.Settings{Replicas: s.replicas() - 1}, Pod: pod.Name}
}

func (s *site) podNames() (names []string) {
	for name := range s.state().Pods() {
		names = append(names, name)
	}
	return names
}

func TestTheChosenPodIsTheOneThatGoes(t *testing.T) {
	for i := range 3 {
		s := newSite(t, fake.Deployment("web", 3, "100m", ""), fake.Budget("web", 2))
		removal, chosen := actuator.NewPodRemoval(s.Client()), s.Pods()[i]
		require.NoError(t, removal.Perform(t.Context(), s.state(), s.removalOf(chosen)))
		assert.Equal(t, []string{"get deployments/scale", "create pods/eviction", "patch pods/", "update deployments/scale"}, s.requests)
		assert.NoError(t, removal.(actuator.Maintainer).Maintain(t.Context(), s.state()), "the ReplicaSet has yet to act")
		s.Step()
		assert.Len(t, s.podNames(), 2)
		assert.NotContains(t, s.podNames(), chosen.Name)
		assert.NoError(t, removal.(actuator.Maintainer).Maintain(t.Context(), s.state()))
	}
}

func TestPodRemovalObeysADisruptionBudget(t *testing.T) {
	s := newSite(t, fake.Deployment("web", 3, "100m", ""), fake.Budget("web", 3))
	err := actuator.NewPodRemoval(s.Client()).Perform(t.Context(), s.state(), s.removalOf(s.Pods()[0]))
	assert.True(t, apierrors.IsTooManyRequests(err), err)
	assert.Equal(t, []string{"get deployments/scale", "create pods/eviction"}, s.requests)
}

func TestPodRemovalRefusesWhatCouldTakeAnotherPod(t *testing.T) {
	for want, change := range map[string]func(*site, *intent.Snapshot, *actuator.Action){
		"rollout":           func(_ *site, s *intent.Snapshot, _ *actuator.Action) { s.Observation.RollingOut = true },
		"StatefulSet":       func(_ *site, s *intent.Snapshot, _ *actuator.Action) { s.Subject.Workload.Kind = intent.StatefulSet },
		"below the minimum": func(_ *site, s *intent.Snapshot, _ *actuator.Action) { s.Subject.Limits.MinReplicas = 3 },
		"not ready":         func(_ *site, s *intent.Snapshot, _ *actuator.Action) { s.Pods[2].Value.Ready = false },
		"2 pods for 3":      func(_ *site, s *intent.Snapshot, _ *actuator.Action) { s.Pods = s.Pods[:2] },
		"not a pod of":      func(_ *site, _ *intent.Snapshot, a *actuator.Action) { a.Pod = "other" },
		"has 5 replicas":    func(s *site, _ *intent.Snapshot, _ *actuator.Action) { s.scaleTo(5) },
	} {
		s := newSite(t, fake.Deployment("web", 3, "100m", ""))
		snapshot, action := s.snapshot(), s.removalOf(s.Pods()[0])
		change(s, &snapshot, &action)
		assert.ErrorContains(t, actuator.NewPodRemoval(s.Client()).Perform(t.Context(), snapshot.State(), action), want)
		assert.Subset(t, []string{"get deployments/scale"}, s.requests, want)
	}
}

func TestAFailedRemovalPutsTheDeletionCostBack(t *testing.T) {
	web := fake.Deployment("web", 3, "100m", "")
	web.Spec.Template.Annotations = map[string]string{corev1.PodDeletionCost: "7"}
	s := newSite(t, web)
	refused := errors.New("refused")
	s.Intercept(func(r fake.Request) error { return map[string]error{"update": refused}[r.Verb] })
	assert.ErrorIs(t, actuator.NewPodRemoval(s.Client()).Perform(t.Context(), s.state(), s.removalOf(s.Pods()[0])), refused)
	assert.Equal(t, "7", s.Pods()[0].Annotations[corev1.PodDeletionCost])
}

func TestItIsReportedOnceIfAnotherPodWent(t *testing.T) {
	s := newSite(t, fake.Deployment("web", 3, "100m", ""))
	measured, chosen := s.state(), s.Pods()[0]
	require.NoError(t, s.Crash("default", s.Pods()[1].Name, fake.Crash{For: time.Hour}))
	s.Step()
	removal := actuator.NewPodRemoval(s.Client())
	require.NoError(t, removal.Perform(t.Context(), measured, s.removalOf(chosen)))
	s.Step()
	assert.ErrorContains(t, removal.(actuator.Maintainer).Maintain(t.Context(), s.state()), "its ReplicaSet kept it")
	assert.NotContains(t, s.Pods()[0].Annotations, corev1.PodDeletionCost)
	assert.NoError(t, removal.(actuator.Maintainer).Maintain(t.Context(), s.state()))
}

func BenchmarkPodRemovalNext(b *testing.B) {
	from, removal := withPods(slices.Repeat([]intent.PodState{serving(1)}, 5000)...).State(), actuator.NewPodRemoval(nil)
	for b.Loop() {
		if steps, _ := removal.Next(b.Context(), from, actuator.Goal{}); len(steps) > 0 {
			b.Fatal("a sound pod was proposed")
		}
	}
}
