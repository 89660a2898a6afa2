package manager_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/controller/manager"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/pool"
)

const intentLease, nodeLease = "trimtab-intent-controller", "cluster-autoscaler"

// world is a cluster with one intent. Its tests run in a bubble, where time passes only
// while all is idle, and no goroutine may be left.
type world struct {
	*fake.Cluster
	t      *testing.T
	cloud  *fake.LKE
	source *fake.KPISource
}

func inBubble(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, cloud: fake.NewLKE(fake.LKEOptions{}), source: fake.NewKPISource()}
		w.cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
		w.Cluster = fake.NewCluster(fake.ClusterOptions{LKE: w.cloud})
		w.Add(fake.Deployment("web", 2, "100m", "128Mi"), fake.Profile("p95", kpi.Latency), fake.Intent("web", map[string]float64{"p95": 200}))
		w.Step()
		w.source.Set("p95", 100)
		test(t, w)
	})
}

func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// replica counts the plans of one process.
type replica struct {
	// quoted counts those for which the autoscaler of the same process led.
	plans, quoted atomic.Int32
	maxReplicas   atomic.Int32
	registry      *prometheus.Registry
	stop          func()
}

func (r *replica) planner(actuators []actuator.Actuator) planner.Planner {
	return planner.Func(func(ctx context.Context, current, _ intent.State) (planner.Plan, error) {
		r.plans.Add(1)
		r.maxReplicas.Store(current.Subject().Limits.MaxReplicas)
		if pricer, ok := actuators[len(actuators)-1].(actuator.Pricer); ok {
			if _, err := pricer.Prices(ctx, current); err == nil {
				r.quoted.Add(1)
			}
		}
		return planner.Plan{}, nil
	})
}

// leads reports which loops the replica runs in the coming minute.
func (r *replica) leads() (intents, nodes bool) {
	plans, quoted := r.plans.Load(), r.quoted.Load()
	pass(time.Minute)
	return r.plans.Load() > plans, r.quoted.Load() > quoted
}

func (w *world) assertLeads(r *replica, want bool) {
	w.t.Helper()
	intents, nodes := r.leads()
	assert.Equal(w.t, [2]bool{want, want}, [2]bool{intents, nodes})
}

func (w *world) config(r *replica) manager.Config {
	provider, err := w.cloud.Provider(lke.Config{})
	require.NoError(w.t, err)
	return manager.Config{
		Clients: manager.Clients{Kubernetes: w.Client(), Intents: w.Intents()},
		Source:  w.source, Provider: provider, Planner: r.planner, Registry: r.registry,
	}
}

// run returns what stops start, and checks that it ran until then and ended cleanly.
func (w *world) run(start func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		assert.NoError(w.t, start(ctx))
		assert.Error(w.t, ctx.Err(), "it ended by itself")
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	w.t.Cleanup(stop)
	pass(time.Second)
	return stop
}

func (w *world) launch(changes ...func(*manager.Config)) *replica {
	r := &replica{registry: prometheus.NewRegistry()}
	config := w.config(r)
	for _, change := range changes {
		change(&config)
	}
	loops, err := manager.New(config)
	require.NoError(w.t, err)
	r.stop = w.run(loops.Start)
	return r
}

// launchEarlierRelease wires the loops as the program did before there was a manager.
func (w *world) launchEarlierRelease() *replica {
	r := &replica{}
	nodes, err := autoscaler.New(w.Client(), w.config(r).Provider, autoscaler.Options{})
	require.NoError(w.t, err)
	actuators := []actuator.Actuator{actuator.NewNodes(nodes)}
	loop, err := controller.New(w.Client(), w.Intents(), w.source, r.planner(actuators), actuators, controller.Options{})
	require.NoError(w.t, err)
	stopIntents := w.run(loop.Start)
	stopNodes := w.run(func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return nil
		case <-loop.Elected():
			return nodes.Start(ctx)
		}
	})
	r.stop = func() { stopIntents(); stopNodes() }
	return r
}

