//go:build controlplane

package preset_test

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
)

// exporter is how one program names and buckets its metrics.
type exporter struct {
	counter, histogram string
	// byClass is a further counter, which alone has the outcome.
	byClass string
	// ok and failed are the labels of each outcome. The histogram lacks them if untimedOutcome.
	ok, failed     string
	untimedOutcome bool
	unit           float64
	bounds         []float64
}

var (
	envoyBounds   = []float64{0.5, 1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000}
	goBounds      = []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}
	traefikBounds = []float64{0.1, 0.3, 1.2, 5}

	istio = exporter{
		counter: "istio_requests_total", histogram: "istio_request_duration_milliseconds", unit: 1, bounds: envoyBounds,
		ok: `response_code="404"`, failed: `response_code="503"`,
	}
	linkerd = exporter{
		counter: "response_total", histogram: "response_latency_ms", unit: 1, bounds: []float64{1, 5, 10, 50, 100, 200, 300, 400, 500, 1000},
		ok: `classification="success"`, failed: `classification="failure"`, untimedOutcome: true,
	}
	nginx = exporter{
		counter: "nginx_ingress_controller_requests", histogram: "nginx_ingress_controller_response_duration_seconds", unit: 1000, bounds: goBounds,
		ok: `status="200"`, failed: `status="502"`,
	}
	traefik = exporter{
		counter: "traefik_service_requests_total", histogram: "traefik_service_request_duration_seconds", unit: 1000, bounds: traefikBounds,
		ok: `code="200"`, failed: `code="500"`,
	}
	envoy = exporter{
		counter: "envoy_cluster_upstream_rq_total", byClass: "envoy_cluster_upstream_rq_xx", histogram: "envoy_cluster_upstream_rq_time", unit: 1, bounds: envoyBounds,
		ok: `envoy_response_code_class="2"`, failed: `envoy_response_code_class="5"`, untimedOutcome: true,
	}
	otel = exporter{
		counter: "http_server_request_duration_seconds_count", histogram: "http_server_request_duration_seconds", unit: 1000,
		bounds: []float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10},
		ok:     `http_response_status_code="200"`, failed: `http_response_status_code="500"`,
	}
	micrometer = exporter{
		counter: "http_server_requests_seconds_count", histogram: "http_server_requests_seconds", unit: 1000,
		bounds: []float64{0.001, 0.111848106, 0.134217727, 0.156587348, 0.178956969, 0.20132659, 0.223696211, 30},
		ok:     `status="200"`, failed: `status="500"`,
	}
	grpc = exporter{
		counter: "grpc_server_handled_total", histogram: "grpc_server_handling_seconds", unit: 1000, bounds: goBounds,
		ok: `grpc_code="NotFound"`, failed: `grpc_code="Unavailable"`, untimedOutcome: true,
	}
)

func (e exporter) with(change func(*exporter)) exporter {
	change(&e)
	return e
}

func (e exporter) outcomes(ok, failed string) exporter {
	e.ok, e.failed = ok, failed
	return e
}

// traffic is what one set of labels counts. The zero values are a scrape every 30 s since 8 minutes ago.
type traffic struct {
	labels           string
	rate, failing    float64
	meanMilliseconds float64
	interval, age    time.Duration
	// lost is a scrape that failed, counted from the first.
	lost int
	// prometheus3 spells a whole bound with ".0".
	prometheus3 bool
}

// history collects samples up to a little after now, so that they stay current while a test runs.
type history struct {
	lines []string
	now   time.Time
}

func (h *history) counter(name, labels string, rate float64, of traffic) {
	interval, age := cmp.Or(of.interval, 30*time.Second), cmp.Or(of.age, 8*time.Minute)
	for i, since := 0, time.Duration(0); since < age+3*time.Minute; i, since = i+1, since+interval {
		if of.lost == 0 || i != of.lost {
			h.lines = append(h.lines, fmt.Sprintf("%s{%s} %g %d", name, labels, 1000*rate+rate*since.Seconds(), h.now.Add(since-age).Unix()))
		}
	}
}

