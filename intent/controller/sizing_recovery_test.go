package controller_test

import (
	"context"
	"fmt"
	"strings"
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
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// These tests are of how a workload gets out of a size that does not suit it.

func (w *sizedWorld) withWebhook() *sizedWorld {
	w.options.Webhook.Check = func() error { return nil }
	w.start()
	w.SetAdmission(w.controller.AdmitPod)
	return w
}

func (w *sizedWorld) restartForMemory() {
	w.release(func(c *corev1.Container) {
		c.ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceMemory, RestartPolicy: corev1.RestartContainer}}
	})
}

func (w *sizedWorld) limitRange(item corev1.LimitRangeItem) {
	item.Type = corev1.LimitTypeContainer
	w.Add(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "sizes"}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}})
}

func TestNoPodWaitsForeverAtARaisedSize(t *testing.T) {
	for name, arrange := range map[string]func(*sizedWorld){
		"Burstable": func(*sizedWorld) {},
		"a single Guaranteed pod": func(w *sizedWorld) {
			w.scale(1)
			w.guarantee()
		},
		"a resizePolicy": (*sizedWorld).restartForMemory,
		"a resizePolicy and a ratio": func(w *sizedWorld) {
			w.restartForMemory()
			w.limitRange(corev1.LimitRangeItem{MaxLimitRequestRatio: quantities("", "2")})
		},
		"no limit": func(w *sizedWorld) {
			w.release(func(c *corev1.Container) { c.Resources.Limits = quantities("1", "") })
			w.mib = 3000
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSizedWorld(t)
			w.mib = 890
			arrange(w)
			// The node has room for the pods at the template's size, and no more.
			replicas := int(w.replicas())
			w.Add(fake.Pod("other", "1m", fmt.Sprint(64-replicas, "Gi")))
			w.Advance(time.Minute)
			w.withWebhook().run(time.Minute)
			require.NoError(t, w.Crash("default", w.ReadyPods("web")[0].Name, fake.Crash{Reason: "OOMKilled"}))
			w.run(time.Minute)
			require.NoError(t, w.Client().CoreV1().Pods("default").Delete(w.ctx, w.ReadyPods("web")[replicas-1].Name, metav1.DeleteOptions{}))
			w.run(9 * time.Minute)
			require.Len(t, w.ReadyPods("web"), replicas-1, "a node may yet be bought")
			w.run(3 * time.Minute)
			assert.Len(t, w.ReadyPods("web"), replicas)
			assert.Equal(t, "1Gi", w.sizing().Chosen.Requests.Memory().String(), "the next pod need not wait")
			assert.Contains(t, strings.Join(w.told("ResizeUndone"), "\n"), "has found no node")
		})
	}
}

func TestARaisedSizeStaysWhileOtherPodsHaveIt(t *testing.T) {
	w := newSizedWorld(t)
	w.mib = 1600
	w.Add(fake.Deployment("other", 1, "1m", "57000Mi"))
	w.withWebhook().run(time.Minute)
	w.scale(5)
	w.run(12 * time.Minute)
	assert.Len(t, w.ReadyPods("web"), 5)
	assert.Equal(t, "1840Mi", w.sizing().Chosen.Requests.Memory().String())
	assert.Empty(t, w.told("ResizeUndone"))
}

func TestAKillWhoseLimitWasRefusedIsAnsweredLater(t *testing.T) {
	for name, ratio := range map[string]string{"no LimitRange": "", "a ratio that the limit alone would break": "4"} {
		t.Run(name, func(t *testing.T) {
			w := newSizedWorld(t)
			w.limitRange(corev1.LimitRangeItem{MaxLimitRequestRatio: quantities("", ratio)})
			w.Add(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "memory"}, Spec: corev1.ResourceQuotaSpec{
				Hard: corev1.ResourceList{corev1.ResourceLimitsMemory: quantities("", "8Gi")[corev1.ResourceMemory]},
			}})
			w.start().run(time.Minute)
			w.kill()
			w.run(5 * time.Minute)
			assert.Contains(t, w.sizing().Memory.Reason, "exceeded quota")
			assert.NotContains(t, strings.Join(w.told("ResizeUndone"), "\n"), "Ratio", "no size is stored that a LimitRange refuses")
			require.NoError(t, w.Client().CoreV1().ResourceQuotas("default").Delete(w.ctx, "memory", metav1.DeleteOptions{}))
			w.run(15 * time.Minute)
			assert.Equal(t, "2560Mi", w.Pods()[0].Status.ContainerStatuses[0].Resources.Limits.Memory().String(), "half the change")
		})
	}
}

func TestTheReasonNamesTheRuleThatStopsACut(t *testing.T) {
	w := newSizedWorld(t)
	w.limitRange(corev1.LimitRangeItem{Min: quantities("", "256Mi"), MaxLimitRequestRatio: quantities("", "4")})
	w.start().run(time.Minute)
	w.requireSize("46m/1 512Mi/2Gi")
	assert.Contains(t, w.sizing().Memory.Reason, "maxLimitRequestRatio")
}

