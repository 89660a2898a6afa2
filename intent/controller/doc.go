// Package controller runs the loop that keeps workloads at their objectives.
//
// At an interval, and when an intent, a profile or a pod's health changes, it makes
// a pass for each intent: it measures the workload, asks the planner for a plan,
// performs it, traces it and reports it in the intent's status and Events.
//
// The controller keeps a plan safe, whoever made it. It refuses an action that passes
// a limit or a disruption budget, or that takes capacity away while an objective is
// unknown. It narrows the limits to what quotas and other admission allow, and it
// only observes a workload that something else scales.
//
// This package wires the parts together. Each decision is a package under internal,
// and internal/reconcile runs them in order.
package controller
