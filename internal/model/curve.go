package model

import (
	"cmp"
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/intent"
)

// A curve works in logarithms: x is the log of the load on one pod, and y that of its latency.
const (
	binWidth = 0.04
	// bandwidth is that of the Gaussian kernel with which neighbouring bins inform each other.
	bandwidth = 0.1
	// binMemory caps a bin's weight, so that it follows slow change.
	binMemory = 100.0
	maxBins   = 128
	// A bin is far above the bound by this much, and old after this many samples.
	farAbove = 0.5
	staleAge = 720
	// slopePrior is how strongly a fit on few bins is pulled towards the slope that distant ones suggest.
	slopePrior = 0.002
)

// curve is latency against load for pods of one size.
type curve struct {
	CPU  intent.MilliCPU `json:"cpu"`
	Bins []bin           `json:"bins"`

	// points has the smoothed value at each bin. It is nil when out of date.
	points []point
}

// bin is the running mean of the samples in one narrow range of load.
type bin struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Weight float64 `json:"weight"`
	// Age counts the samples that have gone elsewhere since its last.
	Age int `json:"age"`
}

type point struct {
	x, y, slope float64
	// weight is the number of samples behind y.
	weight float64
}

func binIndex(x float64) int { return int(math.Floor(x / binWidth)) }

// pardon forgets loads that were too much, if the sample shows otherwise or the
// evidence is old. Such a load is not tried again, so if the cause was something else,
// such as an outage downstream or a KPI that lags, nothing would ever correct it.
func (c *curve) pardon(x, y, bound float64) {
	limit := math.Log(bound)
	for i := range c.Bins {
		c.Bins[i].Age = min(c.Bins[i].Age+1, staleAge)
	}
	below := math.Inf(1)
	c.Bins = slices.DeleteFunc(c.Bins, func(b bin) bool {
		far, lone := b.Y > limit+farAbove, b.Y > limit && b.X-below > bandwidth
		pardoned := (b.Age == staleAge && (far || lone)) || (far && y <= limit && b.X < x+binWidth)
		below = b.X
		if pardoned {
			c.points = c.points[:0]
		}
		return pardoned
	})
}

func (c *curve) add(x, y float64) {
	at, found := slices.BinarySearchFunc(c.Bins, binIndex(x), func(b bin, index int) int { return cmp.Compare(binIndex(b.X), index) })
	if !found {
		c.Bins = slices.Insert(c.Bins, at, bin{})
	}
	b := &c.Bins[at]
	b.Weight, b.Age = min(b.Weight+1, binMemory), 0
	b.X += (x - b.X) / b.Weight
	b.Y += (y - b.Y) / b.Weight
	if len(c.Bins) > maxBins {
		// Capacity is decided at the high end, so the second lightest load is the one to forget.
		c.Bins = slices.Delete(c.Bins, 1, 2)
	}
	c.points = c.points[:0]
}

// smoothed fits a line around each bin, then makes the result rise with load.
func (c *curve) smoothed() []point {
	if len(c.points) > 0 {
		return c.points
	}
	for i := range c.Bins {
		c.points = append(c.points, c.fitAround(i))
	}
	makeRising(c.points)
	return c.points
}

func (c *curve) fitAround(i int) point {
	x := c.Bins[i].X
	first := i
	for first > 0 && x-c.Bins[first-1].X < 3*bandwidth {
		first--
	}
	var w, wx, wy, wxx, wxy float64
	for _, b := range c.Bins[first:] {
		dx := b.X - x
		if dx >= 3*bandwidth {
			break
		}
		// The triweight kernel is close to a Gaussian and needs no exponential.
		u := 1 - dx*dx/(9*bandwidth*bandwidth)
		weight := b.Weight * u * u * u
		w, wx, wy = w+weight, wx+weight*dx, wy+weight*b.Y
		wxx, wxy = wxx+weight*dx*dx, wxy+weight*dx*b.Y
	}
	prior := slopePrior * math.Sqrt(w)
	slope := max((wxy-wx*wy/w+prior*c.distantSlope(i, first))/(wxx-wx*wx/w+prior), 0)
	return point{x: x, y: (wy - slope*wx) / w, slope: slope, weight: w}
}

// distantSlope is the slope at bin i of a queue that also passes through the bin before first.
func (c *curve) distantSlope(i, first int) float64 {
	if first == 0 {
		return 1
	}
	here, there := c.Bins[i], c.Bins[first-1]
	return min(math.Expm1(here.Y-there.Y)/-math.Expm1(there.X-here.X), 5)
}

// makeRising is isotonic regression, by pooling adjacent violators.
func makeRising(points []point) {
	type run struct {
		start     int
		y, weight float64
	}
	runs := make([]run, 0, maxBins)
	for i, p := range points {
		next := run{i, p.y, p.weight}
		for len(runs) > 0 && runs[len(runs)-1].y > next.y {
			last := runs[len(runs)-1]
			runs = runs[:len(runs)-1]
			weight := last.weight + next.weight
			next = run{last.start, (last.y*last.weight + next.y*next.weight) / weight, weight}
		}
		runs = append(runs, next)
	}
	end := len(points)
	for _, each := range slices.Backward(runs) {
		for i := each.start; i < end; i++ {
			points[i].y = each.y
		}
		end = each.start
	}
}

// nearest interpolates the curve at x, or returns its end if x lies beyond.
func (c *curve) nearest(x float64) point {
	points := c.smoothed()
	at := c.firstFrom(x)
	if at == 0 || at == len(points) {
		return points[min(at, len(points)-1)]
	}
	low, high := points[at-1], points[at]
	share := (x - low.x) / (high.x - low.x)
	between := point{x: x, y: low.y + share*(high.y-low.y), slope: low.slope + share*(high.slope-low.slope)}
	if high.x-low.x < 3*bandwidth {
		between.weight = min(low.weight, high.weight)
	}
	return between
}

// expect returns what a sample should have been. Far from other samples all that is
// known is that latency rises with load, so the sample may contradict nothing.
func (c *curve) expect(x, y float64) (expected point, informative bool) {
	if len(c.Bins) == 0 {
		return point{}, false
	}
	points, at := c.smoothed(), c.firstFrom(x)
	if expected = c.nearest(x); expected.weight > 0 && math.Abs(expected.x-x) < binWidth {
		return expected, true
	}
	switch {
	case at < len(points) && (y > points[at].y || points[at].x-x < binWidth):
		return points[at], true
	case at > 0 && (y < points[at-1].y || x-points[at-1].x < binWidth):
		return points[at-1], true
	}
	return point{}, false
}

func (c *curve) firstFrom(x float64) int {
	at, _ := slices.BinarySearchFunc(c.smoothed(), x, func(p point, x float64) int { return cmp.Compare(p.x, x) })
	return at
}

// span is the range of x that has been seen.
func (c *curve) span() float64 { return c.Bins[len(c.Bins)-1].X - c.Bins[0].X }