func (h *history) add(e exporter, of traffic) {
	timed := func(labels string, rate float64) {
		for _, bound := range e.bounds {
			le := strconv.FormatFloat(bound, 'f', -1, 64)
			if of.prometheus3 && !strings.Contains(le, ".") {
				le += ".0"
			}
			h.counter(e.histogram+"_bucket", labels+`,le="`+le+`"`, rate*(1-math.Exp(-bound*e.unit/of.meanMilliseconds)), of)
		}
		if len(e.bounds) > 0 {
			h.counter(e.histogram+"_bucket", labels+`,le="+Inf"`, rate, of)
		}
	}
	for outcome, share := range map[string]float64{e.ok: 1 - of.failing, e.failed: of.failing} {
		if share == 0 {
			continue
		}
		h.counter(cmp.Or(e.byClass, e.counter), of.labels+","+outcome, share*of.rate, of)
		if !e.untimedOutcome {
			timed(of.labels+","+outcome, share*of.rate)
		}
	}
	if e.byClass != "" {
		h.counter(e.counter, of.labels, of.rate, of)
	}
	if e.untimedOutcome {
		timed(of.labels, of.rate)
	}
}

const (
	pod      = `namespace="NS",pod="web-7d9c5b6f4-x2k8p"`
	otherPod = `namespace="NS",pod="web-admin-7d9c5b6f4-x2k8p"`
	meshed   = `destination_workload_namespace="NS",destination_workload="web"`
	inbound  = `direction="inbound",target_port="8080",route_name="default"`
	unary    = `grpc_type="unary",grpc_service="shop.Web"`
)

// shape is one way in which a cluster holds the series of the Deployment web, behind the Service site. NS is its namespace.
type shape struct {
	preset   string
	exporter exporter
	labels   string
	// others are series of the same metrics that are not web's requests.
	others []string
	// info are series of target_info.
	info     []string
	interval time.Duration
	target   func(*preset.Target)
}

