package controller_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
)

// stuckRelease changes the request in a release whose pods fit no node.
func (w *world) stuckRelease(cpu string) {
	w.editDeployment(func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cpu)
		d.Spec.Template.Spec.NodeSelector = map[string]string{"no": "such"}
	})
}

func TestTemplateOfAStuckReleaseDoesNotReachTheOldPods(t *testing.T) {
	for _, cpu := range []string{"100m", "3", "32"} {
		t.Run(cpu, func(t *testing.T) {
			w := newWorld(t).start()
			w.stuckRelease(cpu)
			w.run(10 * time.Minute)
			require.True(t, w.seen().RollingOut)
			assert.Equal(t, map[intent.MilliCPU]int{500: len(w.ReadyPods("web"))}, w.sizes())
			assert.Nil(t, w.intent("web").Status.CPU, "nobody chose a size")
		})
	}
}

func TestNoReadyPodShrinksDuringARollout(t *testing.T) {
	w := newWorld(t).start()
	w.stuckRelease("50m")
	w.run(interval)
	w.planner = wantsCPU(100) // Growth, to judge by the template.
	w.run(10 * time.Minute)
	assert.Equal(t, map[intent.MilliCPU]int{500: len(w.ReadyPods("web"))}, w.sizes())
}

func TestPartlyFailedResizeIsUndone(t *testing.T) {
	w := newWorld(t)
	refused := w.Pods()[0].Name
	w.Intercept(func(request fake.Request) error {
		if request.Subresource == "resize" && request.Name == refused {
			return errors.New("denied")
		}
		return nil
	})
	w.planner = wantsCPU(800)
	w.start()
	w.planner = wants(func(*intent.Settings) {})
	w.run(settle)
	assert.Equal(t, map[intent.MilliCPU]int{500: 4}, w.sizes())
}

func TestNewIntentStartsFromTheSizeThatPodsHave(t *testing.T) {
	w := resized(newWorld(t))
	w.deleteIntent()
	w.run(settle)
	w.Add(newIntent("web", "web"))
	w.run(2 * settle)
	assert.Equal(t, map[intent.MilliCPU]int{800: 4}, w.sizes())
	assert.EqualValues(t, 800, w.seen().Settings.CPU)
}
