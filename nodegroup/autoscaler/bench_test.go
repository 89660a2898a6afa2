//go:build unix

package autoscaler_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/podmix"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack/packtest"
	"github.com/trimtab-go/trimtab/pool"
)

// plainCloud is a provider in memory, as no LKE cluster has a thousand nodes. A node's name is its instance's.
type plainCloud []*plainGroup

type plainGroup struct {
	id        string
	template  nodegroup.Template
	now       time.Time
	instances []nodegroup.Instance
	made      int
	// mu orders the changes, which a scan makes in parallel.
	mu sync.Mutex
}

func (c plainCloud) Refresh(context.Context) (inventory nodegroup.Inventory, _ error) {
	for _, g := range c {
		inventory.Groups = append(inventory.Groups, g)
	}
	return inventory, nil
}

func (plainCloud) Identify(node *corev1.Node) (nodegroup.InstanceID, bool) {
	return nodegroup.InstanceID(node.Name), true
}

func (g *plainGroup) ID() string                      { return g.id }
func (g *plainGroup) Limits() nodegroup.Limits        { return nodegroup.Limits{Max: 10_000} }
func (g *plainGroup) Template() nodegroup.Template    { return g.template }
func (g *plainGroup) Instances() []nodegroup.Instance { return g.instances }

func (g *plainGroup) Grow(_ context.Context, n int) ([]nodegroup.Instance, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for range n {
		id := nodegroup.InstanceID(g.id + "-" + strconv.Itoa(g.made))
		g.made++
		g.instances = append(g.instances, nodegroup.Instance{ID: id, State: nodegroup.Creating, Created: g.now})
	}
	return g.instances[len(g.instances)-n:], nil
}

func (g *plainGroup) Remove(_ context.Context, ids ...nodegroup.InstanceID) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.instances = slices.DeleteFunc(slices.Clone(g.instances), func(i nodegroup.Instance) bool { return slices.Contains(ids, i.ID) })
	return nil
}

// rig is a cluster that is never stepped, so that only the autoscaler's work is measured.
type rig struct {
	tb testing.TB
	// b is nil in a test.
	b       *testing.B
	ctx     context.Context
	cluster *fake.Cluster
	cloud   plainCloud
	cpu     time.Duration
}

func newRig(tb testing.TB) *rig {
	r := &rig{tb: tb, ctx: klog.NewContext(tb.Context(), logr.Discard()), cluster: fake.NewCluster(fake.ClusterOptions{})}
	if r.b, _ = tb.(*testing.B); r.b != nil {
		r.b.ReportAllocs()
	}
	template := nodegroup.Template{Allocatable: fake.Node("", "10", "40Gi").Status.Allocatable, HourlyCost: 0.2}
	r.cloud = plainCloud{{id: "group", template: template, now: r.cluster.Clock().Now()}}
	return r
}

func (r *rig) addNodes(count int) {
	made, _ := r.cloud[0].Grow(r.ctx, count)
	for i := range made {
		made[i].State = nodegroup.Running
		r.cluster.Add(fake.Node(string(made[i].ID), "10", "40Gi"))
	}
}

// addPod adds a pod that runs on the node, or is unschedulable if none is named.
func (r *rig) addPod(pod *corev1.Pod, name, owner, node string) {
	pod.Name, pod.Spec.NodeName = name, node
	if owner != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: owner, UID: types.UID(owner), Controller: new(true)}}
	}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	if node == "" {
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}}
	}
	r.cluster.Add(pod)
}

// start returns a new process, which has filled its informers and worked out nothing yet.
func (r *rig) start(options autoscaler.Options) *autoscaler.Autoscaler {
	r.cluster.ResetInformers()
	_ = r.cluster.Client().CoreV1().ConfigMaps("kube-system").Delete(r.ctx, "trimtab-autoscaler-state", metav1.DeleteOptions{})
	options.Clock, options.Informers, options.Recorder = r.cluster.Clock(), r.cluster.Informers(), &record.FakeRecorder{}
	scaler, err := autoscaler.New(r.cluster.Client(), r.cloud, options)
	require.NoError(r.tb, err)
	return scaler
}

