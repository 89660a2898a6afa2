//go:build unix

package autoscaler_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/podmix"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack/packtest"
)

// liveRig is a rig whose cluster runs: machines boot, pods are scheduled and drains finish.
type liveRig struct {
	*rig
	scaler *autoscaler.Autoscaler
	joined map[string]bool
	// worst is the most CPU time that one scan has taken.
	worst time.Duration
	// collections is how many the garbage collector had made after the last one that the rig asked for.
	collections uint32
}

// newLiveRig offers the four smallest of podmix's types, which begin with g6-standard-2 and -4.
func newLiveRig(tb testing.TB) *liveRig {
	r := &liveRig{rig: newRig(tb), joined: map[string]bool{}}
	r.cloud = nil
	for _, option := range packtest.Options()[:4] {
		r.cloud = append(r.cloud, &plainGroup{id: option.Group, template: option.Template})
	}
	r.cluster.Add(fake.DaemonSet("agent", "350m", "100Mi"))
	return r
}

func (r *liveRig) deploy(first int, sizes []podmix.Size) {
	for i, size := range sizes {
		r.cluster.Add(fake.Deployment("app"+strconv.Itoa(first+i), int32(size.Count), fmt.Sprintf("%dm", size.MilliCPU), fmt.Sprintf("%dMi", size.MiB)))
	}
}

// boot gives each machine its node, and takes away those of deleted machines.
func (r *liveRig) boot() {
	exists := map[string]bool{}
	for _, g := range r.cloud {
		g.now = r.cluster.Clock().Now()
		for i, instance := range g.instances {
			name := string(instance.ID)
			if exists[name] = true; !r.joined[name] {
				node := fake.Node(name, "1", "1Gi")
				node.Labels[corev1.LabelInstanceTypeStable] = g.id
				node.Status.Allocatable, g.instances[i].State = g.template.Allocatable, nodegroup.Running
				r.cluster.Add(node)
			}
		}
	}
	for name := range r.joined {
		if !exists[name] {
			_ = r.cluster.Client().CoreV1().Nodes().Delete(r.ctx, name, metav1.DeleteOptions{}) // The autoscaler may have been first.
		}
	}
	r.joined = exists
}

// scans makes so many scans, 15 seconds apart. A machine is usable at the scan after its order.
func (r *liveRig) scans(count int) {
	for range count {
		r.boot()
		r.cluster.Advance(15 * time.Second)
		r.collectIfDue()
		before := cpuTime(r.tb)
		err := r.scaler.Scan(r.ctx)
		r.worst = max(r.worst, cpuTime(r.tb)-before)
		require.NoError(r.tb, err)
	}
}

// collectIfDue keeps the fake cluster's garbage from being collected during a scan, and counted as the scan's work.
func (r *liveRig) collectIfDue() {
	var heap runtime.MemStats
	if runtime.ReadMemStats(&heap); heap.HeapAlloc > heap.NextGC*2/3 || heap.NumGC != r.collections {
		runtime.GC()
		runtime.ReadMemStats(&heap)
		r.collections = heap.NumGC
	}
}

func (r *liveRig) waiting() (pods int) {
	for _, pod := range r.cluster.Pods() {
		if pod.Spec.NodeName == "" {
			pods++
		}
	}
	return pods
}

func (r *liveRig) fleet() (nodes int, bill float64) {
	for _, g := range r.cloud {
		nodes, bill = nodes+len(g.instances), bill+float64(len(g.instances))*g.template.HourlyCost
	}
	return nodes, bill
}

func (r *liveRig) reportWorst() { r.b.ReportMetric(r.worst.Seconds()*1000, "worst-scan-cpu-ms") }

// smallDeployments draws sizes in steps of so many millicores and MiB. Larger steps give fewer distinct sizes.
func smallDeployments(count int, step int64) []podmix.Size {
	random, sizes := rand.New(rand.NewPCG(1, uint64(step))), make([]podmix.Size, count)
	for i := range sizes {
		sizes[i] = podmix.Size{MilliCPU: 50 + step*random.Int64N(300/step+1), MiB: 64 + step*random.Int64N(640/step+1), Count: 1 + random.IntN(3)}
	}
	return sizes
}

