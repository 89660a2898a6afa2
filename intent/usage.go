package intent

// CPUUsage is what lies behind the value of an objective of type [kpi.CPU]. It counts whole pods,
// with their sidecars, unless the intent names a container.
type CPUUsage struct {
	// Pods is how many were counted. They use Cores together, and each requests Request cores on average.
	Pods           int32
	Cores, Request float64
	// Unseen is how many ready pods were not counted, as they are still warming up or have no sample.
	Unseen int32
}

// Percent is the share of their requests that the counted pods use.
func (u CPUUsage) Percent() float64 { return 100 * u.Cores / (u.Request * float64(u.Pods)) }
