package kpi

// Config is the operator's part in measuring. With the zero Config every profile
// brings its own query and uses the source's default endpoint.
type Config struct {
	// Queries override the profiles of the same names. See LoadQueries.
	Queries Queries
	// AllowedEndpoints are those that a profile may name, beside the source's
	// default and the endpoints in Queries.
	AllowedEndpoints []string
	Telemetry        Telemetry
	// CPUUseQuery replaces the query for the cores that a workload's ready pods use
	// together, which reads cAdvisor's metrics by default. %[1]s stands for the
	// namespace, %[2]s for a regular expression of the pods, %[3]s for the
	// container and %[4]s for the number of pods.
	CPUUseQuery string
	// SkipCPUUse leaves CPU use unknown and saves its query.
	SkipCPUUse bool
}

// Queries holds the operator's queries by profile, as namespace/name.
type Queries map[string]Template

// Template is a query that serves any workload.
type Template struct {
	// Query holds four %s: namespace, lower-case kind, workload name and kind again.
	// %[3]s picks one by number, and %% is a percent sign.
	Query string
	// Endpoint is a Prometheus URL, or empty for the source's default.
	Endpoint string
}

// Telemetry describes data about the nodes under a workload, for planners and actuators that use it.
type Telemetry struct {
	// Endpoint is a Prometheus URL, or empty for the source's default.
	Endpoint string
	// HostLabel names the host in the replies. The default is "instance".
	HostLabel string
	// Queries holds each query by name. %s, or %[1]s several times, stands for a
	// regular expression of the pods' nodes.
	Queries map[string]string
}