func cpuTime(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	require.NoError(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// each measures only what a round passes to measure. It reports the CPU time of the whole process, garbage collection included.
func (r *rig) each(round func(measure func(work func() error))) {
	r.b.StopTimer()
	r.b.ResetTimer()
	for range r.b.N {
		round(func(work func() error) {
			runtime.GC()
			before := cpuTime(r.tb)
			r.b.StartTimer()
			err := work()
			r.b.StopTimer()
			r.cpu += cpuTime(r.tb) - before
			require.NoError(r.tb, err)
		})
	}
	r.b.ReportMetric(r.cpu.Seconds()*1000/float64(r.b.N), "cpu-ms/op")
}

// firstScans measures a new process's first scan, which has to read every pod, on empty groups.
func (r *rig) firstScans(check func()) {
	r.each(func(measure func(func() error)) {
		for _, g := range r.cloud {
			g.instances = nil
		}
		scaler := r.start(autoscaler.Options{})
		measure(func() error { return scaler.Scan(r.ctx) })
		check()
	})
}

func BenchmarkPendingPods(b *testing.B) {
	for _, owner := range []string{"owned", ""} {
		for _, pods := range []int{1_000, 5_000, 10_000, 50_000} {
			b.Run(fmt.Sprintf("owned=%t/pods=%d", owner != "", pods), func(b *testing.B) {
				r, pod := newRig(b), fake.Pod("web", "200m", "200Mi")
				for i := range pods {
					r.addPod(pod, "web-"+strconv.Itoa(i), owner, "")
				}
				r.firstScans(func() { require.Len(b, r.cloud[0].instances, pods/50) })
			})
		}
	}
}

func BenchmarkAntiAffinity(b *testing.B) {
	for _, pods := range []int{100, 1_000} {
		b.Run(fmt.Sprintf("pods=%d", pods), func(b *testing.B) {
			r, pod := newRig(b), fake.Pod("web", "200m", "200Mi")
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
					{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
				},
			}}
			for i := range pods {
				r.addPod(pod, "web-"+strconv.Itoa(i), "web", "")
			}
			r.firstScans(func() { require.Len(b, r.cloud[0].instances, pods) })
		})
	}
}

// fill runs 40 pods of 100m on each node, of so many workloads in all.
func (r *rig) fill(nodes, workloads int) {
	r.addNodes(nodes)
	for i := range 40 * nodes {
		app := "app" + strconv.Itoa(i%workloads)
		r.addPod(fake.Pod(app, "100m", "100Mi"), app+"-"+strconv.Itoa(i), app, string(r.cloud[0].instances[i/40].ID))
	}
}

// BenchmarkScaleDown is a first scan that finds the 60% of nodes which can go, and begins to drain as many as it may.
func BenchmarkScaleDown(b *testing.B) {
	for _, size := range []struct{ nodes, workloads int }{{100, 1}, {1_000, 1}, {100, 100}, {1_000, 1_000}} {
		b.Run(fmt.Sprintf("nodes=%d/workloads=%d", size.nodes, size.workloads), func(b *testing.B) {
			r := newRig(b)
			r.fill(size.nodes, size.workloads)
			r.each(func(measure func(func() error)) {
				none := new(time.Duration(0))
				scaler := r.start(autoscaler.Options{ScaleDown: autoscaler.ScaleDownOptions{IgnorePaidHour: true, UnneededTime: none, DelayAfterAdd: none}})
				measure(func() error { return scaler.Scan(r.ctx) })
				require.Contains(b, r.status(), fmt.Sprintf("unneededNodes: %d\n", size.nodes*6/10))
				require.Equal(b, size.nodes/10, r.undoDrains())
			})
		})
	}
}

func (r *rig) status() string {
	status, err := r.cluster.Client().CoreV1().ConfigMaps("kube-system").Get(r.ctx, "cluster-autoscaler-status", metav1.GetOptions{})
	require.NoError(r.tb, err)
	return status.Data["status"]
}

func (r *rig) undoDrains() (count int) {
	for _, node := range r.cluster.Nodes() {
		if marks.HasTaint(node, marks.DrainTaint) {
			node = node.DeepCopy()
			marks.Unmark(node)
			r.cluster.Add(node)
			count++
		}
	}
	return count
}

