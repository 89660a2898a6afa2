package controller_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/astar"
)

// meshWorld is a world whose intent has the short form, and whose requests a mesh counts.
type meshWorld struct {
	*world
	traffic  fake.Requests
	unmeshed bool
	// searches counts the discoveries.
	searches int
}

func newMeshWorld(t *testing.T) *meshWorld {
	w := &meshWorld{world: newWorld(t), traffic: fake.Requests{Load: 50, P95: 120}}
	w.source.SetRequests(func(kpi.Workload) (fake.Requests, bool) { return w.traffic, !w.unmeshed })
	w.source.Handle(preset.JobsQuery, func(context.Context, kpi.Query) ([]kpi.Series, error) {
		w.searches++
		return nil, nil
	})
	w.want(v1alpha1.Objective{Name: "p95", Value: 250, MeasuredBy: "builtin:p95"})
	return w
}

func (w *meshWorld) want(objectives ...v1alpha1.Objective) {
	w.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives = objectives })
}

func (w *meshWorld) metrics() v1alpha1.MetricsStatus {
	metrics := w.intent("web").Status.Metrics
	require.NotNil(w.t, metrics)
	return *metrics
}

func TestTheShortFormBringsLoadErrorsAndItsRange(t *testing.T) {
	w := newMeshWorld(t)
	w.traffic.ErrorRate, w.traffic.ScrapeInterval = 0.02, 30*time.Second
	w.source.Set(kpi.CPUUseName, 1.5)
	w.start()

	assert.Equal(t, "True Met: every objective is met", w.met())
	assert.Equal(t, v1alpha1.MetricsStatus{
		Name: "istio", ScrapeInterval: "30s", Range: "2m", Load: new(50.0), ErrorRate: new(0.02),
		Series: `istio_requests_total{destination_workload_namespace="default",destination_workload="web",reporter="destination"}`,
	}, w.metrics())
	listed := w.intent("web").Status.Objectives
	require.Len(t, listed, 1)
	assert.InDelta(t, 160, *listed[0].Value, 1)
	assert.Empty(t, listed[0].Reason, "250 is a bucket's bound")

	given := maps.Collect(w.last().Current.Objectives())["builtin:errors"]
	assert.True(t, given.Placeholder())
	assert.Equal(t, kpi.Known(0.02), given.Value)
	assert.Equal(t, kpi.Known(50), w.last().Current.Load())
	assert.Equal(t, kpi.Known(1.5), w.seen().CPUUse)
	assert.Equal(t, 2*time.Minute, w.seen().SettleTime)

	w.traffic.P95 = 251
	w.run(interval)
	assert.Contains(t, w.met(), "False Missed: p95 is 25")
	w.traffic.Load = 0
	w.run(interval)
	assert.Equal(t, "True Idle: the service is idle", w.met())
	assert.True(t, w.seen().Idle && w.seen().MayShrink)
}

func TestEveryBuiltinIsMeasured(t *testing.T) {
	w := newMeshWorld(t)
	w.traffic.ErrorRate = 0.02
	w.want(
		v1alpha1.Objective{Name: "a", Value: 50, MeasuredBy: "builtin:p50"}, v1alpha1.Objective{Name: "b", Value: 100, MeasuredBy: "builtin:p90"},
		v1alpha1.Objective{Name: "c", Value: 200, MeasuredBy: " Builtin:P95"}, v1alpha1.Objective{Name: "d", Value: 200, Tolerance: 0.25, MeasuredBy: "builtin:p99"},
		v1alpha1.Objective{Name: "e", Value: 0.01, MeasuredBy: "builtin:errors"})
	w.start()
	assert.Equal(t, "False Missed: e is 0.02, above 0.01", w.met())
	assert.Len(t, maps.Collect(w.last().Current.Objectives()), 5)
	listed := w.intent("web").Status.Objectives
	for i, want := range []float64{28.6, 95.5, 160.5, 235, 0.02} {
		assert.InEpsilon(t, want, *listed[i].Value, 0.01, listed[i].Name)
		if listed[i].Name != "c" {
			assert.Empty(t, listed[i].Reason, listed[i].Name)
		}
	}
	assert.Contains(t, listed[2].Reason, "a real p95 of 150, and is sized for that; the nearest bounds, 100 and 250")
	assert.Empty(t, w.told("SuspectMeasurement"))
}

