package app

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/controller/app/internal/idoconfig"
	"github.com/trimtab-go/trimtab/internal/input/promql"
	"github.com/trimtab-go/trimtab/kpi"
)

// controllerOptions joins the flags with the files that they name.
func (f *flags) controllerOptions(ctx context.Context) (controller.Options, error) {
	options, queriesFile := f.options, f.queriesFile
	if err := f.validate(); err != nil {
		return options, err
	}
	options.DisableLeaderElection, options.DisableDecisionRecord = !f.leaderElect, !f.recordDecisions
	options.KPI.SkipCPUUse = options.KPI.CPUUseQuery == "none"
	if f.configFile != "" {
		config, err := idoconfig.Load(f.configFile)
		if err != nil {
			return options, err
		}
		if len(config.Ignored) > 0 {
			klog.FromContext(ctx).Info("Ignoring keys of --config that have no meaning here", "keys", config.Ignored)
		}
		if !f.given("interval") {
			options.Interval = cmp.Or(config.Interval, options.Interval)
		}
		options.KPI.Telemetry = config.Telemetry
		queriesFile = cmp.Or(queriesFile, locate(config.QueriesFile, f.configFile))
	}
	var err error
	if queriesFile != "" {
		options.KPI.Queries, err = kpi.LoadQueries(queriesFile)
	}
	return options, err
}

// locate looks in the working directory, as IDO does, and then beside the file that gave the path.
func locate(path, givenIn string) string {
	if _, err := os.Stat(path); path == "" || filepath.IsAbs(path) || !errors.Is(err, fs.ErrNotExist) {
		return path
	}
	beside := filepath.Join(filepath.Dir(givenIn), path)
	if _, err := os.Stat(beside); err != nil {
		return path
	}
	return beside
}

func (f *flags) given(name string) (given bool) {
	f.set.Visit(func(each *flag.Flag) { given = given || each.Name == name })
	return given
}

// validate lists every problem under its flag's name. It refuses zeros, which the library would take for its defaults.
func (f *flags) validate() error {
	var problems []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	options, limits := f.options, f.options.Limits
	require(planners[f.planner] != nil, "--planner is %q; it must be astar or proportional", f.planner)
	require(options.Interval > 0, "--interval is %v; it must be above 0", options.Interval)
	require(options.Settle > 0 || !f.given("settle"), "--settle is %v; it must be above 0", options.Settle)
	require(f.prometheus.Timeout > 0, "--prometheus-timeout is %v; it must be above 0", f.prometheus.Timeout)
	require(limits.MinReplicas <= limits.MaxReplicas, "--min-replicas %d is above --max-replicas %d", limits.MinReplicas, limits.MaxReplicas)
	require(limits.MinCPU <= limits.MaxCPU, "--min-cpu %v is above --max-cpu %v", limits.MinCPU, limits.MaxCPU)
	_, err := promql.Endpoint(f.prometheus.Endpoint)
	require(err == nil, "--prometheus: %w", err)
	for _, endpoint := range options.KPI.AllowedEndpoints {
		_, err := promql.Endpoint(endpoint)
		require(err == nil, "--allow-endpoint: %w", err)
	}
	f.nodeSet.VisitAll(func(each *flag.Flag) {
		idle := f.nodes.CloudConfig == "" && each.Name != "cloud-config" && f.given(each.Name)
		require(!idle, "--%s has no effect without --cloud-config", each.Name)
	})
	return errors.Join(problems...)
}
