// Command custom-actuator is an intent controller with one more actuator, which the default
// planner combines with replicas and CPU.
// It uses only public packages, so it can be copied into another module.
//
// See docs/writing-an-actuator.md.
package main

import (
	"context"
	"os"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent/controller/app"
	"github.com/trimtab-go/trimtab/intent/controller/manager"
)

func main() {
	os.Exit(app.Program{Name: "custom-actuator", Configure: func(_ context.Context, config *manager.Config) error {
		config.Actuators = func(stock []actuator.Actuator) []actuator.Actuator {
			return append(stock, cacheActuator{config.Clients.Kubernetes})
		}
		return nil
	}}.Main())
}
