// Package kpitype says what each type of KPI means. A new type of objective is a row
// here, a constant in package kpi, and a value in the KPIProfile's schema.
package kpitype

import "strings"

// Traits are what the meter and the intent controller need to know of a type.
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
}

var types = [...]Traits{
	{name: "latency", LowerIsBetter: true, CapacityHelps: true, PerRequest: true},
	{name: "throughput", CapacityHelps: true, IsLoad: true},
	{name: "availability", CapacityHelps: true, IsShare: true, FromPods: true},
	{name: "power", LowerIsBetter: true},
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

// Names lists the types for a message, as in "latency, throughput or power".
func Names() string {
	var names []string
	for _, each := range &types {
		names = append(names, each.name)
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}
