package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/internal/sim/baseline"
	"github.com/trimtab-go/trimtab/internal/sim/scenario"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/proportional"
)

type config struct {
	world    world.Options
	trace    string
	scenario string
	traceDir string
	// given has the names of the flags that were set.
	given       []string
	plannerName string
	newPlanner  func([]actuator.Actuator) planner.Planner
	baselines   []baseline.Name
	json        bool
	report      string
	passes      string
	verbosity   int
}

// parseFlags returns flag.ErrHelp after it has written the help that was asked for.
func parseFlags(args []string, help io.Writer) (config, error) {
	c := config{world: world.Defaults()}
	w := &c.world
	flags := flag.NewFlagSet("simulate", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("scenario", "YAML `file` that describes several services and their cluster", fileName(&c.scenario))
	flags.Func("trace-dir", "`folder` of a scenario's traces (default: that of the scenario)", fileName(&c.traceDir))
	flags.Func("trace", "`file` of request rates, as CSV or a reply of query_range (default: two generated days)", fileName(&c.trace))
	flags.StringVar(&w.Column, "column", "", "`name` of the trace's column of rates, or part of its series' labels")
	flags.Float64Var(&w.SkipDays, "skip-days", w.SkipDays, "start this many `days` into the trace")
	flags.Float64Var(&w.Days, "days", w.Days, "replay at most this many `days`")
	flags.Float64Var(&w.Peak, "peak", w.Peak, "scale the load to this many `requests` a second at its highest")
	flags.DurationVar(&w.Objective, "objective", w.Objective, "the p95 latency to keep")
	flags.IntVar(&w.Backlog, "backlog", 0, "make the service the worker of a queue, which may hold this many `items`")
	flags.DurationVar(&w.Service.CPUTime, "service-time", w.Service.CPUTime, "mean CPU time of a request")
	flags.BoolVar(&w.HalveSpeed, "halve-speed", false, "double the service time from the middle of the run")
	flags.IntVar(&w.Service.Workers, "workers", w.Service.Workers, "`number` of requests that a pod serves at once, sharing its CPU")
	flags.Float64Var(&w.Service.Bottleneck, "bottleneck", 0, "add a queue that all pods share, which passes this many `requests` a second")
	flags.Uint64Var(&w.Seed, "seed", w.Seed, "`number` that picks the requests; one seed gives one result")
	flags.StringVar(&c.plannerName, "planner", "astar", "`name` of the planner: astar or proportional")
	baselines := flags.String("baselines", string(baseline.Tuned), "`list` of tuned, expert, right-sized, right-sized-expert and clairvoyant, or none")
	flags.BoolVar(&c.json, "json", false, "print JSON instead of a table")
	flags.Func("report", "write an HTML page with charts to this `file`", fileName(&c.report))
	flags.Func("passes", "write each pass of the intent controller to this `file`, as JSON Lines", fileName(&c.passes))
	flags.IntVar(&c.verbosity, "v", -1, "log the controllers to standard error at this `level`")
	answerVersion := daemon.AddVersionFlag(flags)

	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(help, "Usage: simulate [flags]\n\nReplays a load against Trimtab on a simulated LKE cluster, and prints the bill.\n\n")
		flags.SetOutput(help)
		flags.PrintDefaults()
		return c, err
	} else if err != nil {
		return c, explainFlagError(err)
	}
	if answerVersion(help) {
		return c, flag.ErrHelp // like help, it ends the program without a failure
	}
	if flags.NArg() > 0 {
		return c, fmt.Errorf("unexpected argument %q; a trace is given with --trace, and a scenario with --scenario", flags.Arg(0))
	}
	flags.Visit(func(f *flag.Flag) { c.given = append(c.given, f.Name) })
	var badPlanner, badBaselines error
	c.newPlanner, badPlanner = plannerNamed(c.plannerName)
	c.baselines, badBaselines = baseline.ParseList(*baselines)
	return c, errors.Join(badPlanner, badBaselines, c.checkScenarioFlags(), c.checkWorkerFlags(), c.checkOutputs(c.trace, c.scenario))
}

// checkScenarioFlags refuses the flags that describe a service, as a scenario describes its own.
func (c config) checkScenarioFlags() (err error) {
	if c.scenario == "" {
		if c.traceDir != "" {
			return errors.New("--trace-dir needs --scenario; a single trace is given with --trace")
		}
		return nil
	}
	instead := map[string]string{
		"trace": "set a service's load.trace", "column": "set a service's load.column", "skip-days": "set a service's load.shift", "peak": "set a service's load.peak",
		"objective": "set a service's objective", "service-time": "set a service's cpuTime",
		"halve-speed": "add a deploy with another cpuTime", "workers": "set a service's threads",
		"bottleneck": "add a call to a service with maxReplicas", "backlog": "set a service's queue.backlog",
	}
	for _, name := range c.given {
		if advice, refused := instead[name]; refused {
			err = errors.Join(err, fmt.Errorf("--%s cannot be used with --scenario: %s in the file", name, advice))
		}
	}
	return err
}

// checkWorkerFlags refuses the flags that describe requests, which the worker of a queue has none of.
func (c config) checkWorkerFlags() (err error) {
	for _, name := range []string{"objective", "workers", "bottleneck"} {
		if c.world.Backlog > 0 && slices.Contains(c.given, name) {
			err = errors.Join(err, fmt.Errorf("--%s cannot be used with --backlog", name))
		}
	}
	return err
}

func (c config) loadWorld() (*world.World, error) {
	if c.scenario == "" {
		return world.Load(c.trace, c.world)
	}
	options := scenario.Options{TraceDir: c.traceDir, Seed: c.world.Seed}
	if slices.Contains(c.given, "days") {
		options.Days = &c.world.Days
	}
	w, err := scenario.Load(c.scenario, options)
	if err != nil {
		return nil, err
	}
	return w, c.checkOutputs(w.Files...)
}

// explainFlagError adds the cause that package flag leaves out.
func explainFlagError(err error) error {
	for _, duration := range []string{"-objective: parse error", "-service-time: parse error"} {
		if strings.HasSuffix(err.Error(), duration) {
			return fmt.Errorf("%w: give a duration with its unit, such as 200ms", err)
		}
	}
	return fmt.Errorf("%w (--help lists the flags and what they take)", err)
}

// fileName refuses an empty name, which is usually a shell variable that was not set.
func fileName(into *string) func(string) error {
	return func(name string) error {
		if *into = name; name == "" {
			return errors.New("the file name is empty")
		}
		return nil
	}
}

func plannerNamed(name string) (func([]actuator.Actuator) planner.Planner, error) {
	switch strings.ToLower(name) {
	case "astar":
		return func(actuators []actuator.Actuator) planner.Planner { return astar.New(actuators, astar.Options{}) }, nil
	case "proportional":
		return func([]actuator.Actuator) planner.Planner { return proportional.New(proportional.Options{}) }, nil
	}
	return nil, fmt.Errorf("unknown planner %q: give astar or proportional", name)
}

// checkOutputs keeps an output from overwriting an input, or the other output.
func (c config) checkOutputs(inputs ...string) error {
	pairs := [][2]string{{c.report, c.passes}}
	for _, input := range inputs {
		pairs = append(pairs, [2]string{input, c.report}, [2]string{input, c.passes})
	}
	for _, pair := range pairs {
		if pair[0] != "" && pair[1] != "" && sameFile(pair[0], pair[1]) {
			return fmt.Errorf("the scenario, the traces, --report and --passes must be different files, but two are %s", pair[1])
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || (errA == nil && errB == nil && os.SameFile(infoA, infoB))
}
