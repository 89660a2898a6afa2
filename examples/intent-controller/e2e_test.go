//go:build controlplane

package main

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
)

// suite follows one controller through many steps. They build on each other, as a control plane is slow to start.
// A pod of 500m meets the objective of 100 ms up to 70 requests a second.
type suite struct {
	*testEnv
	// t outlives the steps, and so do the processes that it starts.
	t          *testing.T
	kubelet    *fake.Kubelet
	controller *controlplane.Process
	firstPair  []*corev1.Pod
}

func TestEndToEnd(t *testing.T) {
	s := &suite{testEnv: newTestEnv(t, "intent-controller", "trimtab"), t: t}
	s.kubelet = s.StartKubelet(t, fake.KubeletOptions{})
	_, err := s.Client.CoreV1().Nodes().Create(t.Context(), fake.Node("a", "64", "256Gi"), metav1.CreateOptions{})
	require.NoError(t, err)
	pair := fake.Deployment("pair", 2, "500m", "128Mi")
	resources := &pair.Spec.Template.Spec.Containers[0].Resources
	resources.Limits = resources.Requests
	s.create(t, pair, 170)
	s.create(t, fake.Deployment("web", 2, "500m", "128Mi"), 450)
	s.create(t, fake.Deployment("legacy", 1, "", ""), 150)
	s.firstPair = s.awaitPods(t, "pair", 2)
	s.apply(t, "profiles.yaml", "web.yaml", "others.yaml")
	s.controller = s.run(t, nil)

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"missed, then met", s.missedThenMet},
		{"IDO's manifests", s.idoManifests},
		{"CPU is resized in place", s.resizedInPlace},
		{"kubectl shows what happened", s.kubectlShows},
		{"load falls, and it shrinks", s.shrinks},
		{"a steady tick makes no request", s.steadyTick},
		{"Prometheus stops, and it holds", s.holds},
		{"it restarts, and carries on", s.carriesOn},
		{"a crashing pod is the one given up", s.crashingPodGoes},
		{"a chosen pod goes within its budget", s.chosenPodGoes},
		{"a pod error brings a pass", s.podErrorBringsAPass},
	} {
		if !t.Run(step.name, step.run) {
			t.Log(s.Kubectl(t, "get", "intents,deployments", "-o", "wide"))
			return
		}
	}
}

func (s *suite) missedThenMet(t *testing.T) {
	s.awaitMet(t, "web", metav1.ConditionTrue)
	passes := s.passes(t, "web", time.Time{})
	assert.True(t, slices.ContainsFunc(passes, func(p pass) bool {
		p95 := p.Current.Objectives["p95"]
		return p95 != nil && *p95 > 100 && p.Current.Settings.Replicas == 2
	}), "it began by missing the objective")
	assert.GreaterOrEqual(t, s.cores(t, "web"), 3.5)

	eventually(t, "telemetry and CPU use arrive", func(c *assert.CollectT) {
		passes := s.passes(c, "web", time.Time{})
		last := passes[len(passes)-1].Current
		require.NotNil(c, last.CPUUse)
		assert.InEpsilon(c, 450*coreSeconds, *last.CPUUse, 0.2)
		assert.Equal(c, new(1.0), last.Data["one"]["a"])
	})
}

func (s *suite) idoManifests(t *testing.T) {
	s.awaitMet(t, "legacy", metav1.ConditionTrue)
	assert.GreaterOrEqual(t, len(s.readyPods(t, "legacy")), 3)
	eventually(t, "pods without requests get a warning", func(c *assert.CollectT) {
		assert.Regexp(c, `Warning +ReplicasOnly .*no CPU request`, s.Kubectl(t, "describe", "ido", "legacy"))
	})
	assert.Contains(t, s.controller.Logs(), "Ignoring keys of --config")
}

func (s *suite) resizedInPlace(t *testing.T) {
	s.awaitMet(t, "pair", metav1.ConditionTrue)
	eventually(t, "pair has more CPU", func(c *assert.CollectT) { assert.Greater(c, s.cores(c, "pair"), 1.0) })
	for _, pod := range s.awaitPods(t, "pair", 2) {
		assert.True(t, slices.ContainsFunc(s.firstPair, func(first *corev1.Pod) bool { return first.UID == pod.UID }), "no pod was replaced")
		assert.Equal(t, corev1.PodQOSGuaranteed, pod.Status.QOSClass)
	}
	assert.EqualValues(t, 1, s.deployment(t, t, "pair").Generation, "the Deployment was never written")
	s.newPodGetsTheChosenSize(t)
}

