package app

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/kpi"
)

func parse(t *testing.T, args string) (*flags, controller.Options) {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	f := addFlags(set)
	require.NoError(t, set.Parse(strings.Fields(args)))
	options, err := f.controllerOptions(t.Context())
	require.NoError(t, err)
	return f, options
}

func write(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestDefaults(t *testing.T) {
	_, options := parse(t, "")
	assert.Equal(t, controller.Options{
		Interval: 15 * time.Second, Namespace: "kube-system",
		Limits: intent.Limits{MinReplicas: 1, MaxReplicas: 128, MinCPU: 100, MaxCPU: 4000}, MaxMemory: 8 << 30,
	}, options)
}

func TestEveryFlagReachesItsOption(t *testing.T) {
	f, options := parse(t, `-kubeConfig ido --leader-elect=false --namespace=ops --dry-run --interval=2s --settle=3s
		--allow-endpoint=http://a,http://b --allow-endpoint=http://c --cpu-use-query=none --allow-cross-namespace
		--watch-namespace=shop --selector=team=a --min-replicas=2 --max-replicas=9 --min-cpu=0.25 --max-cpu=1500m --max-memory=2Gi
		--cloud-config=cloud --max-nodes-total=7`)
	assert.Equal(t, "team=a", options.Selector.String())
	assert.Equal(t, controller.Options{
		Interval: 2 * time.Second, Settle: 3 * time.Second, Namespace: "ops", DryRun: true, DisableLeaderElection: true,
		AllowCrossNamespace: true, WatchNamespace: "shop", Selector: options.Selector,
		Limits: intent.Limits{MinReplicas: 2, MaxReplicas: 9, MinCPU: 250, MaxCPU: 1500}, MaxMemory: 2 << 30,
		KPI: kpi.Config{AllowedEndpoints: []string{"http://a", "http://b", "http://c"}, CPUUseQuery: "none", SkipCPUUse: true},
	}, options)
	assert.Equal(t, "ido", f.kube.Kubeconfig)
	nodes, err := f.nodes.Options()
	require.NoError(t, err)
	assert.Equal(t, 7, nodes.MaxNodesTotal)
}

func TestFlagsWinOverIDOsConfiguration(t *testing.T) {
	dir := t.TempDir()
	config := write(t, dir, "config.json", `{"controller": {"controller_timeout": 45, "host_field": "node"}, "monitor": {"profile": {"queries": "beside.json"}}}`)
	write(t, dir, "beside.json", `{"a/beside": {"query": "up"}}`)

	_, options := parse(t, "-config "+config)
	assert.Equal(t, 45*time.Second, options.Interval)
	assert.Equal(t, "node", options.KPI.Telemetry.HostLabel)
	assert.Equal(t, kpi.Queries{"a/beside": {Query: "up"}}, options.KPI.Queries)

	_, options = parse(t, "--interval=15s --config "+config+" --queries "+write(t, dir, "own.json", `{"a/own": {"query": "up"}}`))
	assert.Equal(t, 15*time.Second, options.Interval)
	assert.Equal(t, kpi.Queries{"a/own": {Query: "up"}}, options.KPI.Queries)
}

func TestBadInputNamesItsPlaceAndFails(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	broken := write(t, t.TempDir(), "broken.json", "{\n,}")
	for args, want := range map[string]string{
		"":                         "pass --kubeconfig",
		"--planner=best":           `--planner is "best"`,
		"--interval=0":             "--interval is 0s",
		"--settle=0":               "--settle is 0s",
		"--prometheus-tenant=shop": "needs the endpoint",
		"--prometheus=http://p --prometheus-username=me":                                   "both a user name and a password file",
		"--prometheus=http://p --prometheus-username=me --prometheus-password-file=absent": "the Prometheus password",
		"--settle=60":                         "-settle",
		"--min-replicas=0":                    "-min-replicas",
		"--min-replicas=200":                  "--min-replicas 200 is above --max-replicas 128",
		"--max-memory=512m":                   "-max-memory",
		"--max-cpu=500M":                      "-max-cpu",
		"--min-cpu=5":                         "--min-cpu 5000m is above --max-cpu 4000m",
		"--selector==":                        "-selector",
		"--prometheus=http://me:hunter2@prom": "--prometheus: the address holds",
		"--allow-endpoint=prom:9090":          "--allow-endpoint: the address is not a URL",
		"--prometheus-token-file=token":       "needs the endpoint",
		"--max-hourly-cost=1":                 "--max-hourly-cost has no effect without --cloud-config",
		"--check-config":                      "--cloud-config is required",
		"--queries=" + broken:                 "broken.json: line 2",
		"--config=" + broken:                  "broken.json: line 2",
	} {
		var output strings.Builder
		assert.NotZero(t, Program{}.Execute(t.Context(), strings.Fields(args), &output, &output), args)
		assert.Contains(t, output.String(), want, args)
		assert.NotContains(t, output.String(), "hunter2")
	}
}
