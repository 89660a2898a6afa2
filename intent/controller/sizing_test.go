package controller_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/kpi"
)

// sizedWorld is a world whose four pods ask for 500m and 1Gi, with limits of 1 and 2Gi. For two
// days each has used 40m and 200Mi. The intent sizes both, and has no objectives.
type sizedWorld struct {
	*world
	// since is when the history begins. A change of the use shows in the samples that have yet to be read.
	since      time.Time
	cores, mib float64
}

func quantities(cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, text := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
		if text != "" {
			list[name] = resource.MustParse(text)
		}
	}
	return list
}

func newSizedWorld(t *testing.T) *sizedWorld {
	w := &sizedWorld{world: newWorld(t), cores: 0.04, mib: 200}
	w.since = w.Clock().Now().Add(-48 * time.Hour)
	w.source.SetHistory(func(_ kpi.Workload, at time.Time) map[string]kpi.UseSample {
		if at.Before(w.since) {
			return nil
		}
		sample := kpi.UseSample{CPU: kpi.Known(w.cores), TotalCPU: kpi.Known(4 * w.cores), Memory: kpi.Known(w.mib * podsize.Mi)}
		return map[string]kpi.UseSample{"app": sample, "proxy": {CPU: kpi.Known(0.001), Memory: kpi.Known(40 * podsize.Mi)}}
	})
	w.release(func(c *corev1.Container) {
		c.Resources = corev1.ResourceRequirements{Requests: quantities("500m", "1Gi"), Limits: quantities("1", "2Gi")}
	})
	w.editSpec(func(s *v1alpha1.IntentSpec) { s.Objectives, s.Sizing = nil, &v1alpha1.Sizing{CPU: true, Memory: true} })
	return w
}

func (w *sizedWorld) editSpec(change func(*v1alpha1.IntentSpec)) {
	w.edit(func(object *v1alpha1.Intent) { change(&object.Spec) })
}

func (w *sizedWorld) withObjectives() *sizedWorld {
	w.editSpec(func(s *v1alpha1.IntentSpec) {
		s.Objectives, s.Limits.MinReplicas = newIntent("web", "web").Spec.Objectives, new(int32(4))
	})
	return w
}

// release changes the template, and lets the rollout end.
func (w *sizedWorld) release(change func(*corev1.Container)) {
	w.editDeployment(func(d *appsv1.Deployment) { change(&d.Spec.Template.Spec.Containers[0]) })
	if w.controller == nil {
		w.Advance(5 * time.Minute)
	} else {
		w.run(5 * time.Minute)
	}
}

// leap lets a long time pass in passes five minutes apart.
func (w *sizedWorld) leap(d time.Duration) {
	for ; d > 0; d -= 5 * time.Minute {
		w.Clock().Step(5 * time.Minute)
		w.Step()
		w.step()
	}
	w.run(time.Minute)
}

func sizeText(r corev1.ResourceRequirements) string {
	return fmt.Sprintf("%v/%v %v/%v", r.Requests.Cpu(), r.Limits.Cpu(), r.Requests.Memory(), r.Limits.Memory())
}

