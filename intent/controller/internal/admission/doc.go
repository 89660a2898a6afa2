// Package admission decides what the API server will let a workload have: the
// requests that its pods really get, and how many of what size may exist.
//
// It foresees LimitRanges and ResourceQuotas, and learns of any other policy from
// its refusals. It does no I/O.
package admission
