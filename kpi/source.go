package kpi

import "context"

// Source answers instant queries. It is safe for concurrent use.
type Source interface {
	// Query returns the series that match now. No match is an empty result, not an
	// error, and a scalar is one series without labels. Callers never modify the
	// result. An error's text is shown in an intent's status, so it holds no secret.
	Query(ctx context.Context, query Query) ([]Series, error)
}

// SourceFunc makes a Source of a function.
type SourceFunc func(ctx context.Context, query Query) ([]Series, error)

// Query calls f.
func (f SourceFunc) Query(ctx context.Context, query Query) ([]Series, error) { return f(ctx, query) }

// Remote is a Source that sends each query to an endpoint.
type Remote interface {
	// DefaultEndpoint is where a query without an endpoint goes. If it is empty,
	// a profile that names no endpoint does not resolve.
	DefaultEndpoint() string
}

// CPUUseName is the Name of the query for the cores that a workload's pods use.
const CPUUseName = "cpu-use"

// RangeCheckName is the Name of the query that Meter.CheckRange sends. A Source that
// does not understand PromQL answers it with no series.
const RangeCheckName = "range-check"

// Query is one request to a Source.
type Query struct {
	// Name is a profile's namespace/name, a telemetry query's name, CPUUseName or RangeCheckName.
	Name string
	// Workload is what the query is about.
	Workload Workload
	// Expr is the query's text, with every name filled in.
	Expr string
	// Endpoint is a base URL that the operator allows, or empty for the source's default.
	Endpoint string
}

// Workload names what is measured.
type Workload struct {
	// Kind is the Kubernetes kind, such as "Deployment".
	Kind      string
	Namespace string
	Name      string
}

// Series is one sample of a reply.
type Series struct {
	Labels map[string]string
	Value  Value
}