// inForce returns the distinct sizes that the pods really have, as "cpu/limit memory/limit".
func (w *sizedWorld) inForce() (sizes []string) {
	for _, pod := range w.Pods() {
		sizes = append(sizes, sizeText(*pod.Status.ContainerStatuses[0].Resources))
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

func (w *sizedWorld) requireSize(want string, why ...any) {
	w.t.Helper()
	require.Equal(w.t, []string{want}, w.inForce(), why...)
}

func (w *sizedWorld) sizing() *v1alpha1.ContainerSizing {
	return podsize.Find(w.intent("web").Status.Sizing.Containers, "app")
}

func (w *sizedWorld) kill() {
	require.NoError(w.t, w.Crash("default", w.Pods()[0].Name, fake.Crash{Reason: "OOMKilled"}))
	w.run(time.Minute)
}

const (
	originalSize = "500m/1 1Gi/2Gi"
	cutSize      = "46m/1 230Mi/2Gi"
)

func TestTheFirstCutGoesStraightToTheRecommendation(t *testing.T) {
	w := newSizedWorld(t)
	w.planner = wantsReplicas(9)
	w.editSpec(func(s *v1alpha1.IntentSpec) { s.Limits.MaxReplicas = new(int32(2)) })
	template := w.deployment().Spec.Template
	var resizes []string
	w.SetAdmission(func(old, pod *corev1.Pod) error {
		if old != nil && old.Name == pod.Name {
			resizes = append(resizes, sizeText(pod.Spec.Containers[0].Resources))
		}
		return nil
	})
	requests := w.requestsDuring(func() { w.start().run(time.Minute) })

	w.requireSize(cutSize)
	assert.Equal(t, []string{"500m/1 230Mi/2Gi", cutSize}, slices.Compact(resizes), "memory and CPU go separately")
	stored := slices.IndexFunc(requests, func(r fake.Request) bool { return r.Resource == "intents" && r.Subresource == "status" })
	assert.Less(t, stored, slices.IndexFunc(requests, func(r fake.Request) bool { return r.Subresource == "resize" }))
	assert.EqualValues(t, 4, w.replicas(), "with no objectives the replicas are left alone")
	assert.Equal(t, template, w.deployment().Spec.Template)
	assert.Equal(t, []string{"web Normal Resized: app memory 1Gi→230Mi (follows use); app cpu 500m→46m (follows use)"}, w.told("Resized"))
	assert.Equal(t, "True Met: there are no objectives", w.met())

	w.start()
	w.release(func(c *corev1.Container) { c.Image = "app:2" })
	w.requireSize(cutSize, "through a restart and a release")
	assert.Equal(t, "500m", w.last().Current.Subject().Template.Spec.Containers[0].Resources.Requests.Cpu().String())
	w.start()
	assert.Equal(t, originalSize, sizeText(w.last().Current.Subject().Template.Spec.Containers[0].Resources), "with no webhook, new pods count in full")
}

func TestNoSizeChangesUnlessItIsStored(t *testing.T) {
	w := newSizedWorld(t)
	heal := w.failing("update", "intents/status", errors.New("etcd is away"))
	w.start().run(time.Minute)
	w.requireSize(originalSize)
	heal()
	w.run(time.Minute)
	w.requireSize(cutSize)
}

func TestWhatHoldsACutBack(t *testing.T) {
	hpa := func(metrics ...autoscalingv2.MetricSpec) func(*sizedWorld) {
		return func(w *sizedWorld) {
			w.Add(&autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "hpa"}, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
				ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "web"}, Metrics: metrics,
			}})
		}
	}
	ofCPU := func(target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
		return autoscalingv2.MetricSpec{Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU, Target: target}}
	}
	share := ofCPU(autoscalingv2.MetricTarget{AverageUtilization: new(int32(70))})
	for name, c := range map[string]struct {
		arrange    func(*sizedWorld)
		size, says string
	}{
		"short history":   {func(w *sizedWorld) { w.since = w.since.Add(25 * time.Hour) }, originalSize, "a cut needs 24h0m0s of history"},
		"no history":      {func(w *sizedWorld) { w.source.SetHistory(nil) }, originalSize, "there is no history"},
		"an outage":       {func(w *sizedWorld) { w.source.SetOutage(errors.New("refused")) }, originalSize, "cannot read the history: refused"},
		"a small gain":    {func(w *sizedWorld) { w.cores, w.mib = 0.41, 850 }, originalSize, ""},
		"inactive":        {func(w *sizedWorld) { w.editSpec(func(s *v1alpha1.IntentSpec) { s.Active = new(false) }) }, originalSize, "Inactive"},
		"a missed target": {func(w *sizedWorld) { w.withObjectives().source.Set("p95", 300) }, originalSize, "an objective is missed"},
		"an unknown one":  {func(w *sizedWorld) { w.withObjectives().source.Unset("p95") }, originalSize, "an objective is unknown"},
		"a met one":       {func(w *sizedWorld) { w.withObjectives() }, cutSize, ""},
		"a default HPA":   {hpa(), originalSize, "Conflict"},
		"a CPU share":     {hpa(share), originalSize, "Conflict"},
		"a CPU amount":    {hpa(ofCPU(autoscalingv2.MetricTarget{AverageValue: new(resource.MustParse("1"))})), cutSize, "Active"},
		"a CPU share, with only memory sized": {func(w *sizedWorld) {
			hpa(share)(w)
			w.editSpec(func(s *v1alpha1.IntentSpec) { s.Sizing.CPU = false })
		}, "500m/1 230Mi/2Gi", "Active"},
		"the intent's minimums": {func(w *sizedWorld) {
			w.editSpec(func(s *v1alpha1.IntentSpec) {
				s.Limits.MinCPU, s.Limits.MinMemory = new(resource.MustParse("60m")), new(resource.MustParse("300Mi"))
			})
		}, "60m/1 300Mi/2Gi", ""},
		"the floors": {func(w *sizedWorld) { w.cores, w.mib = 0, 1 }, "10m/1 32Mi/2Gi", ""},
		"a LimitRange's ratio": {func(w *sizedWorld) {
			w.Add(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "ratio"}, Spec: corev1.LimitRangeSpec{
				Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, MaxLimitRequestRatio: quantities("10", "4")}},
			}})
		}, "100m/1 512Mi/2Gi", "LimitRange ratio"},
		"a resizePolicy": {func(w *sizedWorld) {
			w.release(func(c *corev1.Container) {
				c.ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceMemory, RestartPolicy: corev1.RestartContainer}}
			})
		}, "46m/1 1Gi/2Gi", "only new pods can get the memory"},
		"Guaranteed pods": {(*sizedWorld).guarantee, "500m/500m 1Gi/1Gi", "see sizing.lowerLimits"},
		"Guaranteed pods, with lowerLimits": {func(w *sizedWorld) {
			w.guarantee()
			w.editSpec(func(s *v1alpha1.IntentSpec) { s.Sizing.LowerLimits = true })
		}, "80m/80m 300Mi/300Mi", ""},
		"lowerLimits": {func(w *sizedWorld) { w.editSpec(func(s *v1alpha1.IntentSpec) { s.Sizing.LowerLimits = true }) }, "46m/1 230Mi/300Mi", ""},
		"BestEffort pods": {func(w *sizedWorld) {
			w.release(func(c *corev1.Container) { c.Resources = corev1.ResourceRequirements{} })
		}, "0/0 0/0", "would change their QoS class"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSizedWorld(t)
			c.arrange(w)
			w.start().run(4 * time.Minute)
			w.requireSize(c.size)
			assert.Contains(t, w.acting()+w.sizing().Memory.Reason+w.intent("web").Status.Sizing.Message, c.says)
			assert.Empty(t, w.told("ResizeUndone"))
		})
	}
}

