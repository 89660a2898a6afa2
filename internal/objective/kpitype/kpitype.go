// Package kpitype says what each type of KPI means. A new type of objective is a row
// here, a constant in package kpi, and a value in the KPIProfile's schema.
package kpitype

import "strings"

// Traits are what the meter, the intent controller and the planners need to know of a type.
type Traits struct {
	name string
	// LowerIsBetter is true if the target is a maximum, unless the profile says otherwise.
	LowerIsBetter bool
	// CapacityHelps is true if more or larger pods can bring the value to its target.
	CapacityHelps bool
	// IsLoad is true for the type that supplies the workload's load.
	IsLoad bool
	// PerRequest is true for a statistic over requests, such as a quantile. An idle service has none.
	PerRequest bool
	// IsShare is true for a value that runs from 0 to 1, or from 0 to 100.
	IsShare bool
	// FromPods is true if pod failures give the value when the profile has no query.
	FromPods bool
	// IsLatency is true for the time that requests take, which rises with the demand on each pod.
	IsLatency bool
	// IsQueue is true for work that waits for the pods. It sums up past shortfalls, so it says
	// nothing of the demand on a pod now. The load is then the rate at which work arrives.
	IsQueue bool
	// IsAge is true for a queue that is measured by its oldest item's wait in seconds, and not in items.
	IsAge bool
	// IsGuard is true for a sign of ill health with many causes. While it is missed nothing
	// shrinks and nothing is learned, and capacity is added only if the pods are busy.
	IsGuard bool
	// IsUtilization is true for the percentage of their CPU requests that the pods use.
	IsUtilization bool
}

var types = [...]Traits{
	{name: "latency", LowerIsBetter: true, CapacityHelps: true, PerRequest: true, IsLatency: true},
	{name: "throughput", CapacityHelps: true, IsLoad: true},
	{name: "availability", CapacityHelps: true, IsShare: true, FromPods: true},
	{name: "power", LowerIsBetter: true},
	{name: "backlog", LowerIsBetter: true, CapacityHelps: true, IsQueue: true},
	{name: "queue-age", LowerIsBetter: true, CapacityHelps: true, IsQueue: true, IsAge: true},
	{name: "errors", LowerIsBetter: true, PerRequest: true, IsShare: true, IsGuard: true},
	{name: "cpu", LowerIsBetter: true, CapacityHelps: true, IsUtilization: true},
}

// Of returns the traits of a kpi.Type. An unknown type has the zero Traits.
func Of[T ~string](name T) Traits {
	for _, each := range &types {
		if each.name == string(name) {
			return each
		}
	}
	return Traits{}
}

// InProfile reports whether a KPIProfile may have the type. Utilization is only built in.
func (t Traits) InProfile() bool { return t.name != "" && !t.IsUtilization }

// Names lists a profile's types for a message, as in "latency, throughput or power".
func Names() string {
	var names []string
	for _, each := range &types {
		if each.InProfile() {
			names = append(names, each.name)
		}
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}