// BenchmarkMixes is a first scan for the pod mixes on which packing is measured, and reports the bill.
func BenchmarkMixes(b *testing.B) {
	for name, bestKnown := range map[string]float64{"ibm-code-engine": 38.682, "grid": 13.464, "manifests": 2.088} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			r.cloud = nil
			for _, option := range packtest.Options() {
				r.cloud = append(r.cloud, &plainGroup{id: option.Group, template: option.Template, now: r.cluster.Clock().Now()})
			}
			r.cluster.Add(fake.DaemonSet("agent", "350m", "100Mi"))
			for i, size := range podmix.Read(b, name) {
				for j := range size.Count {
					r.addPod(size.Pod(), fmt.Sprintf("pod-%d-%d", i, j), "owner"+strconv.Itoa(i), "")
				}
			}
			var bill float64
			r.firstScans(func() {
				bill = 0
				for _, g := range r.cloud {
					bill += float64(len(g.instances)) * g.template.HourlyCost
				}
				require.InEpsilon(b, bestKnown, bill, 0.03)
			})
			b.ReportMetric(bill, "$/hour")
		})
	}
}

// BenchmarkReservations is a scan, and a quote and a renewal for each owner, with 40 pods an owner and 80 a node.
func BenchmarkReservations(b *testing.B) {
	for _, owners := range []int{500, 5_000} {
		b.Run(fmt.Sprintf("owners=%d", owners), func(b *testing.B) {
			r := newRig(b)
			nodes := owners / 2
			r.addNodes(nodes)
			reservations := make([]nodegroup.Reservation, owners)
			for i := range reservations {
				d := fake.Deployment("app"+strconv.Itoa(i), 40, "100m", "100Mi")
				demand := nodegroup.Demand{Owner: d.Name, Namespace: d.Namespace, Selector: d.Spec.Selector, Template: &d.Spec.Template}
				reservations[i] = nodegroup.Reservation{Demand: demand, Claim: nodegroup.Claim{Pods: 38}, TTL: time.Hour}
				pod := fake.Pod(d.Name, "100m", "100Mi")
				for j := range 40 {
					r.addPod(pod, d.Name+"-"+strconv.Itoa(j), d.Name, string(r.cloud[0].instances[(i*40+j)%nodes].ID))
				}
			}
			scaler := r.start(autoscaler.Options{})
			pass := func() error {
				err := scaler.Scan(r.ctx)
				for i := 0; i < owners && err == nil; i++ {
					var quote nodegroup.Quote
					if quote, err = scaler.Quote(r.ctx, reservations[i].Demand); err == nil && len(quote.Nodes) < 40 {
						err = fmt.Errorf("only %d nodes are offered to %s", len(quote.Nodes), reservations[i].Owner)
					} else if err == nil {
						err = scaler.Reserve(r.ctx, reservations[i])
					}
				}
				return err
			}
			require.NoError(b, pass())
			require.NoError(b, scaler.Scan(r.ctx))
			r.each(func(measure func(func() error)) { measure(pass) })
			require.Len(b, r.cloud[0].instances, nodes)
		})
	}
}

// BenchmarkSteadyScan goes through the LKE provider and linodego to the fake, whose work is measured too.
func BenchmarkSteadyScan(b *testing.B) {
	for _, pools := range []int{3, 25, 250} {
		b.Run(fmt.Sprintf("pools=%d", pools), func(b *testing.B) {
			b.ReportAllocs()
			w := newWorld(b, fake.ClusterOptions{})
			w.ctx = klog.NewContext(b.Context(), logr.Discard())
			for range pools {
				w.cloud.AddPool(pool.Spec{Type: "g6-standard-4"})
			}
			web := fake.Deployment("web", int32(7*pools), "500m", "512Mi")
			w.cluster.Add(fake.DaemonSet("agent", "350m", "100Mi"), web)
			w.run(time.Minute)
			calls, requests, before := w.cloud.Requests(fake.LKEAnyCall), len(w.requests), cpuTime(b)
			for b.Loop() {
				if err := w.scaler.Scan(w.ctx); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			require.Equal(b, calls+b.N, w.cloud.Requests(fake.LKEAnyCall), "one request to Linode a scan")
			require.Len(b, w.requests, requests, "no request to the API server")
			require.Equal(b, pools, strings.Count(w.statusText(), "reason: Utilized"))
		})
	}
}
