//go:build linux

package controller_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/astar"
)

const podsPerIntent = 40

// BenchmarkSweep measures one pass over every intent, with the default planner and
// KPIs from memory. The caches are client-go's own, filled with whole pods decoded one by one.
//
// The intents are inactive, so that every pass searches from the same state: half
// miss their objective, and half have capacity to spare. CPU is the whole process's,
// the collector's included, and so is the peak of resident memory, from start-up on.
func BenchmarkSweep(b *testing.B) {
	for _, intents := range []int{500, 5000} {
		b.Run(fmt.Sprintf("intents=%d/pods=%d", intents, intents*podsPerIntent), func(b *testing.B) { benchmarkSweep(b, intents) })
	}
}

func benchmarkSweep(b *testing.B, intents int) {
	debug.FreeOSMemory()
	ctx, cancel := context.WithCancel(klog.NewContext(b.Context(), logr.Discard()))
	cluster := fake.NewCluster(fake.ClusterOptions{})
	factory := kube.NewInformers(cluster.Client())
	defer factory.Shutdown()
	defer cancel()
	// The fake serves only the intents, so that little of the memory is a server's.
	deployments, sets := feed(factory, &appsv1.Deployment{}, &appsv1.DeploymentList{}), feed(factory, &appsv1.ReplicaSet{}, &appsv1.ReplicaSetList{})
	budgets, pods := feed(factory, &policyv1.PodDisruptionBudget{}, &policyv1.PodDisruptionBudgetList{}), feed(factory, &corev1.Pod{}, &corev1.PodList{})
	cluster.Add(profile("p95", kpi.Latency), profile("rps", kpi.Throughput))
	for i := range intents {
		object := newIntent(fmt.Sprint("app-", i), fmt.Sprint("app-", i))
		object.Spec.Active = new(false)
		cluster.Add(object)
	}

	source, actuators := fake.NewKPISource(), actuator.Defaults(cluster.Client())
	missing := func(w kpi.Workload) bool { return w.Name[len(w.Name)-1]%2 == 0 }
	source.SetFunc("p95", func(w kpi.Workload) float64 { return map[bool]float64{true: 320, false: 70}[missing(w)] })
	source.SetFunc("rps", func(w kpi.Workload) float64 { return map[bool]float64{true: 900, false: 250}[missing(w)] })
	source.SetFunc(kpi.CPUUseName, func(w kpi.Workload) float64 { return map[bool]float64{true: 18, false: 5}[missing(w)] })
	var sound, reads, recorded int
	c, err := controller.New(cluster.Client(), cluster.Intents(), source, astar.New(actuators, astar.Options{}), actuators, controller.Options{
		Clock: cluster.Clock(), Informers: factory, Recorder: &record.FakeRecorder{},
		Tracer: controller.TracerFunc(func(_ context.Context, pass controller.Pass) error {
			if actions := pass.Outcome.Plan.Actions; pass.Current.Observation().Ready == podsPerIntent && len(actions) > 0 {
				to := actions[len(actions)-1].Settings
				if grows := int64(to.Replicas)*int64(to.CPU) > podsPerIntent*500; grows == missing(kpi.Workload{Name: pass.Current.Subject().Workload.Name}) {
					sound++
				}
			}
			return nil
		}),
	})
	require.NoError(b, err)
	var arrived atomic.Int64
	_, err = factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { arrived.Add(1) }})
	require.NoError(b, err)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	model := fixture[corev1.Pod](b, "pod.yaml")
	for i := range intents {
		deployment := fake.Deployment(fmt.Sprint("app-", i), podsPerIntent, "", "")
		deployment.UID, deployment.Spec.Template.Spec = uuid.NewUUID(), *model.Spec.DeepCopy()
		set := replicaSetOf(deployment)
		deployments.Add(deployment)
		sets.Add(set)
		budgets.Add(fake.Budget(deployment.Name, 2))
		for j := range podsPerIntent {
			pods.Add(decodedPod(b, model, set, i*podsPerIntent+j))
		}
	}
	require.Eventually(b, func() bool { return arrived.Load() == int64(intents*podsPerIntent) }, time.Minute, 10*time.Millisecond)

	sweep := func() {
		sound = 0
		cluster.Clock().Step(interval)
		require.NoError(b, c.Step(ctx))
	}
	cluster.Clock().Step(time.Hour)
	first := cpuTime(b)
	sweep()
	first = cpuTime(b) - first
	// The planner gives capacity back only after it has watched for a while.
	for warmUp := 0; sound < intents && warmUp < 12; warmUp++ {
		cluster.Clock().Step(settle - interval)
		sweep()
	}
	cluster.Intercept(func(request fake.Request) error {
		if request.Verb == "get" || request.Verb == "list" {
			reads++
		} else if strings.HasPrefix(request.Name, "trimtab-decisions.") {
			recorded++
		}
		return nil
	})
	start := cpuTime(b)
	for b.Loop() {
		sweep()
		require.Equal(b, intents, sound, "plans that go the right way")
	}
	require.Equal(b, recorded, reads, "the only read is that of a record of decisions, to append to it")
	b.ReportMetric((cpuTime(b)-start).Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(first.Seconds(), "first-cpu-s")
	reportMemory(b)
	runtime.KeepAlive(c)
}

// feed gives the factory an informer whose objects come from the watch that it returns.
func feed(factory informers.SharedInformerFactory, kind, emptyList apiruntime.Object) *watch.FakeWatcher {
	events := watch.NewFake()
	factory.InformerFor(kind, func(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
		return cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
			ListWithContextFunc:  func(context.Context, metav1.ListOptions) (apiruntime.Object, error) { return emptyList, nil },
			WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return events, nil },
		}, client), kind, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	})
	return events
}

func replicaSetOf(d *appsv1.Deployment) *appsv1.ReplicaSet {
	d = d.DeepCopy()
	set := &appsv1.ReplicaSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template}}
	set.Name, set.UID, set.OwnerReferences = d.Name+"-6d4cf56db6", uuid.NewUUID(), ownedBy(d, "Deployment")
	return set
}

func ownedBy(owner metav1.Object, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
}

// decodedPod goes through the wire format, so that it shares no memory with another pod.
func decodedPod(b *testing.B, model *corev1.Pod, set *appsv1.ReplicaSet, number int) *corev1.Pod {
	model.GenerateName, model.OwnerReferences, model.Labels["app"] = set.Name+"-", ownedBy(set, "ReplicaSet"), set.Labels["app"]
	model.Name, model.UID, model.ResourceVersion = fmt.Sprintf("%s-%05x", set.Name, number), uuid.NewUUID(), fmt.Sprint(number+1)
	model.Spec.NodeName = fmt.Sprint("lke1-node-", number%5000)
	for i := range model.Status.Conditions {
		changed := &model.Status.Conditions[i].LastTransitionTime
		changed.Time = changed.Add(-time.Second)
	}
	wire, err := model.Marshal()
	require.NoError(b, err)
	pod := &corev1.Pod{}
	require.NoError(b, pod.Unmarshal(wire))
	return pod
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func reportMemory(b *testing.B) {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(b, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(peak, &kibibytes)
	require.NoError(b, err)
	b.ReportMetric(kibibytes/1024, "peak-resident-MiB")
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	b.ReportMetric(float64(stats.HeapAlloc)/(1<<20), "live-MiB")
}
