package governor

import (
	"math"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// uselessGrowth is how much capacity must have been added in vain before giving up:
	// an overloaded service stays flat until it has enough.
	uselessGrowth = 8.0
	// Above busyCPU, pods are plainly short of CPU. Below quietCPU, they plainly are not.
	busyCPU  = 0.8
	quietCPU = 0.3
	// Above uncappedCPU no limit holds pods to their request, which may just be too small to judge by.
	uncappedCPU = 1.1
	// Without CPU use, a miss beyond overloadStrain is taken for too few pods rather than too slow ones.
	overloadStrain = 3.0
	// strainMemory is how many samples are averaged to judge a step.
	strainMemory = 8
	// stalledAfter is how many settle times pods may stay pending before the cluster counts as the limit.
	stalledAfter = 20
	// firstRetry is how many settle times an unreachable objective is left alone. It doubles up to lastRetry.
	firstRetry = 60
	lastRetry  = 1440
)

// point is a size of the workload, with what was measured there.
type point struct {
	Ready  int32           `json:"ready"`
	CPU    intent.MilliCPU `json:"cpu"`
	Load   float64         `json:"load"`
	Strain float64         `json:"strain"`
}

func (p point) capacity() float64 { return float64(p.Ready) * float64(max(p.CPU, 1)) }

// loadGrowth is the factor by which load has risen since p, and at least 1.
func (p point) loadGrowth(load float64) float64 {
	if p.Load <= 0 {
		return 1
	}
	return max(load/p.Load, 1)
}

// chase follows the attempt to meet one missed objective.
type chase struct {
	// Base is the last size at which growth had helped, and Last the present one.
	Base point `json:"base"`
	Last point `json:"last"`
	// Began is when Base was reached, and Changed when Last was.
	Began   time.Time `json:"began"`
	Changed time.Time `json:"changed"`
	// Fruitless counts the steps since Base.
	Fruitless int `json:"fruitless"`
	// RetryAt is set once the objective is given up as unreachable.
	RetryAt time.Time `json:"retryAt,omitzero"`
	Retries int       `json:"retries"`
	// Terms are those under which the chase began. New ones end a rest.
	Terms terms `json:"terms"`

	// samples counts those behind Last.Strain, which is their mean.
	samples      int
	pendingSince time.Time
	// ended is when the objective was seen to be met.
	ended time.Time
}

type terms struct {
	Revision    string          `json:"revision"`
	Bound       float64         `json:"bound"`
	MaxReplicas int32           `json:"maxReplicas"`
	MaxCPU      intent.MilliCPU `json:"maxCPU"`
}

func newChase(now point, at time.Time, under terms) *chase {
	return &chase{Base: now, Last: now, Began: at, Changed: at, Terms: under, samples: 1}
}

// restart chases again. Growth that has not helped so far is still to be undone.
func (c *chase) restart(at time.Time, under terms) {
	if under != c.Terms {
		c.Retries = 0
	}
	if under.Bound != c.Terms.Bound {
		c.Base.Strain *= c.Terms.Bound / max(under.Bound, 1e-12)
	}
	c.Terms, c.Changed, c.RetryAt = under, at, time.Time{}
}

func (c *chase) givenUp() bool { return !c.RetryAt.IsZero() }

// restIsOver reports whether a retry is due, or the objective has got so much worse that there may be a new cause.
func (c *chase) restIsOver(now point, at time.Time) bool {
	return c.givenUp() && (at.After(c.RetryAt) || now.Strain > 2*max(c.Base.Strain, c.Last.Strain))
}

