package pack_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/internal/testtools/podmix"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack/packtest"
)

func size(milliCPU, mib int64, count int) podmix.Size {
	return podmix.Size{MilliCPU: milliCPU, MiB: mib, Count: count}
}

func mixOf(result pack.Result) map[string]int {
	options, mix := packtest.Options(), map[string]int{}
	for _, node := range result.Nodes {
		mix[options[node.Option].Group]++
	}
	return mix
}

func TestCheapestMix(t *testing.T) {
	for name, test := range map[string]struct {
		sizes []podmix.Size
		want  map[string]int
	}{
		"nothing":                    {nil, map[string]int{}},
		"one small pod":              {[]podmix.Size{size(100, 100, 1)}, map[string]int{"g6-standard-2": 1}},
		"a tie goes to more room":    {[]podmix.Size{size(1000, 512, 2)}, map[string]int{"g6-standard-4": 1}},
		"the rest gets a small node": {[]podmix.Size{size(1000, 512, 7)}, map[string]int{"g6-standard-4": 2, "g6-standard-2": 1}},
		"many equal pods":            {[]podmix.Size{size(1000, 512, 3001)}, map[string]int{"g6-standard-4": 1000, "g6-standard-2": 1}},
		"CPU and memory part ways":   {[]podmix.Size{size(500, 20000, 1), size(3000, 1000, 1)}, map[string]int{"g7-highmem-1": 1, "g6-standard-4": 1}},
		"the pod count binds":        {[]podmix.Size{size(1, 1, 219)}, map[string]int{"g6-standard-2": 3}},
	} {
		t.Run(name, func(t *testing.T) {
			result := packtest.Cheapest(test.sizes, packtest.Options(), pack.Unlimited)
			assert.Equal(t, test.want, mixOf(result))
			assert.Empty(t, result.Left)
		})
	}
}

func TestAPodThatNothingCanHostBuysNothingAndIsToldWhy(t *testing.T) {
	result := packtest.Cheapest([]podmix.Size{size(3900, 100, 2)}, packtest.Options()[:2], pack.Unlimited)
	assert.Empty(t, result.Nodes)
	require.Len(t, result.Left, 1)
	assert.True(t, result.Left[0].Unhostable)
	assert.Contains(t, result.Left[0].Reason, "g6-standard-4: insufficient cpu: the pod needs 3900m and 3650m is free beside the 350m")

	result = packtest.Cheapest([]podmix.Size{size(1, 1, 1)}, nil, pack.Unlimited)
	assert.Equal(t, "there is no node group", result.Left[0].Reason)
}

func TestLimits(t *testing.T) {
	t.Run("a full group gives way to the next", func(t *testing.T) {
		options := packtest.Options()
		options[0].Max, options[1].Max = 0, 1
		result := packtest.Cheapest([]podmix.Size{size(1000, 512, 6)}, options, pack.Unlimited)
		assert.Equal(t, map[string]int{"g6-standard-4": 1, "g6-dedicated-4": 1}, mixOf(result))
	})
	t.Run("few nodes are large ones", func(t *testing.T) {
		result := packtest.Cheapest([]podmix.Size{size(1000, 512, 20)}, packtest.Options(), pack.Limits{Nodes: 2, HourlyCost: 10})
		assert.Equal(t, map[string]int{"g6-standard-8": 2}, mixOf(result))
		require.Len(t, result.Left, 1)
		assert.False(t, result.Left[0].Unhostable)
		assert.Equal(t, 6, result.Left[0].Count)
		assert.Contains(t, result.Left[0].Reason, "maximum number of nodes")
	})
	t.Run("money goes to the first batch", func(t *testing.T) {
		result := packtest.Cheapest([]podmix.Size{size(3600, 512, 1), size(500, 512, 7)}, packtest.Options(), pack.Limits{Nodes: 9, HourlyCost: 0.072})
		require.Len(t, result.Left, 1)
		assert.Equal(t, 7, result.Left[0].Count)
		assert.Contains(t, result.Left[0].Reason, "maximum hourly cost")
	})
	t.Run("a blocked batch holds no other back", func(t *testing.T) {
		options := packtest.Options()
		options[3].Max = 1
		result := packtest.Cheapest([]podmix.Size{size(7600, 512, 3), size(1000, 512, 6)}, options, pack.Unlimited)
		assert.Equal(t, map[string]int{"g6-standard-8": 1, "g6-standard-4": 2}, mixOf(result))
	})
}

