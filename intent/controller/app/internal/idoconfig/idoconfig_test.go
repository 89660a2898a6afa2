package idoconfig

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
	"github.com/trimtab-go/trimtab/kpi"
)

func TestLoad(t *testing.T) {
	config, err := Load("testdata/config.json")
	require.NoError(t, err)
	assert.Equal(t, Config{
		Interval: 30 * time.Second,
		Telemetry: kpi.Telemetry{
			Endpoint:  "http://prometheus.monitoring:9090/api/v1/query",
			HostLabel: "node",
			Queries: map[string]string{
				"load": `avg(node_load1{node=~"%s"}) by (node)`,
				"busy": `node_busy{node=~"%[1]s"} / node_all{node=~"%[1]s"}`,
			},
		},
		QueriesFile: "queries.json",
		Ignored:     []string{"generic", "controller.workers", "monitor.pod", "monitor.profile.workers", "planner"},
	}, config)

	_, err = Load("testdata/absent.json")
	assert.ErrorContains(t, err, "testdata/absent.json")
}

func TestLooseSpellingsReadTheSame(t *testing.T) {
	config, err := parse(`{"Controller ": {"CONTROLLER_TIMEOUT": " 45 ", "metrics": null}, "monitor": null}`)
	require.NoError(t, err)
	assert.Equal(t, Config{Interval: 45 * time.Second}, config)
}

func TestEveryProblemIsReportedWithItsLine(t *testing.T) {
	_, err := parse(`{"controller": {
		"controller_timeout": "45s",
		"telemetry_endpoint": "http://me:hunter2@prometheus",
		"host_field": 7,
		"metrics": [{"name": "a"},
			{"name": "b", "query": "m{a=~\"%s\",b=~\"%s\"}"},
			{"name": "c", "query": "up"},
			{"name": "c", "query": "up"}]},
		"monitor": []}`)
	for _, want := range []string{
		`line 2: "controller.controller_timeout": it must be a number of seconds`,
		`line 3: "controller.telemetry_endpoint": the address holds a user name or password`,
		`line 4: "controller.host_field": it is a number, not a string`,
		`line 5: "controller.metrics[0]": a metric needs a name and a query`,
		`line 6: "controller.metrics[1].query": it holds 2 of %s, not 1`,
		`line 8: "controller.metrics[3]": an earlier metric is also named "c"`,
		`line 9: "monitor": it is a list, not an object`,
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestAStrayByteIsRefusedOnlyWhereItWouldBeUsed(t *testing.T) {
	sample, err := os.ReadFile("testdata/config.json")
	require.NoError(t, err)
	load := func(old, replacement string) (Config, error) {
		require.Contains(t, string(sample), old)
		path := filepath.Join(t.TempDir(), "config.json")
		require.NoError(t, os.WriteFile(path, bytes.Replace(sample, []byte(old), []byte(replacement), 1), 0o600))
		return Load(path)
	}
	for _, used := range []string{"monitoring:9090", `node"`, `load"`, "node_load1", "queries.json", "host_field"} {
		_, err := load(used, "\xe9"+used)
		require.ErrorIs(t, err, textfile.ErrInvalidText, used)
		assert.Regexp(t, `line \d+: `, err.Error())
	}
	config, err := load(`"host_field"`, "\"note\": \"caf\xe9\", \"host_field\"")
	require.NoError(t, err)
	assert.Contains(t, config.Ignored, "controller.note")
}

func FuzzParse(f *testing.F) {
	sample, err := os.ReadFile("testdata/config.json")
	require.NoError(f, err)
	f.Add(string(sample))
	f.Add(`{"controller": {"controller_timeout": "NaN"}}`)
	source := kpi.SourceFunc(func(context.Context, kpi.Query) ([]kpi.Series, error) { return nil, nil })
	f.Fuzz(func(t *testing.T, text string) {
		config, err := parse(text)
		if err != nil {
			return
		}
		assert.True(t, config.Interval == 0 || config.Interval >= time.Second && config.Interval <= maxInterval)
		_, err = kpi.NewMeter(source, kpi.Config{Telemetry: config.Telemetry})
		assert.NoError(t, err)
	})
}
