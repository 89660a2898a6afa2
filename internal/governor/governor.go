// Package governor keeps a planner's feedback loop stable. From measurements alone it
// bounds each step, waits for the last one to show, forces progress on a missed
// objective, and gives up on one that more capacity does not help.
package governor

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// firstFloor is how many settle times a size that proved too small is avoided. It doubles up to lastRetry.
	firstFloor = 30
	// mostLag bounds, in settle times, how late a KPI is believed to be.
	mostLag = 15
	// flukeFor is how many settle times an objective must stay met for its chase to be over.
	flukeFor = 3
)

// Governor follows one intent. The zero value is ready, and its exported fields are its stored form.
type Governor struct {
	// Chases holds the missed objectives by name.
	Chases map[string]*chase `json:"chases,omitempty"`
	// Floor is the last size that worked before a smaller one failed.
	Floor floor `json:"floor,omitzero"`
	// LastMet is the last settled point at which no objective was missed.
	LastMet point `json:"lastMet,omitzero"`
	// Lag is how long a change seems to take to show, beyond settling. It delays
	// learning, and every step but the first after a miss.
	Lag time.Duration `json:"lag"`

	strains   map[string]*median
	ended     map[string]*chase
	unsettled unsettledMiss
	rollout   rollout
	// anchor is the last settled point, and previous the one before it at another size.
	anchor, previous point
	// steadySince is when the workload settled at its present size.
	steadySince time.Time
}

type floor struct {
	point
	Until    time.Time `json:"until"`
	Failures int       `json:"failures"`
}

// Observe takes a measured state.
func (g *Governor) Observe(state intent.State) {
	seen := state.Observation()
	g.unsettled.observe(state)
	g.rollout.observe(seen)
	if seen.Ready == 0 || !seen.Settled && !g.rollout.atRest(seen) {
		clear(g.strains)
		g.steadySince = time.Time{}
		return
	}
	now := point{Ready: seen.Ready, CPU: seen.Settings.CPU}
	now.Load, _ = state.Load().Get()
	if now.capacity() != g.anchor.capacity() {
		g.previous, g.steadySince = g.anchor, time.Time{}
		clear(g.strains)
	}
	if g.steadySince.IsZero() {
		g.steadySince = seen.Time
	}
	if g.strains == nil {
		g.strains = map[string]*median{}
	}

	worst := 0.0
	for name, objective := range state.Objectives() {
		value, known := objective.Value.Get()
		if !known || !NeedsCapacity(objective) {
			delete(g.strains, name)
			if seen.Idle || !NeedsCapacity(objective) {
				delete(g.Chases, name)
			}
			continue
		}
		if g.strains[name] == nil {
			g.strains[name] = &median{}
		}
		g.strains[name].add(Strain(objective, value))
		now.Strain, _ = g.strains[name].get()
		g.follow(name, now, state, objective)
		worst = max(worst, now.Strain)
	}
	now.Strain = worst
	g.anchor = now
	if worst > 0 && worst <= 1 && !latencyMissed(state) {
		g.LastMet = now
	}
	maps.DeleteFunc(g.Chases, func(name string, _ *chase) bool { return !hasObjective(state, name) })
	maps.DeleteFunc(g.ended, func(_ string, c *chase) bool { return seen.Time.Sub(c.ended) > flukeFor*settleTime(seen) })
	if moved := now.Strain / g.previous.Strain; g.steadySince.Equal(seen.Time) && g.previous.Strain > 0 &&
		((now.capacity() > g.previous.capacity() && moved < 0.9) || (now.capacity() < g.previous.capacity() && moved > 1.1)) {
		g.Lag /= 2 // This change showed at once.
	}
	if g.steadyFor(seen, g.shrinkWait(seen)) && now.capacity() <= g.Floor.capacity() && now.Strain < 0.75*g.Floor.Strain {
		g.Floor = floor{} // The load has fallen since.
	}
}

