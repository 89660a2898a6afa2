// Package daemon holds what the programs share: flags, signals, exit codes,
// and the health and metrics server.
package daemon

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"
)

// Exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

// Run is a program's work. Its context ends at SIGINT or SIGTERM.
type Run = func(ctx context.Context) error

// Main runs a program and returns its exit code. define adds its flags to klog's, and returns what to
// run once they are parsed. A second signal ends the process at once.
func Main(name string, define func(*flag.FlagSet) Run) int {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals)
	defer restoreSignals()
	defer klog.Flush()
	return Execute(ctx, name, os.Args[1:], os.Stdout, os.Stderr, define)
}

// Execute is Main without the process. It returns the exit code: 2 for bad usage, 1 for a failure.
func Execute(ctx context.Context, name string, args []string, stdout, stderr io.Writer, define func(*flag.FlagSet) Run) int {
	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	klog.InitFlags(flags)
	run := define(flags)
	answerVersion := AddVersionFlag(flags)

	err := flags.Parse(args)
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q (a true or false flag is written --flag=false)", flags.Arg(0))
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintf(stdout, "Usage: %s [flags]\n", name)
		flags.SetOutput(stdout)
		flags.PrintDefaults()
		return 0
	case err != nil:
		fmt.Fprintf(stderr, "%s: %v\nRun '%s --help' for the flags.\n", name, err, name)
		return exitUsage
	case answerVersion(stdout):
		return 0
	}

	if err := run(ctx); err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		fmt.Fprintf(stderr, "%s: %v\n", name, err)
		return exitFailure
	}
	return 0
}
