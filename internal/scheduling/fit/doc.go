// Package fit gives the Kubernetes scheduler's verdict on whether a pod fits a node.
//
// Pods that the scheduler cannot tell apart share one [Shape] and are handled by
// count. A [Snapshot] holds nodes and the shapes on them, and every change to it
// can be undone, so that a caller can try a purchase or a drain and take it back.
//
// Only the default scheduler's hard rules are known. A pod with dynamic resource
// claims fits nowhere, so nothing is bought for it and it is never moved.
package fit