func TestDiscoveryIsRareAndRecovers(t *testing.T) {
	w := newMeshWorld(t)
	w.unmeshed, w.planner = true, wantsReplicas(2)
	w.start().run(5 * time.Minute)
	assert.Contains(t, w.met(), "Unknown NotMeasured: p95 is unknown: no standard series count the requests of Deployment default/web: tried istio, ")
	assert.Equal(t, 1, strings.Count(w.met(), "is unknown"))
	assert.Empty(t, w.metrics().Name)
	assert.EqualValues(t, 4, w.replicas())
	assert.Equal(t, 6, w.searches)

	w.unmeshed = false
	w.run(time.Minute)
	assert.Equal(t, "istio", w.metrics().Name)
	w.run(2 * time.Minute)
	assert.EqualValues(t, 2, w.replicas())

	w.searches = 0
	lists := slices.DeleteFunc(w.requestsDuring(func() { w.run(30 * time.Minute) }), func(r fake.Request) bool { return r.Resource != "services" })
	assert.Equal(t, 3, w.searches)
	assert.Len(t, lists, 3)

	w.source.SetOutage(errors.New("connection refused"))
	w.run(11 * time.Minute)
	assert.Contains(t, w.met(), "p95 is unknown: connection refused")
	w.start()
	assert.Equal(t, "istio", w.metrics().Name, "the choice outlasts an outage and a restart")
	w.source.SetOutage(nil)
	w.run(interval)
	assert.Contains(t, w.met(), "True Met")

	w.unmeshed = true
	w.run(interval)
	assert.Contains(t, w.met(), "the query returned no series (istio: sum(rate(istio_requests_total{")
	w.run(2 * time.Minute)
	assert.Contains(t, w.met(), "tried istio")
	w.unmeshed = false
	w.run(time.Minute)
	assert.Contains(t, w.met(), "True Met")
}

func TestSeriesThatNoLongerBelongToTheWorkloadAreNotRead(t *testing.T) {
	w := newMeshWorld(t)
	w.start()
	// They still have requests, as those of a Service that was switched to other pods do.
	w.source.Unset(preset.DiscoveryQuery)
	w.run(11 * time.Minute)
	assert.Contains(t, w.met(), "p95 is unknown: no standard series")
}

func TestSeriesAreReadAlthoughTheirIntervalCannotBe(t *testing.T) {
	w := newMeshWorld(t)
	w.source.Fail(preset.IntervalQuery, errors.New("too many samples"))
	w.start()
	assert.Contains(t, w.met(), "True Met")
	assert.Equal(t, "4m", w.metrics().Range)
	assert.Equal(t, "the scrape interval is unknown: too many samples", w.metrics().Message)

	w.source.Set(preset.IntervalQuery, 15)
	w.run(time.Minute)
	assert.Equal(t, "1m", w.metrics().Range)
}

func TestTheChoiceOfSeriesOutlastsARestartButNotItsTraffic(t *testing.T) {
	w := newMeshWorld(t)
	w.Add(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "site"}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}}})
	mesh, gateway := 0.0, 50.0
	w.source.Handle(preset.DiscoveryQuery, func(context.Context, kpi.Query) ([]kpi.Series, error) {
		return slices.Concat(preset.DiscoveryReply("istio", mesh), preset.DiscoveryReply("ingress-nginx", gateway)), nil
	})
	w.start()
	assert.Equal(t, `nginx_ingress_controller_requests{exported_namespace="default",exported_service=~"site"}`, w.metrics().Series)

	mesh = 50
	w.start().run(2 * time.Minute)
	assert.Equal(t, "ingress-nginx", w.metrics().Name)

	// Discovery looks further back than a read, so it sees the old traffic for a while.
	w.traffic.Load = 0
	w.run(3 * time.Minute)
	gateway = 0
	w.run(time.Minute)
	assert.Equal(t, "istio", w.metrics().Name)

	w.edit(func(i *v1alpha1.Intent) { i.Spec.Metrics = "traefik" })
	w.step()
	assert.Contains(t, w.met(), `traefik has no series for Deployment default/web: tried traefik_service_requests_total{exported_service=~"`)
	assert.Empty(t, w.metrics().Name)
}

func TestBuiltinsWorkWithoutTheRightToListServices(t *testing.T) {
	w := newMeshWorld(t)
	w.failing("list", "services", apierrors.NewForbidden(corev1.Resource("services"), "", errors.New("RBAC")))
	w.start()
	assert.Contains(t, w.met(), "True Met")
	assert.Contains(t, w.metrics().Message, "no permission to list services")
}

func TestNamedMetricsSupplyTheLoadOfProfiles(t *testing.T) {
	w := newMeshWorld(t)
	w.traffic.Load = 7
	w.want(v1alpha1.Objective{Name: "latency", Value: 200, MeasuredBy: "p95"})
	w.start()
	assert.Nil(t, w.intent("web").Status.Metrics)
	assert.Zero(t, w.searches)

	w.edit(func(i *v1alpha1.Intent) { i.Spec.Metrics = "istio" })
	w.step()
	assert.Equal(t, kpi.Known(7), w.last().Current.Load())
	w.unmeshed = true
	w.run(interval)
	assert.True(t, w.seen().MayShrink, "nobody asked for what is missing")

	w.unmeshed = false
	w.want(v1alpha1.Objective{Name: "p95", Value: 250, MeasuredBy: "builtin:p95"}, v1alpha1.Objective{Name: "load", MeasuredBy: "rps"})
	w.step()
	assert.Equal(t, kpi.Known(50), w.last().Current.Load(), "a throughput objective wins")

	w.Add(profile("queue", kpi.Backlog))
	w.want(v1alpha1.Objective{Name: "p95", Value: 250, MeasuredBy: "builtin:p95"}, v1alpha1.Objective{Name: "queue", Value: 10, MeasuredBy: "queue"})
	w.step()
	assert.Error(t, w.last().Current.Load().Err(), "requests are not a queue's arrivals")
}

