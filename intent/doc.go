// Package intent describes a workload and its objectives to planners and actuators.
//
// A [Snapshot] holds one measurement of a workload, and [State] is the read-only
// view of it. [Derive] lays changes over a State without copying it, which is how
// a planner describes where an action would lead.
package intent
