// Package trace reads request-rate traces, in the forms in which people save them, and generates one.
package trace

import (
	"fmt"
	"math"
	"math/rand/v2"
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
	// seconds starts at 0 and rises. There are at least two rows.
	seconds, rates []float64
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

// Generated returns two made-up days, always the same: a daily cycle with a
// midday and an evening peak, slow noise, and one surge a day.
func Generated() Trace {
	const minutesPerDay = 24 * 60
	random := rand.New(rand.NewPCG(1, 2))
	t := Trace{Name: "the built-in generated trace"}
	var noise float64
	for minute := range 2 * minutesPerDay {
		hour := float64(minute%minutesPerDay) / 60
		surgeHour := 10 + 6*float64(minute/minutesPerDay)
		noise = 0.95*noise + 0.012*random.NormFloat64()
		rate := 0.12 + 0.5*bump(hour, 12.5, 3) + 0.75*bump(hour, 20, 2) + 0.3*bump(hour, surgeHour, 0.3)
		t.seconds = append(t.seconds, float64(60*minute))
		t.rates = append(t.rates, rate*math.Exp(noise))
	}
	return t
}

// bump is a bell curve of height 1 on a 24-hour clock.
func bump(hour, centre, width float64) float64 {
	distance := math.Remainder(hour-centre, 24) / width
	return math.Exp(-distance * distance / 2)
}
