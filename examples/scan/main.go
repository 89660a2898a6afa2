// Command scan estimates what Trimtab would save in your cluster. It writes nothing to the cluster or to Linode.
package main

import (
	"os"

	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/internal/scan/app"
)

func main() { os.Exit(daemon.Main("scan", app.Define(os.Stdout, os.Stderr))) }
