//go:build unix

package autoscaler_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

// exclusivePod shares its node with no other workload's pods. Rule says how it asks for that.
func exclusivePod(app, rule string) *corev1.Pod {
	pod := fake.Pod(app, "200m", "200Mi")
	others := []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpExists}}
	if rule == "other-apps" {
		others = append(others, metav1.LabelSelectorRequirement{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{app}})
	}
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchExpressions: others}},
		},
	}}
	return pod
}

// BenchmarkExclusiveNodes is a first scan for workloads that each want a node to themselves. Either
// they wait and get one each, or they run, and scale-down finds that none of the nodes can go.
func BenchmarkExclusiveNodes(b *testing.B) {
	for _, rule := range []string{"other-apps", "any-app"} {
		for _, workloads := range []int{500, 5_000} {
			b.Run(fmt.Sprintf("waiting/%s/workloads=%d", rule, workloads), func(b *testing.B) {
				r := newRig(b)
				for i := range workloads {
					app := "app" + strconv.Itoa(i)
					r.addPod(exclusivePod(app, rule), app, app, "")
				}
				r.firstScans(func() { require.Len(b, r.cloud[0].instances, workloads) })
			})
			b.Run(fmt.Sprintf("running/%s/workloads=%d", rule, workloads), func(b *testing.B) {
				r := newRig(b)
				r.addNodes(workloads)
				for i, instance := range r.cloud[0].instances {
					app := "app" + strconv.Itoa(i)
					r.addPod(exclusivePod(app, rule), app, app, string(instance.ID))
				}
				r.each(func(measure func(func() error)) {
					none := new(time.Duration(0))
					scaler := r.start(autoscaler.Options{ScaleDown: autoscaler.ScaleDownOptions{IgnorePaidHour: true, UnneededTime: none, DelayAfterAdd: none}})
					measure(func() error { return scaler.Scan(r.ctx) })
					require.Positive(b, strings.Count(r.status(), "NoPlaceToMove"))
					require.Zero(b, r.undoDrains())
					require.Len(b, r.cloud[0].instances, workloads)
				})
			})
		}
	}
}
