// Package plannertest tests planners. [Run] checks that one keeps the contract of
// planner.Planner, and [Replay] measures what it costs on a trace, against baselines.
package plannertest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// Factory makes a planner that has learned nothing. Its plans may use the given
// built-in actuators, and no others.
type Factory func(actuators []actuator.Actuator) planner.Planner

// Run takes the planner through a subtest for each thing that every planner must do.
// Each plans for a simple service in a closed loop, and checks every plan on the way.
// A check that does not apply is reported as skipped. Run it with the race detector too.
func Run(t *testing.T, newPlanner Factory) {
	t.Helper()
	for _, each := range checks() {
		t.Run(each.name, func(t *testing.T) {
			if err := each.run(t.Context(), newHarness(newPlanner)); errors.Is(err, errSkipped) {
				t.Skip(err)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

var errSkipped = errors.New("not checked")

type check struct {
	name string
	run  func(context.Context, *harness) error
}

func checks() []check {
	return []check{
		{"MeetsAMissedObjective", meetsAMissedObjective},
		{"NeedsOnlyALatency", needsOnlyALatency},
		{"GivesCapacityBack", givesCapacityBack},
		{"SettlesUnderSteadyLoad", settlesUnderSteadyLoad},
		{"StaysWithinLimits", staysWithinLimits},
		{"NeverShrinksOnUnknown", neverShrinksOnUnknown},
		{"LeavesPlaceholdersAlone", leavesPlaceholdersAlone},
		{"SurvivesOddStates", survivesOddStates},
		{"KeepsIntentsApart", keepsIntentsApart},
		{"NodesFollowTheReplicas", nodesFollowTheReplicas},
		{"Remembers", remembers},
	}
}

func meetsAMissedObjective(ctx context.Context, h *harness) error {
	return h.workload("web", 2, 300).converge(ctx)
}

// The plainest cluster has no throughput objective, no CPU telemetry and no in-place resize.
func needsOnlyALatency(ctx context.Context, h *harness) error {
	w := h.workload("web", 2, 300)
	w.latencyOnly, w.resizable = true, false
	return w.converge(ctx)
}

func givesCapacityBack(ctx context.Context, h *harness) error {
	w := h.workload("web", 16, 500)
	if err := w.converge(ctx); err != nil {
		return err
	}
	before := w.settings
	w.load /= 10
	if err := errors.Join(w.runFor(ctx, 2*time.Hour), w.converge(ctx)); err != nil {
		return err
	}
	if cores(w.settings) > cores(before)/2 {
		return fmt.Errorf("three hours after the load fell to a tenth, %v had only become %v", before, w.settings)
	}
	return nil
}

func settlesUnderSteadyLoad(ctx context.Context, h *harness) error {
	// This leaves room for a planner that probes now and then.
	const allowed = 4
	w := h.workload("web", 6, 200)
	if err := w.runFor(ctx, 3*time.Hour); err != nil {
		return err
	}
	w.changes = 0
	if err := w.runFor(ctx, time.Hour); err != nil {
		return err
	}
	if w.changes > allowed {
		return fmt.Errorf("%d changes in the fourth hour of a constant load; at most %d are allowed", w.changes, allowed)
	}
	return nil
}

func staysWithinLimits(ctx context.Context, h *harness) error {
	overloaded, oversized := h.workload("overloaded", 3, 5000), h.workload("oversized", 5, 1)
	overloaded.subject.Limits.MaxReplicas, oversized.subject.Limits.MinReplicas = 5, 4
	return errors.Join(overloaded.runFor(ctx, time.Hour), oversized.runFor(ctx, time.Hour))
}

func neverShrinksOnUnknown(ctx context.Context, h *harness) error {
	w := h.workload("web", 16, 500)
	if err := w.runFor(ctx, 30*time.Minute); err != nil {
		return err
	}
	w.load = 20
	for _, w.latencyFault = range []error{kpi.ErrNaN, kpi.ErrNoSeries, context.DeadlineExceeded} {
		if err := w.runFor(ctx, 30*time.Minute); err != nil {
			return err
		}
	}
	return nil
}

func leavesPlaceholdersAlone(ctx context.Context, h *harness) error {
	w := h.workload("web", 4, 50)
	w.target = 0
	before := w.settings
	if err := w.runFor(ctx, 30*time.Minute); err != nil {
		return err
	}
	if cores(w.settings) > cores(before) {
		return fmt.Errorf("a latency target of 0 is only a placeholder, but %v grew to %v", before, w.settings)
	}
	return nil
}

func survivesOddStates(ctx context.Context, h *harness) error {
	idle, empty, crashed := h.workload("idle", 4, 0), h.workload("scaled-to-zero", 0, 100), h.workload("crashed", 4, 100)
	crashed.crashed = true
	unsized := h.workload("no-requests", 4, 300)
	unsized.settings.CPU, unsized.resizable = 0, false
	var errs []error
	for _, w := range []*workload{idle, empty, crashed, unsized} {
		errs = append(errs, w.runFor(ctx, 15*time.Minute))
	}
	return errors.Join(errs...)
}

func keepsIntentsApart(ctx context.Context, h *harness) error {
	var group errgroup.Group
	for i := range 4 {
		w := h.workload(fmt.Sprint("web-", i), 2, float64(100+150*i))
		group.Go(func() error { return w.converge(ctx) })
	}
	return group.Wait()
}

// remembers applies only to a planner.Memory.
func remembers(ctx context.Context, h *harness) error {
	memory, ok := planner.As[planner.Memory](h.planner)
	if !ok {
		return fmt.Errorf("%w: the planner is no Memory; a wrapper of one needs an Unwrap method", errSkipped)
	}
	w := h.workload("web", 2, 300)
	if err := w.converge(ctx); err != nil {
		return err
	}
	saved, err := memory.Save(w.subject)
	if err != nil {
		return err
	}
	if saved == nil {
		return fmt.Errorf("%w: the planner saved nothing", errSkipped)
	}
	memory.Forget(w.subject)
	if left, err := memory.Save(w.subject); err != nil || left != nil {
		return errors.Join(errors.New("after Forget, Save must return nil"), err)
	}

	h.restart()
	memory, _ = planner.As[planner.Memory](h.planner)
	if memory.Restore(w.subject, []byte("\x00not what Save wrote")) == nil {
		return errors.New("damaged data was restored without an error")
	}
	if err := memory.Restore(w.subject, saved); err != nil {
		return fmt.Errorf("restoring what Save returned: %w", err)
	}
	if again, err := memory.Save(w.subject); err != nil || again == nil {
		return errors.Join(errors.New("after Restore, Save must return what is known"), err)
	}
	return w.converge(ctx)
}
