package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

func TestAProviderWorksFromWhatItPrints(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	path := filepath.Join(t.TempDir(), "cloud-config")
	args := []string{"--address=127.0.0.1:0", "--write-cloud-config", path, "--pool=g6-standard-2", "--pool=g6-standard-4", "--pool=g6-standard-1:3", "--sold-out=g6-standard-4"}
	reader, writer := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		defer writer.Close()
		exit <- daemon.Execute(ctx, "fakelke", args, writer, writer, define(writer))
	}()
	output := bufio.NewReader(reader)
	line, err := output.ReadString('\n')
	require.NoError(t, err)
	name, url, _ := strings.Cut(strings.TrimSpace(line), "=")
	require.Equal(t, "LINODE_URL", name)
	require.True(t, strings.HasPrefix(url, "http://127.0.0.1:"), url)
	t.Setenv(name, url)

	config, err := lke.LoadConfig(path)
	require.NoError(t, err)
	provider, err := lke.NewProvider(config, lke.Options{})
	require.NoError(t, err)
	inventory, err := provider.Refresh(ctx)
	require.NoError(t, err)
	require.Equal(t, 3, inventory.Ignored[0].Nodes)
	_, err = inventory.Groups[0].Grow(ctx, 1)
	require.NoError(t, err)
	_, err = inventory.Groups[1].Grow(ctx, 1)
	require.ErrorIs(t, err, nodegroup.ErrSoldOut)

	stop()
	rest, err := io.ReadAll(output)
	require.NoError(t, err)
	require.Contains(t, string(rest), "The bill would have been $0.198.")
	require.Zero(t, <-exit)
}

func TestBadFlagsAreNamed(t *testing.T) {
	precious := filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(precious, []byte("a real token"), 0o600))
	for arg, want := range map[string]string{
		"--address=:-1":                    "not a loopback address",
		"--pool=g6-standard-3":             "the types are g6-standard-1",
		"--pool=g6-standard-2:0":           "from 1 to 100",
		"--sold-out=x":                     "the types are",
		"--boot-time=0":                    "--boot-time",
		"--kubeconfig=" + precious + "-no": precious + "-no",
		"--write-cloud-config=" + precious: "exists and is not",
	} {
		var stderr strings.Builder
		require.NotZero(t, daemon.Execute(t.Context(), "fakelke", []string{"--address=127.0.0.1:0", arg}, io.Discard, &stderr, define(io.Discard)), arg)
		require.Contains(t, stderr.String(), want)
	}
	kept, err := os.ReadFile(precious)
	require.NoError(t, err)
	require.Equal(t, "a real token", string(kept))
}
