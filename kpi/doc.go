// Package kpi measures workloads.
//
// A [Source] answers queries: package prometheus holds the real one, and package
// fake one for tests. A [Meter] resolves each [Profile] to a query, under the
// operator's [Config], and turns the replies into a [Value], which is a finite
// number or unknown with a reason.
package kpi