// advance takes a settled sample in which the objective is still missed.
func (c *chase) advance(now point, seen intent.Observation, kind kpi.Type) {
	if now.capacity() > c.Last.capacity() {
		c.Fruitless++
		c.Changed = seen.Time
	}
	if seen.Ready >= seen.Settings.Replicas {
		c.pendingSince = time.Time{}
	} else if c.pendingSince.IsZero() || now.Ready != c.Last.Ready {
		c.pendingSince = seen.Time
	}
	if now.capacity() != c.Last.capacity() {
		c.samples = 0
	}
	c.samples = min(c.samples+1, strainMemory)
	now.Strain = c.Last.Strain + (now.Strain-c.Last.Strain)/float64(c.samples)
	c.Last = now

	_, cpuKnown := cpuBusy(seen)
	switch {
	case now.capacity() <= c.Base.capacity():
		// The base keeps the load that it was sized for, or the next peak would multiply it again.
		now.Load = max(now.Load, c.Base.Load*now.capacity()/c.Base.capacity())
		c.Base, c.Fruitless = now, 0
	case c.helped(kind), cpuKnown && c.overloaded(seen), now.capacity()/c.Base.capacity() <= c.Base.loadGrowth(now.Load):
		// The growth helped, is in use, or only kept up with the load.
		c.Base, c.Began, c.Fruitless = now, seen.Time, 0
	}
}

// helped reports whether the strain has fallen since Base by more than noise or demand could explain.
func (c *chase) helped(kind kpi.Type) bool {
	before, now := c.Base.Strain, c.Last.Strain
	if kind == kpi.Throughput {
		return now/before < math.Sqrt(c.Base.capacity()/c.Last.capacity())
	}
	return now < 0.5*before || (c.samples >= strainMemory/2 && (now < 0.8*before || now-1 < 0.5*(before-1)))
}

// giveUp ends a hopeless chase, once its last step has had time to show.
func (c *chase) giveUp(seen intent.Observation, limits intent.Limits, lag time.Duration) {
	if !c.hopeless(seen, limits) || seen.Time.Sub(c.Changed) < max(c.patience(seen, lag), 2*settleTime(seen)) {
		return
	}
	if c.growth() < uselessGrowth && c.overloaded(seen) {
		c.Base = c.Last // A limit ended it, so the growth may only have been too little.
	}
	c.RetryAt = seen.Time.Add(settleTime(seen) * time.Duration(min(firstRetry<<min(c.Retries, 8), lastRetry)))
	c.Retries++
}

// growth is the factor by which capacity has grown in vain.
func (c *chase) growth() float64 {
	return c.Last.capacity() / c.Base.capacity() / c.Base.loadGrowth(c.Last.Load)
}

// overloaded reports whether the pods seem to be too few, rather than too slow.
func (c *chase) overloaded(seen intent.Observation) bool {
	if busy, known := cpuBusy(seen); known && busy <= uncappedCPU {
		return busy > busyCPU
	}
	return c.Last.Strain > overloadStrain
}

func (c *chase) hopeless(seen intent.Observation, limits intent.Limits) bool {
	mostCPU := !seen.Resizable || c.Last.CPU >= limits.MaxCPU
	busy, known := cpuBusy(seen)
	stalled := c.Fruitless > 0 && !c.pendingSince.IsZero() && seen.Time.Sub(c.pendingSince) >= stalledAfter*settleTime(seen)
	return stalled || (c.Last.Ready >= limits.MaxReplicas && mostCPU) ||
		c.growth() >= uselessGrowth ||
		(c.growth() >= 2 && known && busy < quietCPU && (mostCPU || c.Last.CPU > c.Base.CPU))
}

// patience is how long past settling to wait for a step that has shown nothing, in case the KPI lags.
func (c *chase) patience(seen intent.Observation, lag time.Duration) time.Duration {
	if c.Fruitless == 0 {
		return 0
	}
	return lag + settleTime(seen)*time.Duration(min(c.Fruitless, 3))
}

// cpuBusy is the share of their requests that the ready pods use.
func cpuBusy(seen intent.Observation) (float64, bool) {
	cores, known := seen.CPUUse.Get()
	requested := float64(seen.Ready) * float64(seen.Settings.CPU) / 1000
	if !known || requested <= 0 {
		return 0, false
	}
	return cores / requested, true
}

func settleTime(seen intent.Observation) time.Duration { return max(seen.SettleTime, time.Second) }
