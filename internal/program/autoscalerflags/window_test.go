package autoscalerflags_test

import (
	"go/build"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

func TestDisruptionFlags(t *testing.T) {
	flags, err := parse("--max-scale-down-parallelism=2", "--disruption-window=0 22 * * 1,3-5 4h Europe/Berlin",
		"--disruption-window", " @weekly;1h30m ", `--disruption-window="0 0 * * sat;  48h; UTC"`)
	require.NoError(t, err)
	got, err := flags.Options()
	require.NoError(t, err)
	assert.Equal(t, autoscaler.DisruptionOptions{MaxNodes: 2, Windows: []autoscaler.Window{
		{Schedule: "0 22 * * 1,3-5", Duration: 4 * time.Hour, TimeZone: "Europe/Berlin"},
		{Schedule: "@weekly", Duration: 90 * time.Minute},
		{Schedule: "0 0 * * sat", Duration: 48 * time.Hour, TimeZone: "UTC"},
	}}, got.Disruption)
}

func TestABadWindowSaysWhy(t *testing.T) {
	for value, want := range map[string]string{
		"":                           "give a cron schedule",
		"0 22 * * *":                 "a duration such as",
		"0 22 * * * 2d":              "a duration such as",
		"0 22 * * * 4h UTC @daily":   "give a cron schedule",
		"0 22 * * 4h":                "exactly 5 fields",
		"0 22 * * * -4h":             "at least a minute",
		"0 22 * * * 4h Europe/Brlin": `"Europe/Brlin" is unknown`,
	} {
		_, err := parse("--disruption-window", value)
		assert.ErrorContains(t, err, want)
	}
	_, err := options("--max-scale-down-parallelism=-1")
	assert.ErrorContains(t, err, "--max-scale-down-parallelism is -1")
}

// The machines that run tests have zone files, so loading a zone would prove nothing.
func TestProgramsCarryTheTimeZones(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	require.NoError(t, err)
	assert.Contains(t, pkg.Imports, "time/tzdata")
}
