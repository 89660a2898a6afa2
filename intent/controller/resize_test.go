package controller_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// resized returns a world whose pods were given 800m, and whose planner now wants nothing.
func resized(w *world) *world {
	w.planner = wantsCPU(800)
	w.start()
	w.planner = wants(func(*intent.Settings) {})
	w.run(interval)
	require.Equal(w.t, map[intent.MilliCPU]int{800: 4}, w.sizes())
	return w
}

func TestNewPodGetsTheChosenSizeWithoutAPass(t *testing.T) {
	w := resized(newWorld(t))
	assert.Equal(t, "800m", w.intent("web").Status.CPU.Request.String())
	assert.Equal(t, "500m", w.deployment().Spec.Template.Spec.Containers[0].Resources.Requests.Cpu().String())

	passes := len(w.passes)
	w.scale(5)
	w.Step()
	w.step()
	assert.Len(t, w.passes, passes)
	require.Len(t, w.Pods(), 5)
	for _, pod := range w.Pods() {
		assert.Equal(t, "800m", pod.Spec.Containers[0].Resources.Requests.Cpu().String())
	}
}

func TestChosenSizeSurvivesARestart(t *testing.T) {
	w := resized(newWorld(t))
	w.scale(5)
	w.start().run(2 * settle)
	assert.Equal(t, map[intent.MilliCPU]int{800: 5}, w.sizes())
}

func TestStoredSizeCannotPassTheOperatorsBounds(t *testing.T) {
	w := resized(newWorld(t))
	w.options.Limits.MaxCPU = 600
	w.start().run(2 * settle)
	assert.Equal(t, map[intent.MilliCPU]int{600: 4}, w.sizes())
}

func TestSizeIsRecordedBeforeAnyPodGetsIt(t *testing.T) {
	w := newWorld(t)
	w.failing("update", "intents/status", errors.New("etcd is down"))
	w.planner = wantsCPU(800)
	w.start().run(settle)
	assert.Equal(t, map[intent.MilliCPU]int{500: 4}, w.sizes())
	assert.EqualValues(t, 500, w.seen().Settings.CPU)
}

func TestFailedResizeIsNotKept(t *testing.T) {
	w := newWorld(t)
	w.failing("patch", "pods/resize", errors.New("denied"))
	w.planner = wantsCPU(800)
	w.start()
	assert.Nil(t, w.intent("web").Status.CPU)
	assert.Contains(t, w.acting(), "ActionFailed")
}

func TestChosenSizeDoesNotFollowTheIntentToAnotherTarget(t *testing.T) {
	w := resized(newWorld(t))
	w.Add(fake.Deployment("api", 1, "200m", ""))
	w.edit(func(i *v1alpha1.Intent) { i.Spec.TargetRef.Name = "api" })
	w.run(settle)
	assert.EqualValues(t, 200, w.seen().Settings.CPU)
	assert.Nil(t, w.intent("web").Status.CPU)
}

func TestSizeThatMostPodsCannotGetIsGivenUp(t *testing.T) {
	for name, size := range map[string]intent.MilliCPU{"deferred": 1500, "infeasible": 3000} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Add(fake.Node("node-a", "2", "64Gi"))
			w.planner = wantsCPU(size)
			w.start().run(5 * time.Minute)
			assert.EqualValues(t, 500, w.seen().Settings.CPU)
			assert.EqualValues(t, 500, w.last().Current.Subject().Limits.MaxCPU)
			assert.True(t, w.seen().Settled)
			assert.Len(t, w.told("ResizeUndone"), 1)
			for _, pod := range w.Pods() {
				assert.Equal(t, "500m", pod.Spec.Containers[0].Resources.Requests.Cpu().String())
			}
			w.planner = wantsCPU(500)
			w.run(20 * time.Minute)
			assert.EqualValues(t, 4000, w.last().Current.Subject().Limits.MaxCPU)
		})
	}
}

func TestOneStuckPodDoesNotShrinkTheOthers(t *testing.T) {
	w := newWorld(t)
	w.Add(fake.Node("node-a", "3", "64Gi"))
	w.planner = wantsCPU(800)
	w.start().run(5 * time.Minute)
	assert.Equal(t, map[intent.MilliCPU]int{800: 3, 500: 1}, w.sizes())
	assert.NotEmpty(t, w.told("UpkeepFailed"))
}

func TestPodsWithoutRequestsGetReplicasOnly(t *testing.T) {
	w := newWorld(t)
	w.editDeployment(func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Resources.Requests = nil })
	w.Advance(5 * time.Minute)
	w.planner = wants(func(s *intent.Settings) { s.Replicas, s.CPU = 5, 600 })
	w.start().run(10 * time.Minute)
	assert.Equal(t, map[intent.MilliCPU]int{0: 5}, w.sizes())
	assert.False(t, w.seen().Resizable)
	require.ErrorIs(t, w.last().Outcome.Err, controller.ErrRefused)
	assert.Equal(t, []string{`web Warning ReplicasOnly: CPU will not be planned: container "app" has no CPU request`}, w.told("ReplicasOnly"))
}

func TestNodesWithoutInPlaceResizeGetReplicasOnly(t *testing.T) {
	w := newWorld(t)
	pod := w.Pods()[0].DeepCopy()
	pod.Status.ContainerStatuses[0].Resources = nil
	w.Add(pod)
	assert.False(t, w.start().seen().Resizable)
	assert.Contains(t, w.acting(), "node node-a does not resize pods in place")
}