func (w *world) holder(name string) string {
	lease, err := w.Client().CoordinationV1().Leases("kube-system").Get(w.t.Context(), name, metav1.GetOptions{})
	require.NoError(w.t, err)
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// take gives a Lease to a holder that will not renew it.
func (w *world) take(name string, duration time.Duration) {
	leases := w.Client().CoordinationV1().Leases("kube-system")
	lease, err := leases.Get(w.t.Context(), name, metav1.GetOptions{})
	require.NoError(w.t, err)
	lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new("another_trimtab"), new(int32(duration.Seconds()))
	_, err = leases.Update(w.t.Context(), lease, metav1.UpdateOptions{})
	require.NoError(w.t, err)
	pass(15 * time.Second)
}

func TestLosingTheIntentsLeaseFreesTheOtherAndStandsBy(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		r := w.launch()
		for range 2 {
			w.assertLeads(r, true)
			w.take(intentLease, 3*time.Minute)
			assert.Empty(t, w.holder(nodeLease), "the new leader needs it")
			w.assertLeads(r, false)
			pass(2 * time.Minute)
		}
		w.assertLeads(r, true)
		count, err := testutil.GatherAndCount(r.registry, "trimtab_intent_replicas", "cluster_autoscaler_cluster_safe_to_autoscale")
		require.NoError(t, err)
		assert.Equal(t, 2, count)

		// The cache of quotas was started in the first term, and must still follow the cluster.
		hard := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("5")}
		w.Add(&corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "pods"},
			Spec:       corev1.ResourceQuotaSpec{Hard: hard}, Status: corev1.ResourceQuotaStatus{Hard: hard},
		})
		w.Step()
		pass(time.Minute)
		assert.EqualValues(t, 5, r.maxReplicas.Load())
	})
}

func TestLosingOnlyTheNodesLeaseKeepsTheIntentsServed(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		r := w.launch()
		w.take(nodeLease, 3*time.Minute)
		intents, nodes := r.leads()
		assert.True(t, intents)
		assert.False(t, nodes)
		pass(2 * time.Minute)
		w.assertLeads(r, true)
	})
}

func TestAControllerWithNoProviderStandsByToo(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		r := w.launch(func(config *manager.Config) { config.Provider = nil })
		w.take(intentLease, 2*time.Minute)
		intents, _ := r.leads()
		assert.False(t, intents)
		pass(time.Minute)
		intents, _ = r.leads()
		assert.True(t, intents)
	})
}

func TestOneReplicaLeadsBothLoopsAfterAnOutage(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		replicas := []*replica{w.launch(), w.launch(), w.launch()}
		for range 3 {
			end := w.Intercept(func(request fake.Request) error {
				if request.Resource == "leases" {
					return errors.New("the API server is down")
				}
				return nil
			})
			pass(time.Minute)
			end()
			pass(time.Minute)
			leaders := 0
			for _, r := range replicas {
				intents, nodes := r.leads()
				if assert.Equal(t, intents, nodes); intents {
					leaders++
				}
			}
			assert.Equal(t, 1, leaders)
		}
	})
}

func TestAnUpgradeAndARollbackHandOverBothLeases(t *testing.T) {
	inBubble(t, func(_ *testing.T, w *world) {
		leader := w.launchEarlierRelease()
		for _, launch := range []func() *replica{func() *replica { return w.launch() }, w.launchEarlierRelease} {
			next := launch()
			w.assertLeads(next, false)
			w.assertLeads(leader, true)
			leader.stop()
			w.assertLeads(next, true)
			leader = next
		}
	})
}

func TestTheControllersDryRunCoversTheAutoscaler(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		w.Add(fake.Deployment("batch", 3, "1", "128Mi"))
		w.Step()
		defer w.Intercept(func(request fake.Request) error {
			assert.Contains(t, []string{"get", "list", "watch"}, request.Verb, request.Resource)
			return nil
		})()
		w.assertLeads(w.launch(func(config *manager.Config) { config.Controller.DryRun = true }), true)
		assert.Len(t, w.cloud.Pools(), 1)
	})
}

func TestARunnableRunsOnAStandbyAndItsFailureEndsTheManager(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		w.launch()
		failure := errors.New("failed")
		config := w.config(&replica{registry: prometheus.NewRegistry()})
		config.Runnables = append(config.Runnables, func(context.Context) error { return failure })
		loops, err := manager.New(config)
		require.NoError(t, err)
		assert.ErrorIs(t, loops.Start(t.Context()), failure)
		assert.ErrorContains(t, loops.Start(t.Context()), "already been started")
	})
}

func TestABadConfigurationLeavesNothingRegistered(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		_, err := manager.New(manager.Config{})
		require.ErrorContains(t, err, "NewClients")
		config := w.config(&replica{registry: prometheus.NewRegistry()})
		config.Source = nil
		_, err = manager.New(config)
		require.ErrorContains(t, err, "KPI source")
		config.Source = w.source
		_, err = manager.New(config)
		require.NoError(t, err)
	})
}
