// Command intent-controller keeps workloads at the objectives of their intents.
// With --cloud-config it also runs the node autoscaler, and plans nodes with it.
// See docs/intent-controller.md.
//
// It is the stock program, with IDO's plug-ins added. To add parts of your own to a copy, see docs/embedding.md.
package main

import (
	"context"
	"os"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/actuator/idoplugin"
	"github.com/trimtab-go/trimtab/intent/controller/app"
	"github.com/trimtab-go/trimtab/intent/controller/manager"
)

func main() {
	var plugins idoplugin.Options
	os.Exit(app.Program{
		Flags:     plugins.AddFlags,
		Configure: func(_ context.Context, config *manager.Config) error { return addPlugins(config, plugins) },
	}.Main())
}

func addPlugins(config *manager.Config, options idoplugin.Options) error {
	if len(options.Plugins) == 0 {
		return nil
	}
	options.Registerer = config.Registry
	host, err := idoplugin.Listen(options)
	if err != nil {
		return err
	}
	config.Runnables = append(config.Runnables, host.Start)
	config.Actuators = func(stock []actuator.Actuator) []actuator.Actuator {
		return append(stock, host.Actuators(config.Clients.Intents)...)
	}
	return nil
}
