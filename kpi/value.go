package kpi

import (
	"errors"
	"math"
	"strconv"
)

// Reasons for an unknown Value that callers branch on, with errors.Is.
var (
	// ErrNotMeasured is the reason of the zero Value.
	ErrNotMeasured = errors.New("not measured")
	// ErrNoSeries means that the query ran and matched nothing.
	ErrNoSeries = errors.New("the query returned no series")
	// ErrInvalidQuery means that the query does not parse, or does not give one number.
	ErrInvalidQuery = errors.New("the query is not valid")
	// ErrNaN is what a quantile over no requests gives.
	ErrNaN = errors.New("the value is NaN")
)

var errInfinite = errors.New("the value is infinite")

// Value is a finite measurement, or unknown with a reason. The zero Value is unknown.
type Value struct {
	number float64
	known  bool
	reason error
}

// Known returns number as a Value. NaN and infinity come back unknown.
func Known(number float64) Value {
	switch {
	case math.IsNaN(number):
		return Unknown(ErrNaN)
	case math.IsInf(number, 0):
		return Unknown(errInfinite)
	}
	return Value{number: number, known: true}
}

// Unknown returns a Value that is missing for the given reason.
func Unknown(reason error) Value { return Value{reason: reason} }

// Get returns the number and whether there is one.
func (v Value) Get() (float64, bool) { return v.number, v.known }

// Err says why the value is unknown. It is nil for a known value.
func (v Value) Err() error {
	if !v.known && v.reason == nil {
		return ErrNotMeasured
	}
	return v.reason
}

// String returns the number to six digits, or "unknown".
func (v Value) String() string {
	if !v.known {
		return "unknown"
	}
	return strconv.FormatFloat(v.number, 'g', 6, 64)
}
