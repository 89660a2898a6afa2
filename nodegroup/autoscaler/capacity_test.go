package autoscaler_test

import (
	"errors"
	"math"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

func reservationFor(app string, pods int) nodegroup.Reservation {
	d := fake.Deployment(app, 0, "1", "512Mi")
	return nodegroup.Reservation{
		Demand: nodegroup.Demand{Owner: "default/" + app, Namespace: d.Namespace, Selector: d.Spec.Selector, Template: &d.Spec.Template},
		Claim:  nodegroup.Claim{Pods: pods}, TTL: 10 * time.Minute,
	}
}

func webReservation() nodegroup.Reservation { return reservationFor("web", 2) }

func (w *world) quote(r nodegroup.Reservation) nodegroup.Quote {
	quote, err := w.autoscaler().Quote(w.ctx, r.Demand)
	require.NoError(w.t, err)
	return quote
}

func (w *world) reservations() []corev1.ConfigMap {
	list, err := w.cluster.Client().CoreV1().ConfigMaps("kube-system").List(w.ctx, metav1.ListOptions{LabelSelector: "trimtab.dev/reservation"})
	require.NoError(w.t, err)
	return list.Items
}

func TestBadReservationsAreRefused(t *testing.T) {
	w := smallWorld(t)
	w.scan()
	for want, spoil := range map[string]func(*nodegroup.Reservation){
		"Owner":          func(r *nodegroup.Reservation) { r.Owner = "" },
		"Namespace":      func(r *nodegroup.Reservation) { r.Namespace = "" },
		"a Template":     func(r *nodegroup.Reservation) { r.Template = nil },
		"a Selector":     func(r *nodegroup.Reservation) { r.Selector = nil },
		"every pod":      func(r *nodegroup.Reservation) { r.Selector = &metav1.LabelSelector{} },
		"Selector: ":     func(r *nodegroup.Reservation) { r.Selector.MatchLabels["app"] = "not a label" },
		"does not match": func(r *nodegroup.Reservation) { r.Selector.MatchLabels["app"] = "other" },
		"WorkloadName":   func(r *nodegroup.Reservation) { r.WorkloadKind = "Deployment" },
		"-1 Pods":        func(r *nodegroup.Reservation) { r.Pods = -1 },
		"the range":      func(r *nodegroup.Reservation) { r.Pods = math.MaxInt },
		"MinPods -1":     func(r *nodegroup.Reservation) { r.MinPods = -1 },
		"MilliCPU -1":    func(r *nodegroup.Reservation) { r.MilliCPU = -1 },
		"Priority":       func(r *nodegroup.Reservation) { r.Priority = math.NaN() },
		"TTL":            func(r *nodegroup.Reservation) { r.TTL = 0 },
	} {
		r := webReservation()
		spoil(&r)
		assert.ErrorContains(t, w.scaler.Reserve(w.ctx, r), want)
	}
	assert.Empty(t, w.reservations())
}

func TestRenewalsSeldomWriteAndExpiryCleansUp(t *testing.T) {
	w := smallWorld(t)
	w.scan()
	r := webReservation()
	w.cluster.Advance(time.Hour, func() { require.NoError(t, w.scaler.Reserve(w.ctx, r)) })
	assert.InDelta(t, 12, w.count(func(r fake.Request) bool { return isWrite(r) && r.Name != "cluster-autoscaler-status" }), 1)

	w.kill()
	w.run(r.TTL - time.Minute)
	assert.Equal(t, r.Claim, w.quote(r).Held, "it lasts its TTL from the last renewal, stored or not")
	w.run(r.TTL)
	assert.Zero(t, w.quote(r).Held)
	assert.Empty(t, w.reservations())
}

func TestAReservationIsStoredBeforeItCounts(t *testing.T) {
	for name, intercept := range map[string]func(*fake.Cluster, func(fake.Request) error) func(){
		"refused": (*fake.Cluster).Intercept, "reply lost": (*fake.Cluster).InterceptReplies,
	} {
		t.Run(name, func(t *testing.T) {
			w := smallWorld(t)
			w.scan()
			old := webReservation()
			require.NoError(t, w.scaler.Reserve(w.ctx, old))
			mend := intercept(w.cluster, func(fake.Request) error { return errors.New("timeout") })
			require.ErrorContains(t, w.scaler.Reserve(w.ctx, reservationFor("web", 8)), "timeout")
			require.Error(t, w.scaler.Reserve(w.ctx, reservationFor("api", 8)))
			mend()
			w.scan()
			assert.Len(t, w.cloud.Pools(), 1)

			require.NoError(t, w.scaler.Reserve(w.ctx, old))
			require.NoError(t, w.scaler.Cancel(w.ctx, "default/api"))
			w.kill()
			w.scan()
			assert.Equal(t, old.Claim, w.quote(old).Held, "the renewal wrote over what was in doubt")
			assert.Len(t, w.reservations(), 1)
		})
	}
}

func TestAReservationKeepsNoSecretAndNothingOfTheCallers(t *testing.T) {
	w := smallWorld(t)
	w.addPool("a", pool.Spec{Type: "g6-standard-2"})
	w.scan()
	r := webReservation()
	r.Release = []nodegroup.InstanceID{"gone"}
	r.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PASSWORD", Value: "hunter2"}}
	require.NoError(t, w.scaler.Reserve(w.ctx, r))
	assert.NotContains(t, w.reservations()[0].Data["reservation.json"], "hunter2")

	r.Release[0], r.Template.Spec.Containers[0].Resources = w.instance("a"), fake.Pod("", "2", "").Spec.Containers[0].Resources
	w.scan()
	assert.Len(t, w.cloud.Pools(), 1)
	require.NoError(t, w.scaler.Reserve(w.ctx, r))
	w.scan()
	assert.Len(t, w.cloud.Pools(), 3)
}

func TestInjectedSidecarsCount(t *testing.T) {
	w := smallWorld(t)
	w.addPool("a", pool.Spec{Type: "g6-standard-2"})
	injected := fake.Deployment("web", 1, "1", "512Mi")
	proxy := fake.Pod("", "100m", "64Mi").Spec.Containers[0]
	proxy.Name = "proxy"
	injected.Spec.Template.Spec.Containers = append(injected.Spec.Template.Spec.Containers, proxy)
	w.cluster.Add(injected)
	w.run(15 * time.Second)
	r := webReservation()
	assert.EqualValues(t, 1100, w.quote(r).TemplateMilliCPU)
	require.NoError(t, w.scaler.Reserve(w.ctx, r))
	w.scan()
	assert.Len(t, w.cloud.Pools(), 2)
}

func TestAQuoteInALargeClusterIsBounded(t *testing.T) {
	w := smallWorld(t)
	for range 100 {
		w.cloud.AddPool(pool.Spec{Type: "g6-standard-2"})
	}
	w.run(15 * time.Second)
	web, api := w.quote(webReservation()), w.quote(reservationFor("api", 0))
	assert.Len(t, web.Nodes, 32)
	assert.NotEqual(t, web.Nodes, api.Nodes, "owners do not all crowd onto the same nodes")
	assert.NotEmpty(t, web.Nodes[0].Name)
}

func TestCapacityIsSafeDuringScans(t *testing.T) {
	w := smallWorld(t)
	w.options.Workers = 8
	w.group("g6-standard-4", 10)
	w.scan()
	var owners sync.WaitGroup
	for i := range 4 {
		owners.Go(func() {
			for pods := range 30 {
				r := reservationFor("app"+strconv.Itoa(i), pods%5)
				_, err := w.scaler.Quote(w.ctx, r.Demand)
				assert.NoError(t, errors.Join(err, w.scaler.Reserve(w.ctx, r), w.scaler.Cancel(w.ctx, r.Owner)))
			}
		})
	}
	w.cluster.Add(fake.Deployment("web", 5, "1", ""))
	w.run(5 * time.Minute)
	owners.Wait()
	assert.Empty(t, w.reservations())
}

func TestAQuoteDuringAnOrderCountsItsNodesUntilItFails(t *testing.T) {
	w := smallWorld(t)
	w.group("g6-standard-2", 2)
	w.scan()
	r := reservationFor("web", 4)
	require.NoError(t, w.scaler.Reserve(w.ctx, r))
	var during nodegroup.Quote
	w.cloud.SetAccountLimit(1)
	w.cloud.OnCall(func(call fake.LKECall) fake.LKEFault {
		if call.Op == fake.LKECreatePool {
			during = w.quote(r)
		}
		return fake.LKEFault{}
	})
	w.faulty = true
	w.scan()
	assert.Equal(t, nodegroup.Price{HourlyCost: 0.072, Waiting: 4}, during.Price(4, 0))
	after := w.quote(r)
	require.Len(t, after.Nodes, 1)
	assert.Equal(t, w.instance("new1"), after.Nodes[0].Instance)
	assert.Greater(t, after.Nodes[0].PaidUntil.Sub(w.now()), 55*time.Minute)
}