func (g *Governor) follow(name string, now point, state intent.State, objective intent.Objective) {
	seen, limits := state.Observation(), state.Subject().Limits
	under := terms{Revision: seen.Revision, Bound: objective.Bound(), MaxReplicas: limits.MaxReplicas, MaxCPU: limits.MaxCPU}
	if objective.Type == kpi.Throughput {
		now.Load = 0 // It is the objective, and cannot also explain it.
	}
	current := g.Chases[name]
	if now.Strain <= 1 {
		if current != nil {
			g.end(name, now, seen)
		}
		return
	}
	if g.Chases == nil {
		g.Chases = map[string]*chase{}
	}
	if last := g.ended[name]; current == nil && last != nil && seen.Time.Sub(last.ended) <= flukeFor*settleTime(seen) {
		current, g.Chases[name] = last, last
		current.Changed = current.Changed.Add(seen.Time.Sub(last.ended))
	}
	switch {
	case current == nil:
		g.noteFailedShrink(now, seen)
		g.Chases[name] = newChase(now, seen.Time, under)
	case current.Terms != under, current.restIsOver(now, seen.Time):
		current.restart(seen.Time, under)
	case !current.givenUp():
		current.advance(now, seen, objective.Type)
		current.giveUp(seen, limits, g.Lag)
	}
}

// end closes a chase, and keeps it for a while in case the objective was met by chance.
func (g *Governor) end(name string, now point, seen intent.Observation) {
	current := g.Chases[name]
	if current.Fruitless > 0 && current.ended.IsZero() && now.Load >= 0.9*current.Last.Load && g.steadySince.Before(seen.Time) {
		g.noteLag(seen.Time.Sub(current.Began), seen)
	}
	if g.ended == nil {
		g.ended = map[string]*chase{}
	}
	current.ended, g.ended[name] = seen.Time, current
	delete(g.Chases, name)
}

func (g *Governor) noteFailedShrink(now point, seen intent.Observation) {
	if g.previous.capacity() > now.capacity() && g.previous.Strain <= 1 && !g.steadyFor(seen, mostLag*settleTime(seen)) {
		if now.Load <= 1.02*g.previous.Load && g.steadySince.Before(seen.Time) {
			g.noteLag(seen.Time.Sub(g.steadySince), seen)
		}
		wait := settleTime(seen) * time.Duration(min(firstFloor<<min(g.Floor.Failures, 8), lastRetry))
		g.Floor = floor{point: g.previous, Until: seen.Time.Add(wait), Failures: g.Floor.Failures + 1}
	}
}

func (g *Governor) noteLag(delay time.Duration, seen intent.Observation) {
	g.Lag = min(g.Lag+delay, mostLag*settleTime(seen))
}

func (g *Governor) shrinkWait(seen intent.Observation) time.Duration {
	return 2*settleTime(seen) + g.Lag
}

func (g *Governor) steadyFor(seen intent.Observation, wait time.Duration) bool {
	return !g.steadySince.IsZero() && seen.Time.Sub(g.steadySince) >= wait
}

// Settled reports whether the KPIs of the last observed state show its present size, allowing for their lag.
func (g *Governor) Settled(seen intent.Observation) bool {
	return seen.Settled && g.steadyFor(seen, g.Lag)
}

// Strain is the objective's recent strain at the present size, if the workload has settled there.
func (g *Governor) Strain(name string) (float64, bool) {
	if recent := g.strains[name]; recent != nil {
		return recent.get()
	}
	return 0, false
}

// Unreachable reports whether the objective has been given up for now.
func (g *Governor) Unreachable(name string) bool {
	current := g.Chases[name]
	return current != nil && current.givenUp()
}

func latencyMissed(state intent.State) bool {
	for _, objective := range state.Objectives() {
		if objective.Type == kpi.Latency && objective.Missed() {
			return true
		}
	}
	return false
}

func hasObjective(state intent.State, name string) bool {
	for each := range state.Objectives() {
		if each == name {
			return true
		}
	}
	return false
}

// Validate rejects a stored governor that Observe could not have made.
func (g *Governor) Validate() error {
	for name, current := range g.Chases {
		if current == nil || current.Base.Ready < 1 || current.Last.Ready < 1 || current.Retries < 0 {
			return fmt.Errorf("the record of missed objective %q is incomplete", name)
		}
	}
	if g.Floor.Failures < 0 {
		return errors.New("a negative count of failures")
	}
	return nil
}
