package intent

import "github.com/trimtab-go/trimtab/kpi"

// Objective is a target for one KPI, with the KPI's value in a given State.
type Objective struct {
	Type     kpi.Type
	Minimize bool
	Target   float64
	// Tolerance is a share of Target: 0.1 lets a minimized target of 10 reach 11.
	Tolerance float64
	// Value is measured in a current State, and equals Target in a desired one.
	Value kpi.Value
	// MeasuredBy is the namespace/name of the KPIProfile, or a built-in KPI as in "builtin:p95".
	MeasuredBy string
}

// Bound is the worst value that still meets the objective.
func (o Objective) Bound() float64 {
	if o.Minimize {
		return o.Target * (1 + o.Tolerance)
	}
	return o.Target * (1 - o.Tolerance)
}

// Placeholder reports whether the objective is there only to be measured: a
// throughput of 0 that supplies the load, or a latency of 0 that nobody has filled in.
func (o Objective) Placeholder() bool { return o.Target == 0 }

// Missed reports whether the value is known and beyond the bound. A placeholder is never missed.
func (o Objective) Missed() bool {
	value, known := o.Value.Get()
	switch {
	case !known || o.Placeholder():
		return false
	case o.Minimize:
		return value > o.Bound()
	default:
		return value < o.Bound()
	}
}
