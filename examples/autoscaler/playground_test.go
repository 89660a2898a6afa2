//go:build controlplane

package main

import (
	"flag"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
)

var playground = flag.String("playground", "", "write the kubeconfig of an empty control plane to this new `file`, and keep it running")

// TestPlayground is a tool, not a check: it lends the tests' control plane for trying the autoscaler by hand.
func TestPlayground(t *testing.T) {
	if *playground == "" {
		t.Skip("it runs only with -playground")
	}
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	require.NoError(t, os.Symlink(controlplane.Start(t).Kubeconfig, *playground)) // Unlike a write, it never replaces a file.
	defer os.Remove(*playground)
	t.Logf("the control plane is ready at %s; Ctrl-C ends it", *playground)
	<-ctx.Done()
}
