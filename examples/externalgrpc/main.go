// Command externalgrpc serves an LKE cluster's node groups to the upstream
// cluster-autoscaler, run with --cloud-provider=externalgrpc. See docs/externalgrpc.md.
//
// To add flags or wrap the provider in a copy, see docs/embedding.md.
package main

import (
	"os"

	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc/app"
)

func main() { os.Exit(app.Program{}.Main()) }
