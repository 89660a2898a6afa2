// Command simulate replays a load against Trimtab on a simulated LKE cluster, and
// prints the bill and the share of minutes that missed the objective. It needs no
// cluster, account or network. See docs/simulator.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/internal/sim"
	"github.com/trimtab-go/trimtab/internal/sim/report"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

func main() {
	// The live heap is a few megabytes, so by default a fifth of the time would go on collecting.
	debug.SetGCPercent(1000)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "simulate:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	c, err := parseFlags(args, stdout)
	if err != nil {
		return err
	}
	w, err := c.loadWorld()
	if err != nil {
		return err
	}
	setup := sim.Setup{
		Name: "trimtab", Settings: strings.ToLower(c.plannerName) + " planner",
		NewPlanner: c.newPlanner, Baselines: c.baselines,
	}
	if c.verbosity >= 0 {
		setup.Log, setup.Verbosity = stderr, c.verbosity
	}
	var page, passes *output
	if c.report != "" {
		if page, err = openOutput("report", c.report); err != nil {
			return err
		}
		defer page.finish(&err)
	}
	if c.passes != "" {
		if passes, err = openOutput("passes", c.passes); err != nil {
			return err
		}
		defer passes.finish(&err)
		setup.Tracer = controller.NewJSONTracer(passes)
	}

	results, err := compare(ctx, w, setup, stderr)
	if err != nil {
		return err
	}
	if c.json {
		err = report.JSON(stdout, w, results)
	} else {
		err = report.Table(stdout, w, results)
	}
	if page != nil {
		err = errors.Join(err, report.HTML(page, w, results))
	}
	return err
}

// compare shows progress if stderr is a terminal that no log is using.
func compare(ctx context.Context, w *world.World, setup sim.Setup, stderr io.Writer) ([]world.Result, error) {
	if isTerminal(stderr) && setup.Log == nil {
		line := newProgress(stderr)
		defer line.erase()
		setup.Progress = line.update
	}
	return sim.Compare(ctx, w, setup)
}
