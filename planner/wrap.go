package planner

import "github.com/trimtab-go/trimtab/internal/plumbing/unwrap"

// As returns the outermost T, such as [Memory], among a planner and those that it wraps.
//
// Embedding a Planner hides its optional interfaces. A wrapper keeps them by having the
// method Unwrap() Planner, as the controller finds them all with As.
func As[T any](planner Planner) (T, bool) { return unwrap.As[T](planner) }
