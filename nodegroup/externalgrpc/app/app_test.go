package app

import (
	"context"
	"flag"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
)

func TestStartUp(t *testing.T) {
	cloud := fake.NewLKE(fake.LKEOptions{})
	linode := httptest.NewServer(cloud)
	defer linode.Close()
	t.Setenv("LINODE_URL", linode.URL)
	run := func(ctx context.Context, config string, args ...string) (int, string) {
		path := filepath.Join(t.TempDir(), "cloud-config")
		require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
		var stderr strings.Builder
		args = append([]string{"--address=127.0.0.1:0", "--cloud-config", path}, args...)
		return Program{}.Execute(ctx, args, io.Discard, &stderr), stderr.String()
	}
	good := cloud.CloudConfig()
	for want, c := range map[string]struct{ config, arg string }{
		"--cloud-config is required": {good, "--cloud-config="},
		"colour: unknown key":        {good + "colour = red", "--v=0"},
		"not a Linode type":          {good + `[nodegroup "g0"]`, "--v=0"},
		"check linode-token":         {strings.Replace(good, "fake-", "wrong-", 1), "--v=0"},
		"needs mutual TLS":           {good, "--address=:-1"},
		"needs all of":               {good, "--cert=file"},
	} {
		exit, stderr := run(t.Context(), c.config, c.arg)
		require.Equal(t, 1, exit, want)
		require.Contains(t, stderr, want)
	}

	ctx, stop := context.WithCancel(t.Context())
	cloud.OnCall(func(fake.LKECall) fake.LKEFault { stop(); return fake.LKEFault{} })
	exit, stderr := run(ctx, good)
	require.Zero(t, exit, stderr)
}

func TestConfigureGetsTheFlagsAndItsChangesAreUsed(t *testing.T) {
	cloud := fake.NewLKE(fake.LKEOptions{})
	linode := httptest.NewServer(cloud)
	defer linode.Close()
	t.Setenv("LINODE_URL", linode.URL)
	path := filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(path, []byte(cloud.CloudConfig()), 0o600))
	var drop bool
	program := Program{
		Flags: func(set *flag.FlagSet) { set.BoolVar(&drop, "drop", false, "") },
		Configure: func(_ context.Context, config *Config) error {
			require.True(t, drop)
			require.Equal(t, "gpu", config.Options.GPULabel)
			require.NotNil(t, config.Provider)
			config.Provider = nil
			return nil
		},
	}
	var stderr strings.Builder
	require.Equal(t, 1, program.Execute(t.Context(), []string{"--address=127.0.0.1:0", "--cloud-config", path, "--gpu-label=gpu", "--drop"}, io.Discard, &stderr))
	require.Contains(t, stderr.String(), "a provider is required")
}
