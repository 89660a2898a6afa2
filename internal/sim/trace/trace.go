// Package trace reads request-rate traces, in the forms in which people save them, and generates others.
package trace

import (
	"fmt"
	"slices"
	"time"
)

// Limits on a trace.
const (
	MaxBytes  = 64 << 20
	MaxRows   = 2_000_000
	MinLength = 10 * time.Minute
	MaxLength = 3660 * 24 * time.Hour
)

// Trace is a request rate over time.
type Trace struct {
	// Name says where it came from.
	Name string
	// timeName and rateName are the columns that were read from a file.
	timeName, rateName string
	// seconds starts at 0 and rises. There are at least two rows.
	seconds, rates []float64
}

// Source says what was read from a file, so that a wrong column or unit shows.
func (t Trace) Source() string {
	return fmt.Sprintf("Read from %s: %.60q by %.40q, %d rows over %.4g days", t.Name, t.rateName, t.timeName, len(t.rates), t.Length().Hours()/24)
}

// Length runs to the end of the last row's interval, which is as long as the one before it.
func (t Trace) Length() time.Duration { return time.Duration(t.end() * float64(time.Second)) }

func (t Trace) end() float64 {
	last := len(t.seconds) - 1
	return 2*t.seconds[last] - t.seconds[last-1]
}

// Resample interpolates n rates, a step apart, and scales them so that the highest is peak.
func (t Trace) Resample(from, step time.Duration, n int, peak float64) ([]float64, error) {
	rates := make([]float64, n)
	row := 0
	for i := range rates {
		at := (from + time.Duration(i)*step).Seconds()
		for row+1 < len(t.seconds) && t.seconds[row+1] <= at {
			row++
		}
		rates[i] = t.rates[row]
		if row+1 < len(t.seconds) {
			rates[i] += (t.rates[row+1] - t.rates[row]) * ((at - t.seconds[row]) / (t.seconds[row+1] - t.seconds[row]))
		}
	}
	highest := slices.Max(rates)
	if highest == 0 {
		return nil, fmt.Errorf("%s: every rate in the replayed days is 0, so there is no peak to scale", t.Name)
	}
	for i := range rates {
		rates[i] = rates[i] / highest * peak
	}
	return rates, nil
}