func (w *sizedWorld) guarantee() {
	w.release(func(c *corev1.Container) { c.Resources.Limits = c.Resources.Requests })
}

func TestAnIntentThatDoesNotActOnlyRecommends(t *testing.T) {
	w := newSizedWorld(t)
	w.editSpec(func(s *v1alpha1.IntentSpec) { s.Active = new(false) })
	w.start().run(20 * time.Minute)
	assert.Equal(t, "230Mi", w.sizing().Recommended.Requests.Memory().String())
	assert.Zero(t, w.sizing().Chosen)
	assert.Len(t, w.told("Recommended"), 1)
	w.kill()
	w.requireSize(originalSize)
	assert.Equal(t, "3Gi", w.sizing().Recommended.Limits.Memory().String())

	dry := newSizedWorld(t)
	dry.options.DryRun = true
	for _, request := range dry.requestsDuring(func() { dry.start().run(time.Minute) }) {
		assert.Contains(t, []string{"get", "list", "watch"}, request.Verb, request)
	}
}

func TestMemoryRisesAtOnceAndFallsSlowly(t *testing.T) {
	w := newSizedWorld(t)
	w.editSpec(func(s *v1alpha1.IntentSpec) { s.Limits.MaxMemory = new(resource.MustParse("4Gi")) })
	w.start().run(time.Minute)
	w.mib = 400
	w.run(6 * time.Minute)
	w.requireSize("46m/1 460Mi/2Gi")

	w.kill()
	w.requireSize("46m/1 2356Mi/3Gi")
	w.start().run(time.Minute)
	w.requireSize("46m/1 2356Mi/3Gi", "a new leader does not answer the same kill again")
	w.kill()
	w.kill()
	w.requireSize("46m/1 4Gi/4Gi")
	assert.Contains(t, w.sizing().Memory.Reason, "maxMemory allows no higher limit")

	w.Clock().Step(6 * 24 * time.Hour)
	w.leap(23 * time.Hour)
	w.requireSize("46m/1 4Gi/4Gi", "for a week")
	w.leap(24 * time.Hour)
	w.requireSize("46m/1 3276Mi/4Gi", "then by a fifth a day, and the limit not at all")
}

