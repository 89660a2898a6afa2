package kpi

// Type is what a KPI measures.
type Type string

// The types that a KPIProfile may have.
const (
	Latency      Type = "latency"
	Throughput   Type = "throughput"
	Availability Type = "availability"
	Power        Type = "power"
	// Backlog is the number of items in a queue.
	Backlog Type = "backlog"
	// QueueAge is how long a queue's oldest item has waited, in seconds.
	QueueAge Type = "queue-age"
	// Errors is the share of requests that fail.
	Errors Type = "errors"
)

// CPU is the percentage of their CPU requests that the pods use. It is built in, and no KPIProfile has it.
const CPU Type = "cpu"
