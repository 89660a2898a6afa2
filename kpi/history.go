package kpi

import (
	"context"
	"time"
)

// HistoryRange is how far back from its time each UseSample reaches.
const HistoryRange = 5 * time.Minute

// Historian is a Source that knows what containers have used in the past. Sizing needs one.
type Historian interface {
	// History returns each container's samples by its name, oldest first. It covers the pods that the
	// workload had at the time, and no other's. A time with no data has no sample, and no data is no
	// error. Callers ask for at most a day at once, and never modify the result.
	History(ctx context.Context, query HistoryQuery) (map[string][]UseSample, error)
}

// HistoryQuery asks for a sample at Start, and at every Step from then up to End.
type HistoryQuery struct {
	Workload Workload
	// ReplicaSets and Pods name those that the workload has now, for a source that knows pods only by name.
	ReplicaSets, Pods []string
	Start, End        time.Time
	Step              time.Duration
	// Endpoint is a base URL that the operator allows, or empty for the source's default.
	Endpoint string
}

// UseSample is what one container of a workload's pods used in the HistoryRange up to Time.
type UseSample struct {
	Time time.Time
	// CPU is the mean cores of the busiest pod, and TotalCPU those of all the pods together.
	CPU, TotalCPU Value
	// Throttled is the share of its scheduling periods in which a pod ran into its CPU limit, at worst.
	Throttled float64
	// StartCPU is the CPU seconds that a pod which has just started needed for that, at most.
	StartCPU float64
	// Memory is the largest working set of any pod, in bytes.
	Memory Value
}
