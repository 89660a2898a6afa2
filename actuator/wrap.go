package actuator

import "github.com/trimtab-go/trimtab/internal/plumbing/unwrap"

// As returns the outermost T, such as [Pricer], among an actuator and those that it wraps.
//
// Embedding an Actuator hides its optional interfaces. A wrapper keeps them by having the
// method Unwrap() Actuator, as the controller and the shipped planners find them all with As.
func As[T any](actuator Actuator) (T, bool) { return unwrap.As[T](actuator) }
