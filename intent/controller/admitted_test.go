package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
)

// withAdmittedPods returns worlds in which web's template asks for something else than the 700m that its pods get.
func withAdmittedPods(t *testing.T, test func(*testing.T, *world)) {
	setRequest := func(old, pod *corev1.Pod) error {
		if old == nil {
			pod.Spec.Containers[0].Resources = fake.Pod("", "700m", "1Gi").Spec.Containers[0].Resources
		}
		return nil
	}
	for name, arrange := range map[string]func(*world){
		"a LimitRange's default": func(w *world) {
			w.addLimitRange("{type: Container, defaultRequest: {cpu: 700m, memory: 1Gi}}")
			w.release("{}")
		},
		"a webhook that adds":      func(w *world) { w.SetAdmission(setRequest); w.release("{}") },
		"a webhook that overrides": func(w *world) { w.SetAdmission(setRequest); w.release("{requests: {cpu: 2}}") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			arrange(w)
			w.Advance(5 * time.Minute)
			test(t, w)
		})
	}
}

func (w *world) plannedRequests() *corev1.ResourceList {
	return &w.last().Current.Subject().Template.Spec.Containers[0].Resources.Requests
}

func TestPlansAreMadeOnPodsAsAdmitted(t *testing.T) {
	withAdmittedPods(t, func(t *testing.T, w *world) {
		own := w.deployment().Spec.Template
		w.start()
		assert.EqualValues(t, 700, w.seen().Settings.CPU)
		assert.True(t, w.seen().Resizable)
		assert.Equal(t, "700m", w.plannedRequests().Cpu().String())
		assert.Equal(t, "1Gi", w.plannedRequests().Memory().String())
		assert.Nil(t, w.intent("web").Status.CPU, "nobody chose a size")
		assert.Zero(t, w.resizePatches())
		cached, err := w.Informers().Apps().V1().Deployments().Lister().Deployments("default").Get("web")
		require.NoError(t, err)
		assert.Equal(t, own, cached.Spec.Template)
	})
}

func TestOwnResizeIsNotTakenForAdmission(t *testing.T) {
	withAdmittedPods(t, func(t *testing.T, w *world) {
		resized(w)
		for _, event := range []func(){
			func() {},
			func() { w.start() },
			func() { w.scale(5) },
			func() {
				w.editDeployment(func(d *appsv1.Deployment) {
					d.Spec.Strategy.Type, d.Spec.Template.Spec.Containers[0].Image = appsv1.RecreateDeploymentStrategyType, "next"
				})
				w.step()
			},
		} {
			from := len(w.passes)
			event()
			w.run(2 * settle)
			for _, pass := range w.passes[from:] {
				assert.EqualValues(t, 800, pass.Current.Settings().CPU)
				assert.Equal(t, "700m", pass.Current.Subject().Template.Spec.Containers[0].Resources.Requests.Cpu().String())
			}
		}
		assert.Equal(t, map[intent.MilliCPU]int{800: 5}, w.sizes())
	})
}

func TestInjectedContainerIsPartOfTheTemplate(t *testing.T) {
	w := newWorld(t)
	w.SetAdmission(func(old, pod *corev1.Pod) error {
		if proxy := fake.Pod("", "2", "").Spec.Containers[0]; old == nil {
			proxy.Name = "proxy"
			pod.Spec.Containers = append([]corev1.Container{proxy}, pod.Spec.Containers...)
		}
		return nil
	})
	w.start().scale(5)
	w.run(settle)
	subject := w.last().Current.Subject()
	require.Len(t, subject.Template.Spec.Containers, 2)
	assert.Equal(t, "app", subject.Container)
	assert.EqualValues(t, 500, w.seen().Settings.CPU)
}

func TestPodsOfAnOlderTemplateAreNotTakenForAdmission(t *testing.T) {
	w := newWorld(t)
	w.stuckRelease("900m")
	assert.EqualValues(t, 900, w.start().seen().Settings.CPU, "the release has no pod yet")
	w.run(settle)
	assert.EqualValues(t, 900, w.seen().Settings.CPU)
}

func TestDefaultThatOnlyLaterPodsGetIsReservedButNotResized(t *testing.T) {
	w := newWorld(t)
	w.release("{}")
	w.Advance(5 * time.Minute)
	w.addLimitRange("{type: Container, default: {cpu: 1}}")
	w.start()
	assert.Equal(t, "1", w.plannedRequests().Cpu().String())
	assert.False(t, w.seen().Resizable)
}
