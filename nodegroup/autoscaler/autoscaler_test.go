package autoscaler_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	patience = 30 * time.Second
	glance   = 2 * time.Millisecond
)

func smallWorld(t *testing.T) *world {
	w := newWorld(t, fake.ClusterOptions{})
	w.group("g6-standard-2", 10)
	return w
}

func (w *world) hasty() {
	none := new(time.Duration(0))
	w.options.ScaleDown = autoscaler.ScaleDownOptions{IgnorePaidHour: true, UnneededTime: none, DelayAfterAdd: none}
}

// plain returns an autoscaler with just these options.
func (w *world) plain(options autoscaler.Options) (*autoscaler.Autoscaler, error) {
	provider, err := w.cloud.Provider(w.config)
	require.NoError(w.t, err)
	return autoscaler.New(w.cluster.Client(), provider, options)
}

// start runs Start until stop is called, which returns its result.
func start(ctx context.Context, scaler *autoscaler.Autoscaler) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() { done <- scaler.Start(ctx) }()
	return func() error {
		cancel()
		return <-done
	}
}

func TestNewListsEveryBadOption(t *testing.T) {
	_, err := smallWorld(t).plain(autoscaler.Options{
		ScanInterval: -1, MaxNodesTotal: -1, MaxHourlyCost: math.NaN(), Workers: -1,
		ScaleDown: autoscaler.ScaleDownOptions{UtilizationThreshold: new(80.0), UnneededTime: new(-time.Second)},
	})
	for _, field := range []string{"ScanInterval", "MaxNodesTotal", "MaxHourlyCost", "Workers", "UtilizationThreshold is 80", "UnneededTime"} {
		assert.ErrorContains(t, err, field)
	}
	_, err = autoscaler.New(nil, nil, autoscaler.Options{})
	assert.ErrorContains(t, err, "needs a Kubernetes client")
}

func TestNewReportsMetricsThatAreTaken(t *testing.T) {
	w, options := smallWorld(t), autoscaler.Options{Registerer: prometheus.NewRegistry()}
	_, err := w.plain(options)
	require.NoError(t, err)
	_, err = w.plain(options)
	assert.ErrorContains(t, err, "metrics")
}

func TestStartScansSoonAfterAPodTurnsUnschedulable(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	w := smallWorld(t)
	clock := w.cluster.Clock()
	scaler, err := w.plain(autoscaler.Options{Clock: clock, ScanInterval: time.Hour})
	require.NoError(t, err)
	stop := start(w.ctx, scaler)
	require.Eventually(t, clock.HasWaiters, patience, glance, "the first scan ends")
	lease, err := w.cluster.Client().CoordinationV1().Leases("kube-system").Get(w.ctx, "cluster-autoscaler", metav1.GetOptions{})
	require.NoError(t, err)
	assert.NotEmpty(t, *lease.Spec.HolderIdentity)

	began := clock.Now()
	w.cluster.Add(fake.Pod("web", "1", ""))
	w.cluster.Step()
	require.Eventually(t, func() bool {
		clock.Step(100 * time.Millisecond)
		return len(w.cloud.Pools()) == 1
	}, patience, glance)
	assert.Less(t, clock.Since(began), time.Hour, "it did not wait for the interval")
	require.Eventually(t, func() bool {
		events, _ := w.cluster.Client().CoreV1().Events("default").List(w.ctx, metav1.ListOptions{})
		return len(events.Items) > 0 && events.Items[0].Reason == "TriggeredScaleUp"
	}, patience, glance)

	assert.NoError(t, scaler.Healthy())
	assert.ErrorContains(t, scaler.Scan(w.ctx), "scans by itself")
	assert.ErrorContains(t, scaler.Start(w.ctx), "already been started")
	require.NoError(t, stop())
	_, err = scaler.Quote(w.ctx, webReservation().Demand)
	assert.ErrorIs(t, err, nodegroup.ErrUnavailable)
}

func TestAStandbyDoesNothingAndADryRunNeedsNoLease(t *testing.T) {
	w := smallWorld(t)
	w.cluster.Add(fake.Pod("web", "1", ""), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "cluster-autoscaler"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("upstream"), LeaseDurationSeconds: new(int32(3600))},
	})
	w.cluster.Step()
	standby := w.autoscaler()
	stop := start(w.ctx, standby)
	require.Eventually(t, func() bool { return w.count(func(r fake.Request) bool { return r.Resource == "leases" }) > 0 }, patience, glance)
	assert.ErrorIs(t, standby.Reserve(w.ctx, webReservation()), nodegroup.ErrUnavailable)
	assert.ErrorIs(t, standby.Cancel(w.ctx, "web"), nodegroup.ErrUnavailable)
	assert.NoError(t, standby.Healthy())
	require.NoError(t, stop())
	assert.Zero(t, w.cloud.Requests(fake.LKEAnyCall))

	w.kill()
	w.options.DryRun = true
	stop = start(w.ctx, w.autoscaler())
	require.Eventually(t, w.cluster.Clock().HasWaiters, patience, glance, "the first scan ends")
	require.NoError(t, stop())
	assert.Positive(t, w.cloud.Requests(fake.LKEListPools))
	assert.Zero(t, w.count(isWrite)+w.cloud.Requests(fake.LKECreatePool))
}

