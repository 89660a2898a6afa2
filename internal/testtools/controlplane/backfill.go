package controlplane

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// StartBackfilledPrometheus scrapes nothing, and serves the given samples. They are lines of
// OpenMetrics with timestamps, which may lie ahead, so that they stay current while a test runs.
func StartBackfilledPrometheus(t testing.TB, samples string) *Prometheus {
	t.Helper()
	dir, address := t.TempDir(), FreeAddress(t)
	input, config, data := filepath.Join(dir, "samples"), filepath.Join(dir, "prometheus.yml"), filepath.Join(dir, "data")
	require.NoError(t, os.WriteFile(input, []byte(samples+"# EOF\n"), 0o600))
	require.NoError(t, os.WriteFile(config, nil, 0o600))
	output, err := exec.CommandContext(t.Context(), "promtool", "tsdb", "create-blocks-from", "openmetrics", input, data).CombinedOutput()
	require.NoError(t, err, "%s", output)
	p := &Prometheus{
		URL:  "http://" + address,
		args: []string{"--config.file=" + config, "--storage.tsdb.path=" + data, "--web.listen-address=" + address},
	}
	p.Restart(t)
	return p
}