func TestOneKillUndoesALoweredLimit(t *testing.T) {
	w := newSizedWorld(t)
	w.editSpec(func(s *v1alpha1.IntentSpec) { s.Sizing.LowerLimits = true })
	w.start().run(time.Minute)
	w.requireSize("46m/1 230Mi/300Mi")
	w.kill()
	w.requireSize("46m/1 345Mi/2Gi")
}

func TestANewImageRunsUnderTheTemplatesLimitUntilItsUseIsKnown(t *testing.T) {
	for name, start := range map[string]func(*sizedWorld){"in place": func(w *sizedWorld) { w.start() }, "with the webhook": func(w *sizedWorld) { w.withWebhook() }} {
		t.Run(name, func(t *testing.T) {
			w := newSizedWorld(t)
			w.editSpec(func(s *v1alpha1.IntentSpec) { s.Sizing.LowerLimits = true })
			start(w)
			w.run(time.Minute)
			w.release(func(c *corev1.Container) { c.Env = []corev1.EnvVar{{Name: "LOG", Value: "debug"}} })
			w.requireSize("46m/1 230Mi/300Mi", "the same image")

			w.release(func(c *corev1.Container) { c.Image = "app:2" })
			w.requireSize(cutSize, "the request stays, so no node is needed")
			w.mib = 400
			w.leap(23 * time.Hour)
			w.requireSize("46m/1 460Mi/2Gi")
			w.leap(2 * time.Hour)
			w.requireSize("46m/1 460Mi/600Mi")
		})
	}
}

func TestAMissAtZeroSaysNothingOfTheSize(t *testing.T) {
	w := newSizedWorld(t).withObjectives()
	w.Add(profile("queue", kpi.Backlog))
	w.editSpec(func(s *v1alpha1.IntentSpec) {
		s.Objectives[0] = v1alpha1.Objective{Name: "backlog", Value: 100, MeasuredBy: "queue"}
	})
	w.source.Set("queue", 0)
	w.start().run(5 * time.Minute)
	w.requireSize(cutSize)
	w.schedule("night", 0, time.Hour, unset, 0)
	w.run(time.Minute)
	require.Zero(t, w.replicas())
	w.source.Set("queue", 5000)
	w.leap(time.Hour)
	w.source.Set("queue", 0)
	w.run(5 * time.Minute)
	w.requireSize(cutSize)
}

func TestNoPlannerIsAskedAboutAnIntentThatOnlySizes(t *testing.T) {
	for _, replicas := range []int32{4, 0} {
		w := newSizedWorld(t)
		w.planner = planner.Func(func(context.Context, intent.State, intent.State) (planner.Plan, error) {
			assert.Fail(t, "the planner was asked", "at %d replicas", replicas)
			return planner.Plan{}, nil
		})
		w.scale(replicas)
		w.start().run(time.Minute)
		assert.Equal(t, replicas, w.replicas())
	}
}

func TestARaisedLimitLastsUntilAReleaseSetsAnother(t *testing.T) {
	w := newSizedWorld(t)
	w.withWebhook().run(time.Minute)
	w.kill()
	w.release(func(c *corev1.Container) { c.Resources.Requests = quantities("500m", "1500Mi") })
	w.requireSize("46m/1 1500Mi/3Gi")
	w.release(func(c *corev1.Container) { c.Resources.Limits = quantities("1", "2500Mi") })
	w.requireSize("46m/1 1500Mi/2500Mi")
}

func TestAContainerThatIsDownIsResizedWhateverItsPolicy(t *testing.T) {
	w := newSizedWorld(t)
	w.restartForMemory()
	w.start().run(time.Minute)
	require.NoError(t, w.Crash("default", w.Pods()[0].Name, fake.Crash{Reason: "OOMKilled", For: time.Minute}))
	w.run(3 * time.Minute)
	assert.Equal(t, []string{"46m/1 1Gi/2Gi", "46m/1 2356Mi/3Gi"}, w.inForce())
}

func TestALastingMissGivesTheTemplatesCPUBack(t *testing.T) {
	w := newSizedWorld(t).withObjectives()
	w.start()
	w.leap(2 * time.Hour)
	w.source.Set("p95", 300)
	w.run(14 * time.Minute)
	w.requireSize(cutSize)
	w.run(2 * time.Minute)
	w.requireSize("500m/1 230Mi/2Gi")
	w.source.Set("p95", 100)
	w.leap(3 * time.Hour)
	w.requireSize("500m/1 230Mi/2Gi", "for a day")
}

func TestAConflictWithAnHPASaysHowToEndIt(t *testing.T) {
	w := newSizedWorld(t)
	w.Add(&autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "hpa"}, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "web"},
	}})
	assert.Contains(t, w.start().acting(), "size only the other resource")
}

