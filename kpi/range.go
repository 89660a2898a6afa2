package kpi

import (
	"context"
	"time"
)

// Ranger is a Source that can evaluate a query at past times.
type Ranger interface {
	// QueryRange returns the series that matched, each with its points oldest first. A time
	// with no data has no point, and no data is no error. Callers ask for at most a day at once.
	QueryRange(ctx context.Context, query RangeQuery) ([]RangeSeries, error)
}

// RangeQuery asks for a query's result at Start, and at every Step from then up to End.
type RangeQuery struct {
	Query
	Start, End time.Time
	Step       time.Duration
}

// RangeSeries is one series of a reply to a RangeQuery.
type RangeSeries struct {
	Labels map[string]string
	Points []Point
}

// Point is a series' value at one time. It may be NaN.
type Point struct {
	Time  time.Time
	Value float64
}
