package fit_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

// exclusivePod draws a pod that, more often than not, shuns pods with other values of a label than its own.
func (d dice) exclusivePod() *corev1.Pod {
	pod := newPod("1m")
	pod.Namespace, pod.Labels = oneOf(d, "red", "red", "blue"), map[string]string{"tier": oneOf(d, "front", "back")}
	if d.percent(85) {
		pod.Labels["app"] = oneOf(d, "a", "b", "c")
	}
	if d.percent(30) {
		return pod
	}
	key := oneOf(d, "app", "app", "tier")
	selector := &metav1.LabelSelector{MatchLabels: oneOf(d, nil, map[string]string{"tier": "front"})}
	selector.MatchExpressions = []metav1.LabelSelectorRequirement{
		{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: append(oneOf(d, nil, []string{"a"}), pod.Labels[key])},
		{Key: "app", Operator: metav1.LabelSelectorOpExists},
	}[:oneOf(d, 1, 2)]
	avoidWeb(pod)
	term := &pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
	term.LabelSelector, term.Namespaces = selector, oneOf(d, []string{pod.Namespace}, []string{"red", "blue"})
	return pod
}

func shuns(t *testing.T, pod, other *corev1.Pod) bool {
	if pod.Spec.Affinity == nil {
		return false
	}
	term := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	require.NoError(t, err)
	return slices.Contains(term.Namespaces, other.Namespace) && selector.Matches(labels.Set(other.Labels))
}

func TestShunningOtherWorkloadsAgreesWithComparingEveryPair(t *testing.T) {
	verdicts := map[bool]int{}
	for seed := range uint64(200) {
		d, shapes, snapshot := newDice(seed), fit.NewShapes(), fit.NewSnapshot(fit.Cluster{})
		var nodes []*fit.Node
		for i := range 4 {
			nodes = append(nodes, snapshot.AddTemplate(fmt.Sprint("node", i), template))
		}
		on := map[*fit.Node][]*corev1.Pod{}
		for range 8 {
			pod := d.exclusivePod()
			for _, node := range nodes {
				want := !slices.ContainsFunc(on[node], func(other *corev1.Pod) bool { return shuns(t, pod, other) || shuns(t, other, pod) })
				require.Equal(t, want, snapshot.Fits(node, shapes.Of(pod)), "seed %d", seed)
				verdicts[want]++
			}
			node := oneOf(d, nodes...)
			snapshot.Place(node, shapes.Of(pod), 1)
			on[node] = append(on[node], pod)
		}
	}
	require.Greater(t, min(verdicts[true], verdicts[false]), 1000)
}