func TestRefusalsOfARequestAndALimitDoNotUndoEachOther(t *testing.T) {
	for name, arrange := range map[string]func(*sizedWorld){
		"a quota on both": func(w *sizedWorld) {
			w.Add(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "memory"}, Spec: corev1.ResourceQuotaSpec{
				Hard: corev1.ResourceList{corev1.ResourceRequestsMemory: resource.MustParse("1Gi"), corev1.ResourceLimitsMemory: resource.MustParse("2Gi")},
			}})
		},
		"a small node and a resizePolicy": func(w *sizedWorld) {
			w.restartForMemory()
			w.Add(fake.Node("node-a", "16", "2200Mi"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSizedWorld(t)
			w.mib = 890
			w.scale(1)
			w.Advance(time.Minute)
			arrange(w)
			w.start().run(time.Minute)
			require.NoError(t, w.Crash("default", w.Pods()[0].Name, fake.Crash{Reason: "OOMKilled", For: interval + time.Second}))
			w.run(3 * time.Minute)
			for _, request := range w.requestsDuring(func() { w.run(10 * time.Minute) }) {
				require.NotEqual(t, "resize", request.Subresource)
			}
			assert.Equal(t, "46m/1 1Gi/2Gi", sizeText(w.Pods()[0].Spec.Containers[0].Resources))
			assert.Less(t, len(w.told("Resized")), 4)
		})
	}
}

func TestASidecarThatAsksForMoreGetsIt(t *testing.T) {
	for name, webhook := range map[string]bool{"with the webhook": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			w, memory := newSizedWorld(t), "128Mi"
			w.SetAdmission(func(old, pod *corev1.Pod) error {
				if old == nil {
					pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy", Resources: corev1.ResourceRequirements{Requests: quantities("100m", memory)}})
				}
				if webhook && w.controller != nil {
					return w.controller.AdmitPod(old, pod)
				}
				return nil
			})
			w.release(func(c *corev1.Container) { c.Image = "app:2" })
			w.start().run(2 * time.Minute)
			w.release(func(c *corev1.Container) { c.Image = "app:3" })
			assert.Equal(t, "10m/0 46Mi/0", sizeText(w.Pods()[0].Spec.Containers[1].Resources))
			memory = "600Mi"
			w.release(func(c *corev1.Container) { c.Image = "app:4" })
			w.run(10 * time.Minute)
			for _, pod := range w.Pods() {
				assert.Equal(t, "10m/0 600Mi/0", sizeText(pod.Spec.Containers[1].Resources))
			}
		})
	}
}

func TestTheStatusNamesAnInitContainerThatSpoilsACut(t *testing.T) {
	for memory, says := range map[string]bool{"1Gi": true, "64Mi": false} {
		w := newSizedWorld(t)
		w.editDeployment(func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: "migrate", Resources: corev1.ResourceRequirements{Requests: quantities("10m", memory)}}}
		})
		w.Advance(5 * time.Minute)
		w.start().run(time.Minute)
		assert.Equal(t, says, strings.Contains(w.intent("web").Status.Sizing.Message, "init container migrate asks for more memory"), memory)
	}
}

func TestPodsWithDifferentLimitsDoNotTakeTurnsToUndoASize(t *testing.T) {
	w := newSizedWorld(t)
	w.scale(2)
	w.limitRange(corev1.LimitRangeItem{MaxLimitRequestRatio: quantities("", "4")})
	// Only one of the pods can have the higher limit.
	w.Add(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "memory"}, Spec: corev1.ResourceQuotaSpec{
		Hard: corev1.ResourceList{corev1.ResourceLimitsMemory: resource.MustParse("5Gi")},
	}})
	w.Advance(time.Minute)
	w.start().run(time.Minute)
	w.kill()
	w.run(3 * time.Minute)
	for _, request := range w.requestsDuring(func() { w.run(10 * time.Minute) }) {
		require.NotEqual(t, "resize", request.Subresource)
	}
}

func TestARolloutUnderAQuotaEndsWithoutTheWebhook(t *testing.T) {
	w := newSizedWorld(t)
	w.start().run(time.Minute)
	// There is room for one pod of the template's size beside the sized ones.
	w.Add(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "memory"}, Spec: corev1.ResourceQuotaSpec{
		Hard: corev1.ResourceList{corev1.ResourceRequestsMemory: resource.MustParse("2Gi")},
	}})
	w.release(func(c *corev1.Container) { c.Image = "app:2" })
	w.run(5 * time.Minute)
	require.Len(t, w.ReadyPods("web"), 4)
	for _, pod := range w.Pods() {
		assert.Equal(t, "app:2", pod.Spec.Containers[0].Image)
	}
	w.requireSize(cutSize)
}
