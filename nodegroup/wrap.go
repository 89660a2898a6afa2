package nodegroup

import "github.com/trimtab-go/trimtab/internal/plumbing/unwrap"

// As returns the outermost T, such as [Memory], among a provider and those that it wraps.
//
// Embedding a Provider hides its optional interfaces. A wrapper keeps them by having the
// method Unwrap() Provider, as the autoscaler finds them all with As.
func As[T any](provider Provider) (T, bool) { return unwrap.As[T](provider) }

// GroupAs is [As] for a node group, whose wrappers have the method Unwrap() NodeGroup.
func GroupAs[T any](group NodeGroup) (T, bool) { return unwrap.As[T](group) }
