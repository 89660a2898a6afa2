package app_test

import (
	"context"
	"flag"
	"os"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent/controller/app"
	"github.com/trimtab-go/trimtab/intent/controller/manager"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
)

// This program has every stock flag, and one more that tunes the planner.
func ExampleProgram() {
	var options astar.Options
	os.Exit(app.Program{
		Name: "scaler",
		Flags: func(set *flag.FlagSet) {
			set.Float64Var(&options.ViolationBudget, "violation-budget", 0.01, "the share of minutes that may be missed")
		},
		Configure: func(_ context.Context, config *manager.Config) error {
			config.Planner = func(actuators []actuator.Actuator) planner.Planner { return astar.New(actuators, options) }
			return nil
		},
	}.Main())
}
