package scan

import (
	"time"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
)

// Result is what a scan found. Its JSON is what --json prints.
type Result struct {
	// Generated is true if the cluster is not a real one.
	Generated bool   `json:"generated"`
	ClusterID int    `json:"cluster_id,omitempty"`
	Region    string `json:"region,omitempty"`
	Prices    string `json:"prices"`
	// History is the span that both bills cover. It is nil if they are of one moment.
	History *Span `json:"history,omitempty"`

	Current  Bill `json:"current"`
	Proposed Bill `json:"proposed"`
	// Savings add up to the difference of the two bills, to the cent.
	Savings   Savings    `json:"savings"`
	Pools     []Pool     `json:"pools"`
	Workloads []Workload `json:"workloads"`
	Blockers  []Blocker  `json:"blockers"`
	Gaps      gap.List   `json:"gaps"`
}

// Span is a time in the past.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Confidence is how far a figure can be relied on.
type Confidence string

// The levels. A figure with None is not estimated, and is 0.
const (
	High   Confidence = "high"
	Medium Confidence = "medium"
	Low    Confidence = "low"
	None   Confidence = "none"
)

// Figure is dollars a month, with what they rest on.
type Figure struct {
	Dollars    float64    `json:"dollars_per_month"`
	Confidence Confidence `json:"confidence"`
	Basis      string     `json:"basis"`
}

// Bill is that of the nodes alone.
type Bill struct {
	Figure
	MeanNodes float64 `json:"mean_nodes"`
	// Nodes and Hourly have a value for each step of the History.
	Nodes  []float64 `json:"-"`
	Hourly []float64 `json:"-"`
}

// Savings are each on top of those before. A negative one is a cost.
type Savings struct {
	Packing     Figure `json:"packing"`
	RightSizing Figure `json:"right_sizing"`
	Scaling     Figure `json:"scaling"`
}

// Pool is a pool, with the limits that it had in the replay.
type Pool struct {
	ID      int    `json:"id"`
	Type    string `json:"type"`
	Nodes   int    `json:"nodes"`
	MinSize int    `json:"min_size"`
	MaxSize int    `json:"max_size"`
	// SafeMinSize is the cloud-config's. It is above MinSize if pods request too little for packing to be safe.
	SafeMinSize int `json:"safe_min_size"`
}

// Workload is one service, today and with Trimtab.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	HPA       string `json:"hpa,omitempty"`
	// Metrics names the standard series that count its requests.
	Metrics  string `json:"metrics,omitempty"`
	Current  Size   `json:"current"`
	Proposed Size   `json:"proposed"`
	// Latency is nil unless the history supports an objective.
	Latency *Latency `json:"latency,omitempty"`
	// Intent is nil if the workload is left as it is.
	Intent     *v1alpha1.IntentSpec `json:"intent,omitempty"`
	Confidence Confidence           `json:"confidence"`
	Notes      []string             `json:"notes,omitempty"`
}

// Size is a workload's replicas, and what each pod requests.
type Size struct {
	MeanReplicas float64 `json:"mean_replicas"`
	Cores        float64 `json:"cpu_request_cores"`
	Memory       float64 `json:"memory_request_bytes"`
	// Replicas has a value for each step of the History.
	Replicas []float64 `json:"-"`
}

// Latency is an objective for the p95, and how it fared over the History.
type Latency struct {
	Objective float64 `json:"p95_ms"`
	// PerPod is the most requests a second that a pod was seen to take within the objective.
	PerPod float64 `json:"requests_per_pod"`
	// Missed is measured. AtRisk adds the minutes in which Trimtab's pods had more load than PerPod.
	Missed int `json:"missed_minutes"`
	AtRisk int `json:"minutes_at_risk"`
}

// Blocker is one reason for which nodes stay when the load is at its lowest.
type Blocker struct {
	// Reason is the autoscaler's code, as in its status.
	Reason  string   `json:"reason"`
	Nodes   int      `json:"nodes"`
	Dollars float64  `json:"dollars_per_month"`
	Details []string `json:"details"`
	Advice  string   `json:"advice,omitempty"`
}