// plainNodes is how many nodes of one type hold the pods, by first fit from the largest pod down.
func plainNodes(sizes []podmix.Size, of podmix.Type) int {
	var free []podmix.Size
	for _, size := range slices.SortedFunc(slices.Values(sizes), func(a, b podmix.Size) int {
		return cmp.Compare(2*b.MilliCPU+b.MiB, 2*a.MilliCPU+a.MiB)
	}) {
		for range size.Count {
			i := slices.IndexFunc(free, func(n podmix.Size) bool { return n.MilliCPU >= size.MilliCPU && n.MiB >= size.MiB })
			if i < 0 {
				i, free = len(free), append(free, podmix.Size{MilliCPU: of.MilliCPU - podmix.Daemon.MilliCPU, MiB: of.MiB - podmix.Daemon.MiB})
			}
			free[i].MilliCPU, free[i].MiB = free[i].MilliCPU-size.MilliCPU, free[i].MiB-size.MiB
		}
	}
	return len(free)
}

// BenchmarkNodeLimit runs small Deployments under a limit 15% above the g6-standard-4 nodes that hold them, or
// LKE's 250 if that is lower. They arrive all at once, or three to a scan, for which a small node is always enough.
func BenchmarkNodeLimit(b *testing.B) {
	for _, test := range []struct {
		deployments, atOnce int
		step                int64
	}{{400, 400, 1}, {400, 400, 50}, {400, 3, 1}, {2_000, 2_000, 1}, {2_000, 2_000, 50}, {2_000, 3, 1}} {
		b.Run(fmt.Sprintf("deployments=%d/at-once=%d/step=%d", test.deployments, test.atOnce, test.step), func(b *testing.B) {
			sizes, standard4 := smallDeployments(test.deployments, test.step), podmix.Types()[1]
			plain := plainNodes(sizes, standard4)
			for b.Loop() {
				r, limit := newLiveRig(b), min(plain*115/100, 250)
				r.scaler = r.start(autoscaler.Options{MaxNodesTotal: limit})
				for first := 0; first < len(sizes); first += test.atOnce {
					r.deploy(first, sizes[first:min(first+test.atOnce, len(sizes))])
					r.scans(1)
				}
				r.scans(8)
				r.reportWorst()
				nodes, bill := r.fleet()
				b.ReportMetric(float64(nodes), "nodes")
				b.ReportMetric(bill, "$/hour")
				share := bill / (float64(plain) * standard4.HourlyCost)
				b.ReportMetric(100*(share-1), "%over-plain")
				require.Zero(b, r.waiting())
				require.LessOrEqual(b, nodes, limit)
				require.LessOrEqual(b, share, 1.1)
			}
		})
	}
}

// BenchmarkOverTheLimit has more pods than the largest nodes can hold within the limit.
func BenchmarkOverTheLimit(b *testing.B) {
	for b.Loop() {
		r := newLiveRig(b)
		r.scaler = r.start(autoscaler.Options{MaxNodesTotal: 80})
		r.deploy(0, smallDeployments(2_000, 1))
		r.scans(4)
		r.reportWorst()
		require.Len(b, r.cloud[3].instances, 80)
	}
}

// searchForSaving starts with g6-standard-4 nodes whose CPU is 85% requested, which only a consolidation
// can improve on. It returns how many scans after the first it takes to order the replacements.
func (r *liveRig) searchForSaving(nodes int, step int64) (scans int) {
	_, _ = r.cloud[1].Grow(r.ctx, nodes)
	r.boot()
	// A Deployment asks for 400m on average.
	r.deploy(0, smallDeployments(nodes*int(podmix.Types()[1].MilliCPU-podmix.Daemon.MilliCPU)*85/100/400, step))
	r.cluster.Step()
	r.scaler = r.start(autoscaler.Options{ScaleDown: autoscaler.ScaleDownOptions{
		IgnorePaidHour: true, UnneededTime: new(15 * time.Second), DelayAfterAdd: new(time.Duration(0)), UtilizationThreshold: new(0.5),
	}})
	r.scans(1)
	for size := nodes; size == nodes; size, _ = r.fleet() {
		r.scans(1)
		scans++
		require.Less(r.tb, scans, 30, "no saving is found")
	}
	return scans
}

// BenchmarkConsolidation scans until a search has ended in a purchase, and on into the drains that follow.
func BenchmarkConsolidation(b *testing.B) {
	for _, nodes := range []int{30, 230} {
		for _, step := range []int64{1, 50} {
			b.Run(fmt.Sprintf("nodes=%d/step=%d", nodes, step), func(b *testing.B) {
				for b.Loop() {
					r := newLiveRig(b)
					b.ReportMetric(float64(r.searchForSaving(nodes, step)), "scans-to-find")
					r.scans(6)
					r.reportWorst()
				}
			})
		}
	}
}
