package governor

import (
	"time"

	"github.com/trimtab-go/trimtab/intent"
)

const (
	// uselessGrowth is how much capacity must have been added in vain before giving up:
	// an overloaded service stays flat until it has enough.
	uselessGrowth = 8.0
	// Above busyCPU, pods are plainly short of CPU. Below quietCPU, they plainly are not.
	busyCPU  = 0.8
	quietCPU = 0.3
	// Without CPU use, a miss beyond overloadStrain is taken for too few pods rather than too slow ones.
	overloadStrain = 3.0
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
	// Delay is how late the miss showed, if shrinking caused it. Undoing that will show as late.
	Delay time.Duration `json:"delay"`
	// RetryAt is set once the objective is given up as unreachable.
	RetryAt time.Time `json:"retryAt,omitzero"`
	Retries int       `json:"retries"`
	// Terms are those under which the chase began. New ones start it afresh.
	Terms terms `json:"terms"`

	pendingSince time.Time
}

type terms struct {
	Revision    string          `json:"revision"`
	Bound       float64         `json:"bound"`
	MaxReplicas int32           `json:"maxReplicas"`
	MaxCPU      intent.MilliCPU `json:"maxCPU"`
}

func newChase(now point, at time.Time, under terms, retries int) *chase {
	return &chase{Base: now, Last: now, Began: at, Changed: at, Terms: under, Retries: retries}
}

func (c *chase) givenUp() bool { return !c.RetryAt.IsZero() }

// advance takes a settled sample in which the objective is still missed.
func (c *chase) advance(now point, seen intent.Observation, limits intent.Limits, lag time.Duration) {
	if now.capacity() > c.Last.capacity() {
		c.Fruitless++
		c.Changed = seen.Time
	}
	if seen.Ready >= seen.Settings.Replicas {
		c.pendingSince = time.Time{}
	} else if c.pendingSince.IsZero() || now.Ready != c.Last.Ready {
		c.pendingSince = seen.Time
	}
	c.Last = now
	switch {
	case now.capacity() <= c.Base.capacity():
		c.Base, c.Fruitless = now, 0
	case now.Strain < 0.85*c.Base.Strain || now.Strain-1 < 0.5*(c.Base.Strain-1),
		now.capacity()/c.Base.capacity() <= c.Base.loadGrowth(now.Load):
		// The growth helped, or only kept up with the load.
		c.Base, c.Began, c.Fruitless = now, seen.Time, 0
	}
	if c.hopeless(seen, limits) && seen.Time.Sub(c.Changed) >= max(c.patience(seen), 2*settleTime(seen), lag) {
		c.RetryAt = seen.Time.Add(settleTime(seen) * time.Duration(min(firstRetry<<min(c.Retries, 8), lastRetry)))
	}
}

func (c *chase) hopeless(seen intent.Observation, limits intent.Limits) bool {
	growth := c.Last.capacity() / c.Base.capacity() / c.Base.loadGrowth(c.Last.Load)
	mostCPU := !seen.Resizable || c.Last.CPU >= limits.MaxCPU
	busy, known := cpuBusy(seen)
	stalled := c.Fruitless > 0 && !c.pendingSince.IsZero() && seen.Time.Sub(c.pendingSince) >= stalledAfter*settleTime(seen)
	return stalled || (c.Last.Ready >= limits.MaxReplicas && mostCPU) ||
		(growth >= uselessGrowth && !(known && busy > busyCPU)) ||
		(growth >= 2 && known && busy < quietCPU && (mostCPU || c.Last.CPU > c.Base.CPU))
}

// patience is how long past settling to wait for a step that has shown nothing, in case the KPI lags.
func (c *chase) patience(seen intent.Observation) time.Duration {
	if busy, known := cpuBusy(seen); known && busy > busyCPU {
		return 0
	}
	if c.Fruitless == 0 {
		return 0
	}
	return c.Delay + settleTime(seen)*time.Duration(min(c.Fruitless, 3))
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
