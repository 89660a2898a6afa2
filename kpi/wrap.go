package kpi

import "github.com/trimtab-go/trimtab/internal/plumbing/unwrap"

// As returns the outermost T, such as [Remote], among a source and those that it wraps.
//
// Embedding a Source hides its optional interfaces. A wrapper keeps them by having the
// method Unwrap() Source, as the controller finds them all with As.
func As[T any](source Source) (T, bool) { return unwrap.As[T](source) }