func TestAKillRaisesTheLimitWhereTheRequestCannotFollow(t *testing.T) {
	for name, arrange := range map[string]func(*sizedWorld){
		"a full node": func(w *sizedWorld) { w.Add(fake.Deployment("other", 1, "1m", "62Gi")) },
		"a quota": func(w *sizedWorld) {
			w.Add(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "memory"}, Spec: corev1.ResourceQuotaSpec{
				Hard: corev1.ResourceList{corev1.ResourceRequestsMemory: resource.MustParse("1Gi")},
			}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSizedWorld(t)
			w.start().run(time.Minute)
			arrange(w)
			w.run(time.Minute)
			require.NoError(t, w.Crash("default", w.ReadyPods("web")[0].Name, fake.Crash{Reason: "OOMKilled"}))
			w.run(2 * time.Minute)
			require.Len(t, w.ReadyPods("web"), 4)
			for _, pod := range w.ReadyPods("web") {
				assert.Equal(t, "46m/1 230Mi/3Gi", sizeText(*pod.Status.ContainerStatuses[0].Resources))
			}
		})
	}
}

func TestEveryKindOfRefusalBoundsTheSize(t *testing.T) {
	tooSmall := func(old, pod *corev1.Pod) bool {
		return old != nil && pod.Spec.Containers[0].Resources.Requests.Memory().Value() < 600*podsize.Mi
	}
	for name, admit := range map[string]func(old, pod *corev1.Pod) error{
		"refused": func(old, pod *corev1.Pod) error {
			if tooSmall(old, pod) {
				return errors.New("at least 600Mi")
			}
			return nil
		},
		"overruled": func(old, pod *corev1.Pod) error { //nolint:unparam // It has the type of an admission hook.
			if tooSmall(old, pod) {
				pod.Spec.Containers[0].Resources = old.Spec.Containers[0].Resources
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSizedWorld(t)
			w.SetAdmission(admit)
			w.start().run(time.Minute)
			w.requireSize("46m/1 1Gi/2Gi", "CPU is not held back")
			assert.Equal(t, "1Gi", w.sizing().Chosen.Requests.Memory().String(), "no new pod gets the size")
			assert.Len(t, w.told("ResizeUndone"), 1)
			for _, request := range w.requestsDuring(func() { w.run(10 * time.Minute) }) {
				assert.NotEqual(t, "resize", request.Subresource)
			}
			w.run(5 * time.Minute)
			w.requireSize("46m/1 627Mi/2Gi", "half way")
		})
	}
	t.Run("infeasible", func(t *testing.T) {
		w := newSizedWorld(t)
		w.options.MaxMemory, w.mib = 1<<40, 60<<10
		w.release(func(c *corev1.Container) { c.Resources.Limits = quantities("1", "") })
		w.start().run(2 * time.Minute)
		w.requireSize("46m/1 1Gi/0")
		assert.Contains(t, w.sizing().Memory.Reason, "infeasible")
		assert.Equal(t, "1Gi", w.Pods()[0].Spec.Containers[0].Resources.Requests.Memory().String())
	})
	t.Run("a lasting error", func(t *testing.T) {
		w := newSizedWorld(t)
		w.start()
		for _, pod := range w.Pods() {
			pod = pod.DeepCopy()
			pod.Status.ObservedGeneration = pod.Generation
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
				Type: corev1.PodResizeInProgress, Status: corev1.ConditionTrue, Reason: corev1.PodReasonError, LastTransitionTime: metav1.NewTime(w.Clock().Now()),
			})
			w.Add(pod)
		}
		w.run(4 * time.Minute)
		assert.Empty(t, w.told("ResizeUndone"))
		w.run(2 * time.Minute)
		assert.Contains(t, w.sizing().Memory.Reason, "the kubelet cannot apply it")
	})
}

func TestAReleaseThatAsksForMoreGetsIt(t *testing.T) {
	w := newSizedWorld(t)
	w.start().run(time.Minute)
	w.release(func(c *corev1.Container) { c.Resources.Requests = quantities("500m", "1500Mi") })
	w.requireSize("46m/1 1500Mi/2Gi")
	w.leap(23 * time.Hour)
	w.requireSize("46m/1 1500Mi/2Gi", "until it has a history of its own")
	w.leap(time.Hour)
	w.requireSize(cutSize)
}

func TestSidecarsAreSizedToo(t *testing.T) {
	for name, place := range map[string]func(*corev1.PodSpec, corev1.Container){
		"ordinary": func(pod *corev1.PodSpec, c corev1.Container) { pod.Containers = append(pod.Containers, c) },
		"native": func(pod *corev1.PodSpec, c corev1.Container) {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			pod.InitContainers = append(pod.InitContainers, c)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSizedWorld(t)
			w.SetAdmission(func(old, pod *corev1.Pod) error {
				if old == nil {
					place(&pod.Spec, corev1.Container{Name: "proxy", Resources: corev1.ResourceRequirements{Requests: quantities("100m", "128Mi")}})
				}
				return nil
			})
			w.release(func(c *corev1.Container) { c.Image = "app:2" })
			w.start().run(2 * time.Minute)
			var sizes []string
			for container := range podsize.Containers(&w.Pods()[0].Spec) {
				sizes = append(sizes, sizeText(container.Resources))
			}
			assert.ElementsMatch(t, []string{cutSize, "10m/0 46Mi/0"}, sizes)
		})
	}
}

