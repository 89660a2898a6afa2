package census_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
)

var nodes = []string{"a", "b", "c"}

func randomPod(random *rand.Rand, name string) *corev1.Pod {
	app := fmt.Sprint("app", random.IntN(4))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: name, Labels: map[string]string{"app": app},
		OwnerReferences: []metav1.OwnerReference{{UID: types.UID(app), Controller: new(true)}},
	}}
	switch stage := random.IntN(7); stage {
	case 0, 1, 2:
		pod.Spec.NodeName = nodes[stage]
	case 3:
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	case 4:
		pod.Status.NominatedNodeName = "a"
	case 5:
		pod.Status.Phase = corev1.PodSucceeded
	}
	return pod
}

// describe lists every pod once for each way to reach it.
func describe(t *testing.T, c *census.Census) (lines []string) {
	note := func(way string, cohorts []*census.Cohort) {
		for _, cohort := range cohorts {
			require.NotEmpty(t, cohort.Pods)
			for _, pod := range cohort.Pods {
				lines = append(lines, fmt.Sprintf("%s: %s %p %s %d %s", way, pod.Name, pod, cohort.Class.Controller, cohort.Stage, cohort.Node))
			}
		}
	}
	note("waiting", c.Waiting())
	for _, node := range nodes {
		note("on "+node, c.On(node))
	}
	slots := map[int]bool{}
	for i := range 4 {
		app := fmt.Sprint("app", i)
		selector, err := census.NewSelector("default", &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}})
		require.NoError(t, err)
		classes := slices.Collect(c.Select(selector))
		require.Equal(t, c.Controlled(types.UID(app)), classes)
		for _, class := range classes {
			require.False(t, slots[class.Slot] || class.Slot >= c.Slots())
			slots[class.Slot] = true
			note(app, class.Cohorts)
		}
	}
	return lines
}

func TestChangesGiveWhatAFreshCountWould(t *testing.T) {
	random, shapes := rand.New(rand.NewPCG(1, 0)), fit.NewShapes()
	running, pods := census.Of(shapes, nil), map[string]*corev1.Pod{}
	for range 2000 {
		if name := fmt.Sprint("pod", random.IntN(12)); random.IntN(3) == 0 {
			delete(pods, name)
			running.Delete(types.NamespacedName{Namespace: "default", Name: name})
		} else {
			pods[name] = randomPod(random, name)
			running.Put(pods[name])
		}
		var list []*corev1.Pod
		for _, pod := range pods {
			list = append(list, pod)
		}
		fresh := describe(t, census.Of(shapes, list))
		require.ElementsMatch(t, fresh, describe(t, running))
		slices.Reverse(list)
		require.Equal(t, fresh, describe(t, census.Of(shapes, list)), "the order of the list makes no difference")
	}
	assert.LessOrEqual(t, running.Slots(), 4, "slots are used again")
}

func TestSelectors(t *testing.T) {
	c := census.Of(fit.NewShapes(), []*corev1.Pod{
		{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", Labels: map[string]string{"tier": "front"}}},
		{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "bare"}},
		{ObjectMeta: metav1.ObjectMeta{Namespace: "blog", Name: "web", Labels: map[string]string{"tier": "front"}}},
	})
	for want, selector := range map[int]*metav1.LabelSelector{
		0: nil,
		1: {MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: metav1.LabelSelectorOpExists}}},
		2: {},
	} {
		parsed, err := census.NewSelector("shop", selector)
		require.NoError(t, err)
		assert.Len(t, slices.Collect(c.Select(parsed)), want)
	}
}

func TestOwnedByPicksOnlyOneWorkloadsPods(t *testing.T) {
	long := strings.Repeat("w", 253)
	for _, c := range []struct {
		kind, name, controllerKind, controllerName string
		want                                       bool
	}{
		{"", "", "Job", "any", true},
		{"Deployment", "web", "ReplicaSet", "web-5d4f", true},
		{"Deployment", long, "ReplicaSet", long[:248] + "-5d4f", true},
		{"Deployment", "web", "ReplicaSet", "web-canary-5d4f", false},
		{"Deployment", "web-canary", "ReplicaSet", "web-5d4f", false},
		{"Deployment", "web", "ReplicaSet", "web-canary", false},
		{"Deployment", "web", "Job", "web-5d4f", false},
		{"StatefulSet", "web", "StatefulSet", "web", true},
		{"StatefulSet", "web", "Job", "web", false},
		{"ReplicaSet", "web", "ReplicaSet", "web-5d4f", false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: "pod", Labels: map[string]string{"pod-template-hash": "5d4f"},
			OwnerReferences: []metav1.OwnerReference{{Kind: c.controllerKind, Name: c.controllerName, UID: "uid", Controller: new(true)}},
		}}
		all, err := census.NewSelector("default", &metav1.LabelSelector{})
		require.NoError(t, err)
		picked := slices.Collect(census.Of(fit.NewShapes(), []*corev1.Pod{pod}).Select(all.OwnedBy(c.kind, c.name)))
		assert.Equal(t, c.want, len(picked) == 1, "%+v", c)
	}
}
