package astar_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

// holdCPU gives the pods of "web" an intent of 50% CPU, at which each of them takes half a core.
func (s *shop) holdCPU(target v1alpha1.TargetRef) {
	wish := fake.Intent("web", nil)
	wish.Spec.TargetRef, wish.Spec.Objectives = target, []v1alpha1.Objective{{Name: "cpu", Value: 50, MeasuredBy: "builtin:cpu"}}
	s.Cluster.Add(wish)
	s.Cluster.SetCPUUse(func(*corev1.Pod, string) float64 { return s.coresEach() })
}

func (s *shop) coresEach() float64 {
	return s.loads["web"] / float64(max(len(s.Cluster.ReadyPods("web")), 1))
}

func TestNodesComeAheadOfARiseInCPUUse(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	s.Cluster.Add(fake.Deployment("web", 2, "1", "512Mi"))
	s.holdCPU(v1alpha1.TargetRef{Name: "web"})
	// Each hour the use climbs from 1 to 9 cores in 40 minutes. Nodes that were ordered only on need would be late.
	missed := func() (minutes int) {
		for minute := range 60 {
			s.loads["web"] = 1 + 8*float64(min(minute, 40, 2*(60-minute)))/40
			if s.run(time.Minute); s.coresEach() > 0.55 {
				minutes++
			}
		}
		return minutes
	}
	require.Positive(t, missed(), "with no history")
	missed()
	assert.Zero(t, missed())
}

// The autoscaler must know a custom kind's pods, or it would buy for them twice and never move them.
func TestACustomKindGetsTheNodesThatADeploymentDoes(t *testing.T) {
	type size struct{ pods, pools int }
	follow := func(owned runtime.Object) (sizes []size) {
		s := newShop(t, autoscaler.Options{})
		if owned == nil {
			s.Cluster.Add(fake.Deployment("web", 2, "1", "512Mi"))
			s.holdCPU(v1alpha1.TargetRef{Name: "web"})
		} else {
			s.Cluster.AddCustom(fake.CustomWorkload{APIVersion: "example.com/v1", Kind: "WebApp", Name: "shop", Replicas: 2}, owned)
			s.holdCPU(v1alpha1.TargetRef{APIVersion: "example.com/v1", Kind: "WebApp", Name: "shop"})
		}
		for _, stage := range []struct {
			cores float64
			lasts time.Duration
		}{{3.8, 25 * time.Minute}, {0.8, 2 * time.Hour}} {
			s.loads["web"] = stage.cores
			s.run(stage.lasts)
			sizes = append(sizes, size{len(s.Cluster.ReadyPods("web")), len(s.Cloud.Pools())})
		}
		return sizes
	}
	want := follow(nil)
	require.Greater(t, want[0].pools, 1)
	require.Equal(t, 1, want[1].pools)
	like := fake.Deployment("web", 2, "1", "512Mi")
	assert.Equal(t, want, follow(like))
	assert.Equal(t, want, follow(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: like.Namespace, Name: "shop-5d4f"},
		Spec:       appsv1.ReplicaSetSpec{Replicas: like.Spec.Replicas, Selector: like.Spec.Selector, Template: like.Spec.Template},
	}))
}
