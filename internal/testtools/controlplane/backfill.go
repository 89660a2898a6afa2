package controlplane

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Backfill gives Prometheus a past, and restarts it. Each line is a series, a value and a time in Unix seconds.
func (p *Prometheus) Backfill(t testing.TB, lines []string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "past.txt")
	require.NoError(t, os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n# EOF\n"), 0o600))
	p.Kill()
	for _, arg := range p.args {
		if data, found := strings.CutPrefix(arg, "--storage.tsdb.path="); found {
			output, err := exec.CommandContext(t.Context(), "promtool", "tsdb", "create-blocks-from", "openmetrics", file, data).CombinedOutput()
			require.NoError(t, err, "%s", output)
		}
	}
	p.Restart(t)
}