func TestANodeLimitCostsNoMoreThanTheLargerNodesThatItForces(t *testing.T) {
	random, sizes := rand.New(rand.NewPCG(4, 4)), make([]podmix.Size, 400)
	var milliCPU float64
	for i := range sizes {
		sizes[i] = size(50+random.Int64N(300), 64+random.Int64N(640), 1+random.IntN(3))
		milliCPU += float64(sizes[i].MilliCPU) * float64(sizes[i].Count)
	}
	options := packtest.Options()
	// These pods are short of CPU, of which the types standard-4, -6 and -8 have 3650m, 5650m and 7650m. Take
	// the two whose sizes lie either side of what the limit asks of a node, and no more of the larger than it takes.
	for _, perNode := range []float64{3200, 3700, 4000, 4800, 5600, 6200} {
		limits := pack.Limits{Nodes: int(milliCPU / perNode), HourlyCost: math.Inf(1)}
		nodes := float64(limits.Nodes)
		bound := max(0.072*milliCPU/3650, 0.072*(nodes+(milliCPU-3650*nodes)/2000), 0.144*(nodes+(milliCPU-5650*nodes)/2000))
		result := packtest.Cheapest(sizes, options, limits)
		audit(t, result, sizes, options, limits)
		assert.Empty(t, result.Left, "%d nodes", limits.Nodes)
		assert.Less(t, result.HourlyCost, 1.15*bound, "%d nodes", limits.Nodes)
	}
}

func TestEffortIsBoundedWhateverTheNumberOfSizes(t *testing.T) {
	for _, distinct := range []int{12, 40, 80, 128, 400} {
		for _, limits := range []pack.Limits{pack.Unlimited, {Nodes: distinct / 8, HourlyCost: 100}} {
			result := packtest.Cheapest(randomSizes(rand.New(rand.NewPCG(5, 5)), distinct, 3), packtest.Options(), limits)
			assert.Less(t, result.Steps, pack.MaxSteps*3/2, "%d sizes", distinct)
		}
	}
}

func TestRandomProblemsKeepTheirLimitsAndRepeat(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		sizes, options, limits := randomSizes(random, 1+random.IntN(12), 20), packtest.Options(), pack.Unlimited
		for i := range options {
			options[i].Max = random.IntN(12)
		}
		if seed%2 == 0 {
			limits = pack.Limits{Nodes: random.IntN(30), HourlyCost: 3 * random.Float64()}
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			result := packtest.Cheapest(sizes, options, limits)
			audit(t, result, sizes, options, limits)
			assert.Equal(t, mixOf(result), mixOf(packtest.Cheapest(sizes, options, limits)))
			for _, left := range result.Left {
				assert.NotContains(t, left.Reason, "waits for other new nodes", "a node that the limits allow was not bought")
			}
		})
	}
}

func TestSmallProblemsCostTheSameAsTryingEveryAssignment(t *testing.T) {
	options := packtest.Options()
	var cheapest func(pods []podmix.Size, nodes []podmix.Size) float64
	cheapest = func(pods, nodes []podmix.Size) (best float64) {
		if len(pods) == 0 {
			for _, node := range nodes {
				price := math.Inf(1)
				for _, option := range options {
					if milliCPU, mib := roomOf(option); node.MilliCPU <= milliCPU && node.MiB <= mib {
						price = min(price, option.Template.HourlyCost)
					}
				}
				best += price
			}
			return best
		}
		best = cheapest(pods[1:], append(nodes[:len(nodes):len(nodes)], pods[0]))
		for i, node := range nodes {
			nodes[i] = size(node.MilliCPU+pods[0].MilliCPU, node.MiB+pods[0].MiB, 0)
			best = min(best, cheapest(pods[1:], nodes))
			nodes[i] = node
		}
		return best
	}
	for seed := range uint64(30) {
		sizes := randomSizes(rand.New(rand.NewPCG(seed, 1)), 7, 1)
		assert.InDelta(t, cheapest(sizes, nil), packtest.Cheapest(sizes, options, pack.Unlimited).HourlyCost, 1e-9, "seed %d", seed)
	}
}

func TestEqualPodsCostTheSameAsTryingEveryMixWithinTheMaximums(t *testing.T) {
	for seed := range uint64(300) {
		random, options := rand.New(rand.NewPCG(seed, 3)), packtest.Options()[:3]
		for i := range options {
			options[i].Max = random.IntN(7)
		}
		pods, best := 1+random.IntN(30), math.Inf(1)
		for small := range options[0].Max + 1 {
			for medium := range options[1].Max + 1 {
				for large := range options[2].Max + 1 {
					if small+3*medium+5*large >= pods {
						best = min(best, 0.036*float64(small+2*medium+4*large))
					}
				}
			}
		}
		result := packtest.Cheapest([]podmix.Size{size(1000, 512, pods)}, options, pack.Unlimited)
		if assert.Equal(t, math.IsInf(best, 1), len(result.Left) > 0, "seed %d", seed) && len(result.Left) == 0 {
			assert.InDelta(t, best, result.HourlyCost, 1e-9, "seed %d", seed)
		}
	}
}

