// Package model learns how a service's latency responds to the load on each pod and
// to the pods' CPU. It assumes no formula where it has samples, only that latency rises
// with load. Beyond its samples it assumes the steep rise of a queue.
package model

import (
	"errors"
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	maxCurves = 6
	// overload is the multiple of its bound at which a latency says only "far too much".
	overload = 4.0

	firstNoise  = 0.15
	leastNoise  = 0.03
	noiseMemory = 200.0
	biasMemory  = 40.0
	usageMemory = 20.0

	// A residual beyond driftSlack standard deviations, counted up to driftClip, is
	// evidence that the service has changed. At driftLimit everything is learned again.
	driftSlack = 1.5
	driftClip  = 4.0
	driftLimit = 14.0

	// likelySpeedup is the exponent of speed in CPU that is expected of a larger size not yet tried.
	likelySpeedup = 0.6
	// mostMargin bounds the share of load that is added for uncertainty.
	mostMargin = 0.2
	// margins is that share in standard errors.
	margins = 1.0
)

// Latency is the model of one objective. The zero value is ready, and its exported fields are its stored form.
type Latency struct {
	// Curves has the most recently used size first.
	Curves []*curve `json:"curves"`
	// Variance is that of log latency around the curves, and Bias its recent mean.
	Variance float64 `json:"variance"`
	Bias     float64 `json:"bias"`
	// CoreSeconds is the CPU time of one request, or 0 if CPU use is not measured.
	CoreSeconds float64 `json:"coreSeconds"`

	slower, faster float64
}

// Pod is the situation of one pod.
type Pod struct {
	// Load is in requests a second.
	Load float64
	CPU  intent.MilliCPU
}

// Sample is one settled measurement.
type Sample struct {
	Pod
	Latency float64
	// Cores is the pod's CPU use.
	Cores kpi.Value
}

// Known reports whether the model has anything to predict from.
func (m *Latency) Known() bool { return len(m.Curves) > 0 }

// Learn adds a sample. It reports whether the service was found to have changed, and is being learned again.
func (m *Latency) Learn(sample Sample, bound float64) (changed bool) {
	if sample.Load <= 0 || sample.Latency <= 0 {
		return false
	}
	x, y := math.Log(sample.Load), math.Log(min(sample.Latency, overload*bound))
	if own := m.curveOf(sample.CPU); own != nil {
		own.pardon(x, y, bound)
		if expected, informative := own.expect(x, y); informative {
			y, changed = m.compare(expected, y)
		}
	}
	if changed || !m.Known() {
		*m = Latency{Variance: max(m.Variance, firstNoise*firstNoise)}
	}
	m.use(sample.CPU).add(x, y)
	if cores, known := sample.Cores.Get(); known && cores > 0 && sample.Latency < overload*bound {
		if m.CoreSeconds == 0 {
			m.CoreSeconds = cores / sample.Load
		}
		m.CoreSeconds += (cores/sample.Load - m.CoreSeconds) / usageMemory
	}
	return changed
}

// compare runs a two-sided CUSUM test on a sample, and returns it with an outlier's excess cut off.
func (m *Latency) compare(expected point, y float64) (clipped float64, changed bool) {
	noise := m.noise(expected) * math.Sqrt(1+1/max(expected.weight, 1))
	score := min(max((y-expected.y)/noise, -driftClip), driftClip)
	m.slower = max(m.slower+score-driftSlack, 0)
	m.faster = max(m.faster-score-driftSlack, 0)
	if max(m.slower, m.faster) > driftLimit {
		return y, true
	}
	residual := score * noise
	relative := score * max(math.Sqrt(m.Variance), leastNoise)
	m.Variance += (relative*relative - m.Variance) / noiseMemory
	m.Bias += (residual - m.Bias) / biasMemory
	return expected.y + residual, false
}

// noiseShape reflects that a queue is noisier where it is steeper.
func noiseShape(at point) float64 { return (1 + min(at.slope, 4)) / 2 }

func (m *Latency) noise(at point) float64 {
	return max(math.Sqrt(m.Variance), leastNoise) * noiseShape(at)
}

// Doubt keeps what is known as a first guess that a few samples can overturn. It follows a release.
func (m *Latency) Doubt() {
	for _, c := range m.Curves {
		for i := range c.Bins {
			c.Bins[i].Weight = min(c.Bins[i].Weight, 2)
		}
		c.points = nil
	}
	m.slower, m.faster = driftLimit/2, driftLimit/2
}

func (m *Latency) curveOf(cpu intent.MilliCPU) *curve {
	for _, c := range m.Curves {
		if c.CPU == cpu {
			return c
		}
	}
	return nil
}

// use returns the size's curve, and moves it to the front.
func (m *Latency) use(cpu intent.MilliCPU) *curve {
	if m.Known() && m.Curves[0].CPU == cpu {
		return m.Curves[0]
	}
	own := m.curveOf(cpu)
	if own == nil {
		own = &curve{CPU: cpu}
	}
	others := slices.DeleteFunc(m.Curves, func(c *curve) bool { return c == own })
	m.Curves = append([]*curve{own}, others[:min(len(others), maxCurves-1)]...)
	return own
}

// Validate rejects a stored model that Learn could not have made.
func (m *Latency) Validate() error {
	if m.Variance < 0 || m.CoreSeconds < 0 {
		return errors.New("a negative variance or CPU time")
	}
	for _, c := range m.Curves {
		if c == nil || len(c.Bins) == 0 {
			return errors.New("an empty curve")
		}
		for i, b := range c.Bins {
			if b.Weight < 1 || (i > 0 && b.X <= c.Bins[i-1].X) {
				return errors.New("a curve whose bins are empty or out of order")
			}
		}
	}
	return nil
}