func TestALeaderThatLosesItsLeaseStandsByAndLeadsAgain(t *testing.T) {
	w := smallWorld(t)
	scaler, r := w.autoscaler(), webReservation()
	scaler.SetLeaseDuration(time.Second)
	stop := start(w.ctx, scaler)
	require.Eventually(t, func() bool { return scaler.Reserve(w.ctx, r) == nil }, patience, glance)
	leads := func() bool {
		quote, err := scaler.Quote(w.ctx, r.Demand)
		return err == nil && quote.Held.Pods == r.Pods
	}
	require.Eventually(t, leads, patience, glance)

	mend := w.cluster.Intercept(func(fake.Request) error { return errors.New("connection refused") })
	require.Eventually(t, func() bool { return !leads() }, patience, glance)
	mend()
	require.Eventually(t, leads, patience, glance)
	require.NoError(t, stop())
}

func TestScanWithoutInformersListsTheClusterAndLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	w := smallWorld(t)
	scaler, err := w.plain(autoscaler.Options{Clock: w.cluster.Clock()})
	require.NoError(t, err)
	require.NoError(t, scaler.Scan(w.ctx))
	w.cluster.Add(fake.Pod("web", "1", ""))
	w.cluster.Step()
	require.NoError(t, scaler.Scan(w.ctx))
	assert.Len(t, w.cloud.Pools(), 1)
}

func TestScanRefusesCachesThatAreNotFilled(t *testing.T) {
	w := smallWorld(t)
	scaler, err := w.plain(autoscaler.Options{Informers: informers.NewSharedInformerFactory(w.cluster.Client(), 0)})
	require.NoError(t, err)
	assert.ErrorContains(t, scaler.Scan(w.ctx), "start their factory")
}

func TestAStuckScanIsUnhealthy(t *testing.T) {
	w := smallWorld(t)
	var during error
	w.cloud.OnCall(func(fake.LKECall) fake.LKEFault {
		w.cluster.Clock().Step(time.Hour)
		during = w.scaler.Healthy()
		return fake.LKEFault{}
	})
	w.scan()
	assert.ErrorContains(t, during, "has not ended")
	assert.NoError(t, w.scaler.Healthy())
}

func TestWhatTheCachesDoNotShowYetStillKeepsAMachine(t *testing.T) {
	for name, change := range map[string]func(*world){
		"a pod": func(w *world) {
			pod := fake.Pod("late", "1", "")
			pod.Spec.NodeName = w.node("b").Name
			w.cluster.Add(pod)
		},
		"the annotation": func(w *world) {
			w.editNode("b", func(n *corev1.Node) { n.Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] = "true" })
		},
		"a lifted taint": func(w *world) { w.editNode("b", func(n *corev1.Node) { n.Spec.Taints = nil }) },
	} {
		t.Run(name, func(t *testing.T) {
			w := smallWorld(t)
			w.hasty()
			w.addPool("a", pool.Spec{Type: "g6-standard-2"})
			w.addPool("b", pool.Spec{Type: "g6-standard-2"})
			w.autoscaler()
			defer w.cluster.HoldInformers()()
			w.scan()
			change(w)
			w.run(45 * time.Second)
			assert.Len(t, w.cloud.Pools(), 2)
			assert.Equal(t, 1, w.count(func(r fake.Request) bool { return r.Verb == "update" && r.Resource == "nodes" }), "the taint is written once")
		})
	}
}

func TestMachinesAreKeptWhenTheirNodesCannotBeSeen(t *testing.T) {
	for pools, age := range map[int]time.Duration{2: 0, 8: 0, 3: time.Hour, 9: time.Hour} {
		w := smallWorld(t)
		w.hasty()
		w.autoscaler()
		// The caches stay empty, as with credentials for another cluster.
		release := w.cluster.HoldInformers()
		for range pools {
			w.cloud.AddPool(pool.Spec{Type: "g6-standard-2"})
		}
		w.cluster.Advance(age)
		w.run(time.Hour)
		assert.Len(t, w.cloud.Pools(), pools)
		assert.Zero(t, w.count(func(r fake.Request) bool { return r.Resource == "nodes" }), "no deletion even came to its last check")
		release()
	}
}

func TestOddObjectsStopNoScan(t *testing.T) {
	w := smallWorld(t)
	w.hasty()
	w.addPool("a", pool.Spec{Type: "g6-standard-2"})
	w.scan()
	huge, lost, empty := fake.Pod("huge", "1e30", "9Ei"), fake.Pod("lost", "1", ""), fake.Pod("empty", "", "")
	lost.Spec.NodeName, empty.Spec.Containers = "no-such-node", nil
	invalid := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: "Resembles"}}}
	huge.Spec.TerminationGracePeriodSeconds = new(int64(math.MaxInt64))
	confused := fake.Pod("confused", "3", "")
	confused.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: invalid}},
	}}
	confused.Status.NominatedNodeName = "no-such-node"
	budget := fake.Budget("web", 1)
	budget.Spec.Selector = invalid
	w.cluster.Add(huge, lost, empty, confused, budget, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "bare"}}, fake.Deployment("web", 2, "1500m", ""))
	w.editNode("a", func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, "trimtab.dev/drain", "{nonsense") })
	w.run(5 * time.Minute)
	assert.Len(t, w.cluster.ReadyPods("web"), 2)
	assert.False(t, hasMarks(w.node("a")))
}
