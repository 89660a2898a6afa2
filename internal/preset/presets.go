// Package preset reads a workload's requests from the standard series of meshes, gateways and
// libraries, so that nobody has to write a query. It keeps no state and reads no clock.
//
// A [Locator] asks Kubernetes which Services and routes lead to the workload. [Discover] finds the
// preset that has series for it, and their scrape interval. The [Series] that it returns give
// the queries, and read the load, the error rate and a [Histogram] of latency.
package preset

import "slices"

// preset describes the series that one mesh, gateway or library exports.
type preset struct {
	name string
	// families and selectors are alternatives, the best first. Discovery tries each pair.
	families []family
	// selectors returns as many for one target as for any other, so that an index stays valid.
	selectors func(Target) []selector
	// inProcess is true if the application does the counting, which may then include its health probes.
	inProcess bool
	// enableBuckets says how to turn on a histogram that is off by default.
	enableBuckets string
}

// family is a set of metrics that count the same requests.
type family struct {
	requests string
	// errors is the counter of failed requests, if that is not requests. Each of failed selects some of them.
	errors string
	failed []string
	// buckets is the histogram, and unit the milliseconds in one of its units.
	buckets string
	unit    float64
	// only leaves out what is not the service's own work.
	only string
}

const (
	milliseconds, seconds = 1, 1000

	// grpcFaults are the gRPC codes that OpenTelemetry holds against the server.
	grpcFaults      = `"Unknown|DeadlineExceeded|Unimplemented|Internal|Unavailable|DataLoss"`
	grpcFaultsByNum = `"2|4|12|13|14|15"`

	openTelemetry = "opentelemetry"
)

// presets are in order of preference. A mesh sees every request, a gateway those from outside,
// and both see the time that a request waits before the application accepts it.
var presets = []preset{
	{
		name: "istio",
		families: []family{{
			requests: "istio_requests_total", failed: []string{`response_code=~"5.."`, `grpc_response_status=~` + grpcFaultsByNum},
			buckets: "istio_request_duration_milliseconds_bucket", unit: milliseconds,
		}},
		selectors: func(t Target) []selector {
			// Both ends count a request, so the reporter is always fixed.
			workload := match(is("destination_workload_namespace", t.Namespace), is("destination_workload", t.Name))
			return []selector{workload.and(`reporter="destination"`), workload.and(`reporter="waypoint"`), t.byPod().and(`reporter="destination"`)}
		},
	},
	{
		name: "linkerd",
		families: []family{{
			requests: "response_total", failed: []string{`classification="failure"`},
			buckets: "response_latency_ms_bucket", unit: milliseconds,
			only: `direction="inbound",target_port!="4191",route_name!="probe"`,
		}},
		selectors: func(t Target) []selector { return []selector{t.byKind("namespace", "%s"), t.byPod()} },
	},
	{
		name: "ingress-nginx",
		// The first histogram is the backend's time alone. The second includes the time of slow clients.
		families: []family{nginx("response"), nginx("request")},
		selectors: func(t Target) []selector {
			// Without honorLabels, a ServiceMonitor renames both labels and a PodMonitor only the namespace.
			services := t.serviceNames()
			return []selector{
				match(is("exported_namespace", t.Namespace), matches("exported_service", services)),
				match(is("exported_namespace", t.Namespace), matches("service", services), `exported_service=""`),
				match(is("namespace", t.Namespace), matches("service", services), `exported_namespace=""`),
			}
		},
	},
	{
		name:     "traefik",
		families: []family{traefik("http", `code=~"5.."`), traefik("grpc", `code=~`+grpcFaultsByNum)},
		selectors: func(t Target) []selector {
			services := t.traefikServices()
			return []selector{match(matches("exported_service", services)), match(matches("service", services))}
		},
	},
	{
		name: "envoy-gateway",
		families: []family{{
			requests: "envoy_cluster_upstream_rq_total",
			errors:   "envoy_cluster_upstream_rq_xx", failed: []string{`envoy_response_code_class="5"`},
			buckets: "envoy_cluster_upstream_rq_time_bucket", unit: milliseconds,
		}},
		selectors: func(t Target) []selector { return []selector{match(matches("envoy_cluster_name", t.envoyClusters()))} },
	},
	{
		name: openTelemetry, inProcess: true,
		families: []family{{
			requests: "http_server_request_duration_seconds_count", failed: []string{`http_response_status_code=~"5.."`},
			buckets: "http_server_request_duration_seconds_bucket", unit: seconds,
		}, {
			// SDKs from before the stable convention.
			requests: "http_server_duration_milliseconds_count", failed: []string{`http_status_code=~"5.."`},
			buckets: "http_server_duration_milliseconds_bucket", unit: milliseconds,
		}},
		selectors: func(t Target) []selector {
			job := t.Namespace + "/" + t.Name
			return []selector{t.byResource(), t.byPod(), t.byTargetInfo(), match(is("job", job)), match(is("exported_job", job)), t.byBareJob()}
		},
	},
	{
		name: "micrometer", inProcess: true,
		families: []family{{
			requests: "http_server_requests_seconds_count", failed: []string{`status=~"5.."`},
			buckets: "http_server_requests_seconds_bucket", unit: seconds,
			only: `uri!~"/actuator.*"`,
		}},
		selectors:     Target.scraped,
		enableBuckets: "set management.metrics.distribution.percentiles-histogram.http.server.requests=true",
	},
	{
		name: "grpc", inProcess: true,
		families: []family{{
			requests: "grpc_server_handled_total", failed: []string{`grpc_code=~` + grpcFaults},
			buckets: "grpc_server_handling_seconds_bucket", unit: seconds,
			only: `grpc_type="unary",grpc_service!="grpc.health.v1.Health"`,
		}},
		selectors:     Target.scraped,
		enableBuckets: "give the server's metrics the option WithServerHandlingTimeHistogram",
	},
}

func nginx(duration string) family {
	return family{
		requests: "nginx_ingress_controller_requests", failed: []string{`status=~"5.."`},
		buckets: "nginx_ingress_controller_" + duration + "_duration_seconds_bucket", unit: seconds,
	}
}

func traefik(protocol, failed string) family {
	return family{
		requests: "traefik_service_requests_total", failed: []string{failed},
		buckets: "traefik_service_request_duration_seconds_bucket", unit: seconds,
		only: is("protocol", protocol),
	}
}

// Names lists the presets in order of preference.
func Names() []string {
	names := make([]string, len(presets))
	for i := range presets {
		names[i] = presets[i].name
	}
	return names
}

// Exists reports whether a preset has the name.
func Exists(name string) bool { return slices.Contains(Names(), name) }
