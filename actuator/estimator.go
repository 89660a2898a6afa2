package actuator

import "github.com/trimtab-go/trimtab/intent"

// Estimator is an Actuator that has a model of each workload, and so knows what a change of its
// setting would do to that one. An [Effector] instead knows one factor for every workload.
type Estimator interface {
	// Estimate returns the factor by which settings would multiply the named objective's value,
	// compared with the setting that was last observed, for which it is 1. It does no I/O.
	Estimate(subject intent.Subject, settings intent.Settings, objective string) float64
}
