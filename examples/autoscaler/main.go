// Autoscaler adds and removes the nodes of an LKE cluster, in place of the
// cluster-autoscaler's Linode provider. See docs/autoscaler.md.
//
// To add flags, change the options or wrap the provider in a copy, see docs/embedding.md.
package main

import (
	"os"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/app"
)

func main() { os.Exit(app.Program{}.Main()) }