func (s *suite) newPodGetsTheChosenSize(t *testing.T) {
	gone := s.readyPods(t, "pair")[0]
	require.NoError(t, s.Client.CoreV1().Pods("default").Delete(t.Context(), gone.Name, metav1.DeleteOptions{}))
	eventually(t, "a new pod gets the chosen size", func(c *assert.CollectT) {
		chosen, pods := s.intent(t, c, "pair").Status.CPU, s.readyPods(c, "pair")
		require.NotNil(c, chosen)
		require.Len(c, pods, 2)
		for _, pod := range pods {
			assert.NotEqual(c, gone.UID, pod.UID)
			assert.InDelta(c, chosen.Request.AsApproximateFloat64(), coresOf(pod), 1e-6)
		}
	})
}

func (s *suite) kubectlShows(t *testing.T) {
	eventually(t, "kubectl shows each intent and profile", func(c *assert.CollectT) {
		table := s.Kubectl(t, "get", "intents,kpiprofiles")
		assert.Regexp(c, `NAME +TARGET +MET +MODE +WHY`, table)
		assert.Regexp(c, `/web +web +True +Active`, table)
		assert.Regexp(c, `/typo +wbe +Unknown +TargetNotFound +Deployment default/wbe does not exist`, table)
		assert.Regexp(c, `/p95latency .*true .*queries file`, table)
		assert.Regexp(c, `/elsewhere .*false .*not one that the operator allows`, table)
	})
	eventually(t, "the Events say what happened", func(c *assert.CollectT) {
		assert.Regexp(c, `(?s)Events:.*Warning +Missed .*Normal +Performed .*replicas 2→.*Normal +Met `, s.Kubectl(t, "describe", "intent", "web"))
	})
}

func (s *suite) shrinks(t *testing.T) {
	s.service.setLoad("web", 200)
	eventually(t, "web shrinks", func(c *assert.CollectT) { assert.LessOrEqual(c, s.cores(c, "web"), 2.5) })
	s.awaitMet(t, "web", metav1.ConditionTrue)
}

// steadyTick waits for a quiet spell, since the planners may still be trimming. There
// would never be one if a pass as such read or wrote anything.
func (s *suite) steadyTick(t *testing.T) {
	const quietPasses = 6
	eventually(t, "passes go by without a request", func(c *assert.CollectT) {
		passes := s.passes(c, "web", time.Time{})
		assert.Empty(c, s.requestsAfter(t, passes[len(passes)-1-quietPasses].Time))
	})
}

func (s *suite) holds(t *testing.T) {
	s.prometheus.Kill()
	eventually(t, "the status says why", func(c *assert.CollectT) {
		assert.Regexp(c, `Unknown .*connection refused`, s.Kubectl(t, "get", "intent", "web"))
	})
	s.service.setLoad("web", 20)
	s.assertHolds(t)
}

// assertHolds watches for longer than the settle time.
func (s *suite) assertHolds(t *testing.T) {
	before := s.deployment(t, t, "web")
	for _, each := range s.awaitPasses(t, "web", 8) {
		assert.Nil(t, each.Current.Objectives["p95"])
		assert.Zero(t, each.Outcome.Performed)
	}
	assert.Greater(t, *before.Spec.Replicas, int32(2), "there was something to give up")
	assert.Equal(t, before.Generation, s.deployment(t, t, "web").Generation)
}

func (s *suite) carriesOn(t *testing.T) {
	require.NoError(t, s.controller.Stop(), "SIGTERM is a clean exit")
	assert.Contains(t, s.Kubectl(t, "get", "configmaps", "-n", s.namespace, "-o", "yaml"), "Deployment default/web", "what was learned is stored")
	s.controller = s.run(s.t, nil)
	s.assertHolds(t)
	s.newPodGetsTheChosenSize(t)

	s.prometheus.Restart(s.t)
	s.awaitPods(t, "web", 2)
	s.service.setLoad("web", 300)
	eventually(t, "web grows again", func(c *assert.CollectT) { assert.GreaterOrEqual(c, s.cores(c, "web"), 2.5) })
	s.awaitMet(t, "web", metav1.ConditionTrue)
}
