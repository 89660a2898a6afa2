// Command custom-planner is an intent controller with a planner of its own.
// It uses only public packages, so it can be copied into another module.
//
// See docs/writing-a-planner.md.
package main

import (
	"context"
	"os"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent/controller/app"
	"github.com/trimtab-go/trimtab/intent/controller/manager"
	"github.com/trimtab-go/trimtab/planner"
)

func main() {
	os.Exit(app.Program{Name: "custom-planner", Configure: func(_ context.Context, config *manager.Config) error {
		config.Planner = func([]actuator.Actuator) planner.Planner { return planner.Func(plan) }
		config.PlannerName, config.Planners = "", nil
		return nil
	}}.Main())
}
