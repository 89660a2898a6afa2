package faults

import (
	"fmt"
	"time"
)

// patience is how long an undisturbed controller may take to enforce a bound. It covers the fallback's three settle times.
const patience = 5 * time.Minute

// The methods below restate the manual's rules, so that the checks do not rest on the code that they check.

func (w *workload) inZeroWindow(now time.Time) bool { return w.window.isZero() && w.window.isOpen(now) }

func (w *workload) isIdle(now time.Time) bool {
	return w.idleAfter > 0 && now.Sub(w.lastWork) >= w.idleAfter
}

// maySleep reports whether the intent asks for zero, and no budget forbids it.
func (w *workload) maySleep(now time.Time) bool {
	return w.minAvailable == 0 && (w.inZeroWindow(now) || w.isIdle(now))
}

// bounds are the least and most replicas of a workload that runs, without its fallback.
func (w *workload) bounds(now time.Time) (least, most int32) {
	switch window := w.window; {
	case !window.isOpen(now):
	case window.minReplicas != nil:
		return *window.minReplicas, max(*window.minReplicas, w.maxReplicas)
	case window.isZero() && (w.minAvailable == 0 || w.restarted):
	default:
		most = max(*window.maxReplicas, int32(w.minAvailable))
		return min(w.minReplicas, most), most
	}
	return w.minReplicas, w.maxReplicas
}

// checkScaling is called when a turn has changed a workload's replicas.
func (s *simulation) checkScaling(w *workload, from, to int32) {
	s.note("scales", "workload", w.name, "replicas", to)
	now := s.Clock.Now()
	least, most := w.bounds(now)
	if w.window.minReplicas != nil && now.Before(w.window.opens) {
		most = max(most, *w.window.minReplicas) // A minimum begins ahead of its window.
	}
	switch {
	case w.stopped:
		s.violate(keepsZeros, "%s was scaled to %d", w.name, to)
	case w.deleted && from == 0:
		s.note("wakes the workload of a deleted intent")
	case !w.hasObjectives() || w.deleted || w.inactive && s.process.resumeWatches == nil:
		s.violate(keepsLimits, "%s was scaled although it has no active intent with objectives", w.name)
	case to == 0 && !w.maySleep(now):
		s.violate(sleepsAsAsked, "%s was scaled to zero with a load of %v and a backlog of %.0f", w.name, w.load, w.backlog)
	case to == 0 && w.inZeroWindow(now):
		s.note("sleeps in a window")
	case to == 0:
		s.note("sleeps when idle")
	case to < least || to > most:
		s.violate(keepsLimits, "%s was scaled from %d to %d, outside %d to %d", w.name, from, to, least, most)
	case from == 0:
		s.note("wakes")
	}
}

// checkBounds finds a bound that the controller has left unenforced although nothing has been in its way.
func (s *simulation) checkBounds(w *workload, is workloadView) {
	now := s.Clock.Now()
	least, most := w.bounds(now)
	owe := func(invariant string, unmet bool, format string, args ...any) {
		since, owed := w.owed[invariant]
		switch {
		case !unmet || s.disturbed || s.paused || s.process.resumeWatches != nil || w.inactive || w.stopped || w.deleted:
			delete(w.owed, invariant)
		case !owed:
			w.owed[invariant] = now
		case now.Sub(since) >= patience:
			s.violate(invariant, "%s has had %d replicas for %v, although %s", w.name, is.replicas, patience, fmt.Sprintf(format, args...))
		}
	}
	blind := s.isUnknown(w) && w.gap.name == w.objective()
	needed := w.idleAfter == 0 || w.backlog > 0 || blind
	owe(wakes, is.replicas == 0 && needed && !w.inZeroWindow(now), "nothing asks for zero")
	owe(sleepsAsAsked, is.replicas > 0 && w.inZeroWindow(now) && w.minAvailable == 0 && !w.restarted, "a window asks for zero")
	scheduled := w.window.isOpen(now) && (is.replicas > 0 || w.window.minReplicas != nil)
	owe(keepsSchedules, scheduled && (is.replicas < least || is.replicas > most), "a window asks for %d to %d", least, most)
	fallback := min(w.fallback, most)
	if blind && len(is.ready) > 0 && fallback > 0 && is.replicas >= fallback {
		s.counts["passes at the fallback"]++
	}
	owe(fallsBack, blind && len(is.ready) > 0 && is.replicas > 0 && is.replicas < fallback, "its %s is unknown and its fallback is %d", w.gap.name, fallback)
}

// unsettledReplicas names what is wrong with a recovered workload's replicas, or returns "".
func (s *simulation) unsettledReplicas(w *workload) string {
	switch replicas := *s.deployment(w).Spec.Replicas; {
	case w.stopped:
		return ""
	case s.Clock.Now().Before(w.window.closes):
		return "a window has yet to close"
	case replicas > 0 && w.idleAfter > 0 && w.load == 0 && w.minAvailable == 0:
		return fmt.Sprintf("%s: %s is idle, and has %d replicas", sleepsAsAsked, w.name, replicas)
	}
	return s.missed(w)
}