var shapes = map[string]shape{
	"istio": {
		preset: "istio", exporter: istio, labels: meshed + `,reporter="destination",` + pod, interval: 15 * time.Second,
		others: []string{meshed + `,reporter="source"`, `destination_workload_namespace="NS",destination_workload="web-admin",reporter="destination"`},
	},
	"istio-ambient": {preset: "istio", exporter: istio, labels: meshed + `,reporter="waypoint"`, others: []string{meshed + `,reporter="source"`}},
	"istio-grpc": {
		preset: "istio", labels: meshed + `,reporter="destination"`,
		exporter: istio.outcomes(`response_code="200",grpc_response_status="5"`, `response_code="200",grpc_response_status="14"`),
	},
	"linkerd": {
		preset: "linkerd", exporter: linkerd, labels: `namespace="NS",deployment="web",` + inbound, interval: 10 * time.Second,
		others: []string{
			`namespace="NS",deployment="web",direction="outbound"`,
			`namespace="NS",deployment="web",direction="inbound",target_port="4191"`,
			`namespace="NS",deployment="web",direction="inbound",target_port="8080",route_name="probe"`,
		},
	},
	"linkerd-own-scrape": {preset: "linkerd", exporter: linkerd, labels: pod + "," + inbound, others: []string{otherPod + "," + inbound}},
	"nginx": {
		preset: "ingress-nginx", exporter: nginx, labels: `namespace="ingress",service="metrics",exported_namespace="NS",exported_service="site"`,
		others: []string{`namespace="ingress",service="metrics",exported_namespace="NS",exported_service="web"`},
	},
	"nginx-pod-monitor": {preset: "ingress-nginx", exporter: nginx, labels: `namespace="ingress",exported_namespace="NS",service="site"`},
	"nginx-honor-labels": {
		preset: "ingress-nginx", labels: `namespace="NS",service="site"`, others: []string{`namespace="NS",service="site-admin"`},
		exporter: nginx.outcomes(`status="2xx"`, `status="5xx"`).with(func(e *exporter) { e.histogram = "nginx_ingress_controller_request_duration_seconds" }),
	},
	"traefik": {
		preset: "traefik", exporter: traefik, labels: `service="metrics",exported_service="NS-site-80@kubernetes",protocol="http"`,
		others: []string{
			`service="metrics",exported_service="NS-site-admin-80@kubernetes",protocol="http"`,
			`service="metrics",exported_service="NS-site-80@kubernetes",protocol="websocket"`,
		},
	},
	"traefik-honor-labels": {preset: "traefik", exporter: traefik, labels: `service="NS-site-public@kubernetes",protocol="http"`},
	"traefik-grpc":         {preset: "traefik", exporter: traefik.outcomes(`code="0"`, `code="14"`), labels: `service="NS-site-80@kubernetescrd",protocol="grpc"`},
	"traefik-http-route": {
		preset: "traefik", exporter: traefik, labels: `service="httproute-NS-front-gw-edge-ep-web-0-ab12-svc-NS-site-0@kubernetesgateway",protocol="http"`,
	},
	"traefik-ingress-route": {
		// The hash is the start of the SHA-256 of "abc".
		preset: "traefik", exporter: traefik, labels: `service="NS-shop-example-ba7816bf8f01cfea4141@kubernetescrd",protocol="http"`,
		others: []string{`service="NS-shop-example-0123456789abcdef0123@kubernetescrd",protocol="http"`},
		target: func(t *preset.Target) {
			t.Routes = []preset.Route{{Kind: preset.IngressRoute, Name: "shop.example", Match: "abc"}}
		},
	},
	"envoy": {
		preset: "envoy-gateway", exporter: envoy, labels: `envoy_cluster_name="httproute/NS/front/rule/1"`,
		others: []string{`envoy_cluster_name="httproute/NS/front/rule/0"`, `envoy_cluster_name="httproute/NS/front/rule/10"`},
		target: func(t *preset.Target) { t.Routes = []preset.Route{{Kind: preset.HTTPRoute, Name: "front", Rule: 1}} },
	},
	"otel": {preset: "opentelemetry", exporter: otel, labels: `job="NS/web"`, others: []string{`job="NS/web-admin"`}, interval: time.Minute},
	"otel-promoted": {
		preset: "opentelemetry", exporter: otel, labels: `job="shop",k8s_namespace_name="NS",k8s_deployment_name="web"`, interval: time.Minute,
		others: []string{`job="shop",k8s_namespace_name="NS",k8s_deployment_name="cart"`},
	},
	"otel-target-info": {
		preset: "opentelemetry", exporter: otel, labels: `job="store",instance="a"`, others: []string{`job="store",instance="b"`}, interval: time.Minute,
		info: []string{`job="store",instance="a",k8s_namespace_name="NS",k8s_deployment_name="web"`, `job="store",instance="b",k8s_namespace_name="staging",k8s_deployment_name="web"`},
	},
	"otel-bare-job": {
		preset: "opentelemetry", exporter: otel, labels: `job="till",instance="a"`, others: []string{`job="till",instance="b"`, `job="till",namespace="staging"`},
		info: []string{`job="till",instance="b",k8s_namespace_name="staging"`}, target: func(t *preset.Target) { t.Name = "till" },
	},
	"otel-collector": {preset: "opentelemetry", exporter: otel, labels: `job="collector",exported_job="NS/web"`},
	"otel-old-sdk": {
		preset: "opentelemetry", labels: pod,
		exporter: exporter{
			counter: "http_server_duration_milliseconds_count", histogram: "http_server_duration_milliseconds", unit: 1,
			bounds: []float64{0, 5, 10, 25, 50, 75, 100, 250, 500}, ok: `http_status_code="200"`, failed: `http_status_code="500"`,
		},
	},
	"micrometer": {
		preset: "micrometer", exporter: micrometer, labels: pod + `,service="site",uri="/"`,
		others: []string{pod + `,service="site",uri="/actuator/health"`, otherPod + `,service="site",uri="/"`},
	},
	"micrometer-by-service": {preset: "micrometer", exporter: micrometer, labels: `namespace="NS",service="site",uri="/"`, interval: 2 * time.Minute},
	"grpc": {
		preset: "grpc", exporter: grpc, labels: pod + "," + unary,
		others: []string{pod + `,grpc_type="unary",grpc_service="grpc.health.v1.Health"`, pod + `,grpc_type="bidi_stream",grpc_service="shop.Web"`},
	},
	"grpc-stateful": {
		preset: "grpc", exporter: grpc, labels: `namespace="NS",pod="web-0",` + unary, others: []string{`namespace="NS",pod="web-cache-0",` + unary},
		target: func(t *preset.Target) { t.Kind = "StatefulSet" },
	},
	"grpc-own-kind": {
		preset: "grpc", exporter: grpc, labels: `namespace="NS",pod="a.b",` + unary, others: []string{`namespace="NS",pod="a-b",` + unary},
		target: func(t *preset.Target) { t.Kind, t.Pods = "Rollout", []string{"a.b"} },
	},
}