func TestFastFailuresAreNotTakenForRoom(t *testing.T) {
	replicasAfter := func(errorRate float64) int32 {
		w := newMeshWorld(t)
		w.planner, w.traffic = astar.New(w.actuators, astar.Options{}), fake.Requests{Load: 200, P95: 200}
		w.edit(func(i *v1alpha1.Intent) { i.Spec.Limits.MaxReplicas = new(int32(4)) })
		w.source.Set(kpi.CPUUseName, 1.5)
		w.start().run(10 * time.Minute)
		w.traffic.P95, w.traffic.ErrorRate = 60, errorRate
		w.source.Set(kpi.CPUUseName, 0.4)
		w.run(40 * time.Minute)
		return w.replicas()
	}
	assert.Less(t, replicasAfter(0), int32(4), "requests that have become cheap need fewer pods")
	assert.EqualValues(t, 4, replicasAfter(0.7))
}

func TestTheSettleTimeFollowsTheRangeUnlessItIsGiven(t *testing.T) {
	for query, want := range map[string]time.Duration{
		"rate(a[30s])": time.Minute, "rate(a[1m])": time.Minute, "rate(a[1m]) / rate(b[5m])": 5 * time.Minute, "rate(a[2m]) / rate(a[30d])": 2 * time.Minute,
	} {
		w := newWorld(t)
		ranged := profile("ranged", kpi.Latency)
		ranged.Spec.Query = query
		w.Add(ranged)
		w.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives[0].MeasuredBy = "ranged" })
		assert.Equal(t, want, w.start().seen().SettleTime, query)

		w.source.Set("ranged", 100)
		w.run(want - interval)
		assert.False(t, w.seen().MayShrink, query)
		w.run(interval)
		assert.True(t, w.seen().MayShrink, query)

		w.options.Settle = time.Minute
		assert.Equal(t, time.Minute, w.start().seen().SettleTime, query)
	}
}

func TestNewPodsGetTimeToBeScrapedBeforeTheFallback(t *testing.T) {
	for name, begin := range map[string]func(*meshWorld){
		"after a night": func(*meshWorld) {},
		"after a restart just then": func(w *meshWorld) {
			w.run(time.Minute)
			w.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newMeshWorld(t)
			w.edit(func(i *v1alpha1.Intent) { i.Spec.FallbackReplicas = new(int32(8)) })
			wakes := w.schedule("night", 0, time.Hour, unset, 0).Add(time.Hour)
			w.start()
			w.unmeshed = true
			w.runUntil(wakes)
			begin(w)
			w.run(5 * time.Minute)
			assert.EqualValues(t, 4, w.replicas(), "Prometheus may scrape only once a minute")
			w.run(6 * time.Minute)
			assert.EqualValues(t, 8, w.replicas(), "by now the series are overdue")
		})
	}
}

func TestTheSeriesOfASleepingWorkloadAreNotMissed(t *testing.T) {
	w := newMeshWorld(t)
	wakes := w.schedule("night", 0, time.Hour, unset, 0).Add(time.Hour)
	w.start()
	w.unmeshed, w.searches = true, 0
	w.runUntil(wakes.Add(-time.Minute))
	assert.LessOrEqual(t, w.searches, 6)
	assert.Equal(t, "asleep: there are no pods to measure", w.intent("web").Status.Objectives[0].Reason)
	assert.Equal(t, v1alpha1.MetricsStatus{Name: "istio"}, w.metrics())
	w.unmeshed = false
	w.run(2 * time.Minute)
	assert.Contains(t, w.met(), "True Met")
}

func TestBadBuiltinsAreNamed(t *testing.T) {
	for want, change := range map[string]func(*v1alpha1.IntentSpec){
		`measuredBy is "builtin:p75", not one of builtin:p50, `: func(s *v1alpha1.IntentSpec) { s.Objectives[0].MeasuredBy = "builtin:p75" },
		"the built-in objective is written builtin:p99":         func(s *v1alpha1.IntentSpec) { s.Objectives[0].MeasuredBy = "p99" },
		"write 0.01 for 1%": func(s *v1alpha1.IntentSpec) { s.Objectives[0].MeasuredBy, s.Objectives[0].Value = "builtin:errors", 1 },
		`spec.metrics is "nginx", not one of istio, linkerd, ingress-nginx`: func(s *v1alpha1.IntentSpec) { s.Metrics = "nginx" },
	} {
		w := newMeshWorld(t)
		w.edit(func(i *v1alpha1.Intent) { change(&i.Spec) })
		assert.Contains(t, w.start().met(), want)
	}
}
