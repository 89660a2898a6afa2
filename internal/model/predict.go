package model

import (
	"math"
	"slices"
	"sort"

	"github.com/trimtab-go/trimtab/intent"
)

// Trust says what a prediction may assume about what has not been tried.
type Trust int

const (
	// Likely assumes that more CPU and less load help as they usually do. It is for choosing what to try.
	Likely Trust = iota
	// Proven assumes that they do not help until that has been seen. It is for sizing.
	Proven
)

// Predict returns the latency at a load a little above the pod's, by a margin for
// the noise of the service and the uncertainty of the model. The model must be Known.
func (m *Latency) Predict(pod Pod, bound float64, trust Trust) float64 {
	x := math.Log(max(pod.Load, 1e-9))
	best := math.Inf(1)
	own := m.curveOf(pod.CPU)
	if own != nil {
		if best = m.along(own, x, bound, trust); x <= own.Bins[len(own.Bins)-1].X {
			return math.Exp(best)
		}
	}
	// Every other size bounds this one: time passes more slowly on less CPU, and no more slowly on more.
	for _, other := range m.Curves {
		if other == own || other.CPU <= 0 || pod.CPU <= 0 {
			continue
		}
		speedup := math.Log(float64(pod.CPU) / float64(other.CPU))
		switch {
		case speedup > 0 && trust == Proven:
			speedup = 0
		case speedup > 0 && own != nil:
			speedup = min(max(m.shownSpeedup(own, other, bound), 0), speedup)
		case speedup > 0:
			speedup *= likelySpeedup
		}
		best = min(best, m.along(other, x-speedup, bound, trust)-speedup)
	}
	if own != nil {
		points := own.smoothed()
		best = max(best, points[len(points)-1].y)
	}
	return math.Exp(best)
}

// Marginal reports whether pods of the size come so close to the bound, however light their
// load, that noise alone would miss it. More replicas cannot help then, but more CPU may.
func (m *Latency) Marginal(cpu intent.MilliCPU, bound float64) bool {
	const near, flatOver, flatWithin, enough = 0.9, 0.4, 0.05, 20
	own := m.curveOf(cpu)
	if own == nil {
		return false
	}
	points := own.smoothed()
	first := slices.IndexFunc(points, func(p point) bool { return p.weight >= enough })
	if first < 0 {
		return false
	}
	light := points[first]
	heavier := own.nearest(light.x + flatOver)
	return light.y > math.Log(near*bound) && light.y <= math.Log(bound) && heavier.x == light.x+flatOver && heavier.y-light.y < flatWithin
}

// shownSpeedup is the log of the speed that would turn the other curve into own's, at own's heaviest load.
func (m *Latency) shownSpeedup(own, other *curve, bound float64) float64 {
	top := own.nearest(math.Inf(1))
	at := other.nearest(top.x)
	if at.y > math.Log(bound)+farAbove {
		return 0 // Overload is flat, and shows no speed.
	}
	return (at.y - top.y) / (1 + at.slope)
}

// along evaluates one curve, extending it where x lies beyond its samples.
func (m *Latency) along(c *curve, x, bound float64, trust Trust) float64 {
	x += m.margin(c, bound)
	at := c.nearest(x)
	y := at.y + max(m.Bias, 0)
	strain := math.Exp(y) / bound
	switch {
	case x == at.x, x < at.x && trust == Proven:
		return y
	case x < at.x && strain > overload/2:
		// An overloaded service is flat, which says nothing about how it does with less.
		return y + (x - at.x)
	case x < at.x:
		return y + min(max(at.slope, 0.15), 3)*(x-at.x)
	}
	// In a queue, the inverse of latency falls in a straight line to zero.
	slope := m.leastSlope(c, at, strain)
	if len(c.Bins) > 1 {
		slope = max(slope, at.slope)
	}
	left := 1 - slope*math.Expm1(x-at.x)
	const nearPole = 0.05
	if left < nearPole {
		// Past the pole the value only has to go on rising, so that "closest" has a meaning.
		return y - math.Log(nearPole) + math.Log1p(nearPole-left)
	}
	return y - math.Log(left)
}

// margin is the uncertainty where the curve reaches the bound, as a share of load.
func (m *Latency) margin(c *curve, bound float64) float64 {
	points, limit := c.smoothed(), math.Log(bound)
	at := points[sort.Search(len(points)-1, func(i int) bool { return points[i].y >= limit })]
	// A minute holds several samples, which halves their noise.
	uncertainty := m.noise(at) * math.Sqrt(0.25+1/max(at.weight, 1))
	return min(margins*uncertainty/max(at.slope, 1), mostMargin)
}

// leastSlope guards against a knee just beyond the heaviest load seen.
func (m *Latency) leastSlope(c *curve, top point, strain float64) float64 {
	// With little room below the bound, or little experience, go on in small steps.
	slope := 2.5 * min(strain, 1) / (1 + min(c.span(), 2) + 4*min(top.weight/binMemory, 1))
	if m.CoreSeconds == 0 || c.CPU <= 0 {
		return slope
	}
	// This puts the pole where the pod runs out of CPU.
	busy := min(m.CoreSeconds*math.Exp(top.x)*1000/float64(c.CPU), 0.9)
	return max(slope*min(2*busy, 1), busy/(1-busy))
}
