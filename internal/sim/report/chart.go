package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// The plot area, in the units of the SVG view box.
const (
	plotWidth = 1000.0
	maxPoints = 672
)

type chart struct {
	Title, Unit string
	Height      float64
	Lines       []line
	Y           []tick
	// Objective is the height of the objective's line, or 0 for none.
	Objective float64
	Strips    []strip
	top       float64
}

type line struct {
	// Run is the index of the run, which picks the colour, or -1 for the load.
	Run  int
	Path string
}

type tick struct {
	At    float64
	Label string
}

// newChart scales the series, one value a minute, to an axis that runs from 0 to at least top.
func newChart(title, unit string, height, top float64, series [][]float64, reduce func([]float64) float64) chart {
	c := chart{Title: title, Unit: unit, Height: height}
	step := roundStep(top / 6)
	steps := math.Ceil(top/step - 1e-9)
	c.top = steps * step
	for i := range int(steps) + 1 {
		value := float64(i) * step
		c.Y = append(c.Y, tick{At: c.heightOf(value), Label: fmt.Sprintf("%.6g", value)})
	}
	// The first run is drawn last, on top.
	for run, values := range slices.Backward(series) {
		c.Lines = append(c.Lines, line{Run: run, Path: c.path(values, reduce)})
	}
	return c
}

// roundStep rounds up to 1, 2 or 5 times a power of ten.
func roundStep(step float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(step)))
	for _, factor := range []float64{1, 2, 5} {
		if step <= factor*power {
			return factor * power
		}
	}
	return 10 * power
}

func minutesPerPoint(minutes int) int { return (minutes + maxPoints - 1) / maxPoints }

func (c chart) heightOf(value float64) float64 { return c.Height * (1 - min(value/c.top, 1)) }

func (c chart) path(values []float64, reduce func([]float64) float64) string {
	var d strings.Builder
	done := 0
	for chunk := range slices.Chunk(values, minutesPerPoint(len(values))) {
		x := plotWidth * (float64(done) + float64(len(chunk))/2) / float64(len(values))
		fmt.Fprintf(&d, "%.1f,%.1f ", x, c.heightOf(reduce(chunk)))
		done += len(chunk)
	}
	return d.String()
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func last(values []float64) float64 { return values[len(values)-1] }

// timeTicks labels at most ten round times.
func timeTicks(minutes int) (ticks []tick) {
	const hour, day = 60, 24 * 60
	every := 60 * day
	for _, candidate := range []int{30 * day, 7 * day, 2 * day, day, 12 * hour, 6 * hour, 3 * hour, hour, 15, 5} {
		if minutes/candidate < 10 {
			every = candidate
		}
	}
	for at := 0; at <= minutes; at += every {
		label := fmt.Sprintf("%d min", at)
		if every >= day {
			label = fmt.Sprintf("day %d", at/day)
		} else if every >= hour {
			label = fmt.Sprintf("%d h", at/hour)
		}
		ticks = append(ticks, tick{At: plotWidth * float64(at) / float64(minutes), Label: label})
	}
	return ticks
}

// BoxHeight leaves room for the labels above and below the plot.
func (c chart) BoxHeight() float64 { return c.Height + 32 }