func webIn(namespace string) preset.Target {
	return preset.Target{
		Workload: kpi.Workload{Kind: "Deployment", Namespace: namespace, Name: "web"},
		Services: []preset.Service{{Name: "site", Ports: []string{"80", "public"}}},
	}
}

func in(namespace, labels string) string { return strings.ReplaceAll(labels, "NS", namespace) }

func serve(t *testing.T, h *history) kpi.Source {
	server := controlplane.StartPrometheus(t)
	server.Backfill(t, h.lines)
	source, err := prometheus.New(prometheus.Options{Endpoint: server.URL, Timeout: time.Minute})
	require.NoError(t, err)
	return source
}

func number(t *testing.T, value kpi.Value) float64 {
	t.Helper()
	known, _ := value.Get()
	require.NoError(t, value.Err())
	return known
}

func TestEveryPresetReadsSeriesOfItsRealShape(t *testing.T) {
	h, covered := &history{now: time.Now()}, map[string]bool{}
	for namespace, s := range shapes {
		covered[s.preset] = true
		// The label marks the true series for the query that the result is compared with.
		h.add(s.exporter, traffic{
			labels: in(namespace, s.labels+`,truth="NS"`), rate: 20, failing: 0.05, meanMilliseconds: 60, interval: s.interval, prometheus3: len(namespace)%2 == 0,
		})
		for _, other := range s.others {
			h.add(s.exporter, traffic{labels: in(namespace, other), rate: 7, failing: 1, meanMilliseconds: 900, interval: s.interval})
		}
		for _, info := range s.info {
			h.counter("target_info", in(namespace, info), 0, traffic{})
		}
	}
	require.Len(t, covered, len(preset.Names()))
	source := serve(t, h)

	for namespace, s := range shapes {
		t.Run(namespace, func(t *testing.T) {
			target := webIn(namespace)
			if s.target != nil {
				s.target(&target)
			}
			series, err := preset.Discover(t.Context(), source, preset.Search{Target: target, Latency: true})
			require.NoError(t, err)
			interval := cmp.Or(s.interval, 30*time.Second)
			assert.Equal(t, s.preset, series.Preset())
			assert.Equal(t, interval, series.Interval)
			assert.Equal(t, max(4*interval, time.Minute), series.Range)

			reading := series.Read(t.Context(), source, true)
			assert.InEpsilon(t, 20, number(t, reading.Load), 1e-6)
			assert.InEpsilon(t, 0.05, number(t, reading.ErrorRate), 1e-6)
			for _, share := range []float64{0.5, 0.9, 0.95, 0.99} {
				want, err := source.Query(t.Context(), kpi.Query{Expr: fmt.Sprintf(
					`%g * histogram_quantile(%g, sum by (le) (rate(%s_bucket{truth=%q}[5m])))`, s.exporter.unit, share, s.exporter.histogram, namespace)})
				require.NoError(t, err)
				assert.InEpsilon(t, number(t, want[0].Value), number(t, reading.Latency.Quantile(share, 200)), 1e-6)
			}
		})
	}
}