func TestThousandsOfSizesStayNearTheBound(t *testing.T) {
	sizes, options := randomSizes(rand.New(rand.NewPCG(2, 2)), 2000, 3), packtest.Options()
	result := packtest.Cheapest(sizes, options, pack.Unlimited)
	audit(t, result, sizes, options, pack.Unlimited)
	assert.Empty(t, result.Left)
	assert.Less(t, result.HourlyCost, 1.2*liquidCost(sizes, options))
}

// cluster packs pods with rules.
type cluster struct {
	shapes   *fit.Shapes
	snapshot *fit.Snapshot
	batches  []fit.Batch
}

func newCluster() *cluster {
	return &cluster{shapes: fit.NewShapes(), snapshot: fit.NewSnapshot(fit.Cluster{})}
}

func (c *cluster) add(s podmix.Size, app string, change func(*corev1.Pod)) {
	pod := s.Pod()
	pod.Labels = map[string]string{"app": app}
	change(pod)
	c.batches = append(c.batches, fit.Batch{Shape: c.shapes.Of(pod), Count: s.Count})
}

func (c *cluster) pack(options []pack.Option) pack.Result {
	return pack.Cheapest(c.snapshot, c.batches, options, pack.Unlimited)
}

func onHostOf(app string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}}
}

func avoid(app string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: onHostOf(app)}}
	}
}

func TestPodsThatRepelEachOtherGetTheSmallestNodes(t *testing.T) {
	for name, add := range map[string]func(c *cluster, i int){
		"one shape": func(c *cluster, _ int) { c.add(size(100, 100, 1), "db", avoid("db")) },
		"a label each": func(c *cluster, i int) {
			c.add(size(100, 100, 1), "db", func(pod *corev1.Pod) { avoid("db")(pod); pod.Labels["index"] = fmt.Sprint(i) })
		},
		"a size each": func(c *cluster, i int) { c.add(size(300+int64(i), 100, 1), "db", avoid("db")) },
		"one host port": func(c *cluster, i int) {
			c.add(size(300+int64(i), 100, 1), "web", func(pod *corev1.Pod) { pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} })
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster()
			for i := range 50 {
				add(c, i)
			}
			result := c.pack(packtest.Options())
			assert.Equal(t, map[string]int{"g6-standard-2": 50}, mixOf(result))
			assert.Empty(t, result.Left)
		})
	}
}

func TestAPodFollowsTheWaitingPodThatItNeeds(t *testing.T) {
	c := newCluster()
	c.add(size(100, 100, 1), "cache", func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: onHostOf("web")}}
	})
	c.add(size(1000, 100, 1), "web", func(*corev1.Pod) {})
	result := c.pack(packtest.Options())
	assert.Empty(t, result.Left)
	assert.Len(t, result.Nodes, 1)
}

func TestSpreadHoldsWithAllTheNewNodesPresent(t *testing.T) {
	for _, key := range []string{corev1.LabelHostname, corev1.LabelInstanceTypeStable} {
		for pods := 1; pods < 30; pods++ {
			c := newCluster()
			c.add(size(1000, 100, pods), "web", func(pod *corev1.Pod) {
				pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
					MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: onHostOf("web")[0].LabelSelector,
				}}
			})
			result := c.pack(packtest.Options()[:2])
			require.Empty(t, result.Left, "%d pods over %s", pods, key)
			counts := map[int]int{}
			for i, node := range result.Nodes {
				if key != corev1.LabelHostname {
					i = node.Option
				}
				counts[i] += node.Pods[0].Count
			}
			for _, a := range counts {
				for _, b := range counts {
					require.LessOrEqual(t, a-b, 1, "%d pods over %s: %v", pods, key, counts)
				}
			}
		}
	}
}

func TestExtendedResourcesAreSharedBetweenSizes(t *testing.T) {
	const gpu = "example.com/gpu"
	options := packtest.Options()
	options[2].Template.Allocatable[gpu] = resource.MustParse("4")
	c := newCluster()
	for _, gpus := range []string{"1", "3"} {
		c.add(size(100, 100, 5), "train", func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests[gpu] = resource.MustParse(gpus) })
	}
	assert.Equal(t, map[string]int{"g6-standard-6": 5}, mixOf(c.pack(options)))
}
