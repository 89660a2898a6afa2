// Package sim steps the real intent controller, planner, actuators, node autoscaler
// and Linode client through a simulated world, on the fakes and on virtual time.
package sim

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/internal/sim/baseline"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/planner"
)

// Setup says what to run. Only NewPlanner is required.
type Setup struct {
	// Name and Settings label the planner's result.
	Name, Settings string
	// NewPlanner is given the built-in actuators, the nodes actuator among them.
	NewPlanner func([]actuator.Actuator) planner.Planner
	Baselines  []baseline.Name

	Tracer controller.Tracer
	// Log receives the controllers' logs up to Verbosity, stamped with virtual time.
	Log       io.Writer
	Verbosity int
	// Progress is called concurrently. A baseline starts again from 0 for each setting that it tries.
	Progress func(run string, percent int)
}

// Compare returns the planner's result, then each baseline's. They run side by side.
func Compare(ctx context.Context, w *world.World, setup Setup) ([]world.Result, error) {
	results := make([]world.Result, 1+len(setup.Baselines))
	group, ctx := errgroup.WithContext(ctx)
	progress := setup.track(w, setup.Name)
	group.Go(func() (err error) {
		results[0], err = simulate(ctx, w, setup, progress)
		return err
	})
	for i, name := range setup.Baselines {
		progress := setup.track(w, string(name))
		group.Go(func() (err error) {
			results[1+i], err = baseline.Run(ctx, name, w, progress)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}

// track announces a run, and returns the function that reports its steps.
func (s Setup) track(w *world.World, run string) func(step int) {
	if s.Progress == nil {
		return func(int) {}
	}
	s.Progress(run, 0)
	return func(step int) { s.Progress(run, 100*step/w.Steps()) }
}
