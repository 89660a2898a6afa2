// Command intent-controller keeps workloads at the objectives of their intents.
// With --cloud-config it also runs the node autoscaler, and plans nodes with it.
// See docs/intent-controller.md.
//
// To supply a planner, actuators or a provider in a copy, see docs/embedding.md.
package main

import (
	"os"

	"github.com/trimtab-go/trimtab/intent/controller/app"
)

func main() { os.Exit(app.Program{}.Main()) }
