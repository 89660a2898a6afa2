package kpi

// Type is what a KPI measures.
type Type string

// The types that a KPIProfile may have.
const (
	Latency      Type = "latency"
	Throughput   Type = "throughput"
	Availability Type = "availability"
	Power        Type = "power"
)