func TestTheObjectiveWinsOverSizing(t *testing.T) {
	t.Run("a miss undoes the cut before it", func(t *testing.T) {
		w := newSizedWorld(t).withObjectives()
		w.start().run(2 * time.Minute)
		w.requireSize(cutSize)
		w.source.Set("p95", 300)
		w.run(3 * time.Minute)
		w.source.Set("p95", 100)
		w.leap(23 * time.Hour)
		w.requireSize("500m/1 230Mi/2Gi")
	})
	t.Run("a plan may enlarge the pods only for a miss", func(t *testing.T) {
		w := newSizedWorld(t).withObjectives()
		w.start().run(20 * time.Minute)
		w.planner = wantsCPU(200)
		w.run(time.Minute)
		w.requireSize(cutSize)
		w.source.Set("p95", 300)
		w.run(time.Minute)
		w.planner = wantsCPU(20)
		w.run(time.Minute)
		w.source.Set("p95", 100)
		w.leap(2 * time.Hour)
		w.requireSize("200m/1 230Mi/2Gi", "and the limit stays")
	})
	t.Run("pods grow back with the load, as far as the template", func(t *testing.T) {
		w := newSizedWorld(t).withObjectives()
		w.source.Set(kpi.CPUUseName, 0.16)
		w.start().run(2 * time.Minute)
		w.requireSize(cutSize)
		w.source.Set(kpi.CPUUseName, 3)
		w.run(4 * time.Minute)
		w.requireSize("500m/1 230Mi/2Gi")
	})
	t.Run("a CPU limit falls only while there is time to spare", func(t *testing.T) {
		w := newSizedWorld(t).withObjectives()
		w.guarantee()
		w.editSpec(func(s *v1alpha1.IntentSpec) { s.Sizing.LowerLimits = true })
		w.start()
		w.leap(2 * time.Hour)
		w.requireSize("500m/500m 300Mi/300Mi")
		w.source.Set("p95", 50)
		w.leap(90 * time.Minute)
		w.requireSize("250m/250m 300Mi/300Mi")
	})
	t.Run("without sizing the pods go back", func(t *testing.T) {
		w := newSizedWorld(t).withObjectives()
		w.start().run(2 * time.Minute)
		w.editSpec(func(s *v1alpha1.IntentSpec) { s.Sizing = nil })
		w.run(time.Minute)
		w.requireSize("500m/1 230Mi/2Gi")
		assert.Nil(t, w.intent("web").Status.Sizing)
	})
}

func TestHistoryIsNotReadAtEveryPass(t *testing.T) {
	w := newSizedWorld(t)
	w.options.KPI.SkipCPUUse = true
	w.start()
	assert.Equal(t, 8, w.source.Queries(), "a page for each day")
	w.run(time.Hour)
	assert.Equal(t, 8+12, w.source.Queries())
}

func TestSizingThatCannotWorkIsInvalid(t *testing.T) {
	for want, spoil := range map[string]func(*v1alpha1.IntentSpec){
		"each would undo the other": func(s *v1alpha1.IntentSpec) {
			s.Objectives = []v1alpha1.Objective{{Name: "cpu", Value: 70, MeasuredBy: "builtin:cpu"}}
		},
		"spec.sizing sizes nothing": func(s *v1alpha1.IntentSpec) { s.Sizing = &v1alpha1.Sizing{LowerLimits: true} },
		"spec.sizing.minHistory":    func(s *v1alpha1.IntentSpec) { s.Sizing.MinHistory = "a day" },
		"is its unit missing?":      func(s *v1alpha1.IntentSpec) { s.Limits.MaxMemory = new(resource.MustParse("512")) },
		"is above maxMemory": func(s *v1alpha1.IntentSpec) {
			s.Limits.MinMemory, s.Limits.MaxMemory = new(resource.MustParse("2Gi")), new(resource.MustParse("1Gi"))
		},
	} {
		w := newSizedWorld(t)
		w.editSpec(spoil)
		w.start()
		assert.Contains(t, w.acting(), want)
		w.requireSize(originalSize)
	}
}