func TestDiscoveryInAnUntidyCluster(t *testing.T) {
	const gateway = `exported_namespace="NS",exported_service="site"`
	h := &history{now: time.Now()}
	add := func(namespace string, e exporter, of traffic) {
		of.labels, of.meanMilliseconds = in(namespace, of.labels), 60
		h.add(e, of)
	}
	noBuckets := func(e *exporter) { e.bounds = nil }
	add("idle", istio, traffic{labels: meshed + `,reporter="destination"`})
	add("flawless", nginx, traffic{labels: gateway, rate: 20})
	add("spring", micrometer.with(noBuckets), traffic{labels: pod + `,uri="/"`, rate: 20})
	add("rpc", grpc.with(noBuckets), traffic{labels: pod + "," + unary, rate: 20})
	add("both", micrometer.with(noBuckets), traffic{labels: pod + `,uri="/"`, rate: 20})
	add("both", nginx, traffic{labels: gateway, rate: 5})
	add("moved", nginx, traffic{labels: gateway})
	add("moved", traefik, traffic{labels: `service="NS-site-80@kubernetes",protocol="http"`, rate: 20})
	add("young", nginx, traffic{labels: gateway, rate: 20, interval: 15 * time.Second, age: 30 * time.Second})
	add("lossy", nginx, traffic{labels: gateway, rate: 20, lost: 12})
	source := serve(t, h)
	discover := func(namespace string, search preset.Search) (*preset.Series, preset.Reading) {
		search.Target = webIn(namespace)
		series, err := preset.Discover(t.Context(), source, search)
		require.NoError(t, err, namespace)
		return series, series.Read(t.Context(), source, true)
	}

	_, idle := discover("idle", preset.Search{Latency: true})
	assert.Zero(t, number(t, idle.Load))
	assert.ErrorIs(t, idle.ErrorRate.Err(), kpi.ErrNaN)
	assert.ErrorIs(t, idle.Latency.Quantile(0.95, 250).Err(), kpi.ErrNaN)

	_, flawless := discover("flawless", preset.Search{})
	assert.Zero(t, number(t, flawless.ErrorRate), "there is no series of errors before the first")

	for namespace, advice := range map[string]string{"spring": "percentiles-histogram", "rpc": "WithServerHandlingTimeHistogram"} {
		_, untimed := discover(namespace, preset.Search{Latency: true})
		assert.InEpsilon(t, 20, number(t, untimed.Load), 1e-6)
		assert.ErrorContains(t, untimed.Latency.Quantile(0.95, 250).Err(), advice)
	}
	for want, search := range map[string]preset.Search{"ingress-nginx": {Latency: true}, "micrometer": {}} {
		both, _ := discover("both", search)
		assert.Equal(t, want, both.Preset())
	}
	for want, search := range map[string]preset.Search{"traefik": {PreviousPreset: "ingress-nginx"}, "ingress-nginx": {Only: "ingress-nginx"}} {
		moved, _ := discover("moved", search)
		assert.Equal(t, want, moved.Preset())
	}
	for namespace, want := range map[string]time.Duration{"young": 15 * time.Second, "lossy": 30 * time.Second} {
		series, _ := discover(namespace, preset.Search{})
		assert.Equal(t, want, series.Interval, namespace)
	}

	// Each would match the series of "flawless", or break the query, if it did not stay text.
	for _, name := range []string{`.*`, `s.te`, `x|site`, `x"} or nginx_ingress_controller_requests{a!="`, `x\`, "x\n#", "x`'%s"} {
		for _, kind := range []string{"Deployment", name} {
			_, err := preset.Discover(t.Context(), source, preset.Search{Target: preset.Target{
				Workload: kpi.Workload{Kind: kind, Namespace: "flawless", Name: name}, Pods: []string{name},
				Services: []preset.Service{{Name: name, Ports: []string{name}}},
				Routes:   []preset.Route{{Kind: preset.HTTPRoute, Name: name}, {Kind: preset.IngressRoute, Name: name}},
			}})
			assert.ErrorIs(t, err, kpi.ErrNoSeries, name)
		}
	}
}
