//go:build controlplane

package app

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

func TestScanOfARealCluster(t *testing.T) {
	shop := controlplane.StartShop(t)
	reader, dir := shop.Reader(t), t.TempDir()
	t.Setenv("LINODE_TOKEN", "")
	run := func(args ...string) (r scan.Result, causes []gap.Cause) {
		code, stdout, stderr := execute(t, append(args, "--json", "--kubeconfig", reader)...)
		require.Zero(t, code, stderr)
		require.NoError(t, json.Unmarshal([]byte(stdout), &r))
		for _, each := range r.Gaps {
			causes = append(causes, each.Cause)
		}
		return r, causes
	}

	r, causes := run("--prometheus", shop.Prometheus.URL, "--out", dir)
	assert.Subset(t, causes, []gap.Cause{gap.ShortHistory, gap.CounterReset})
	assert.Subset(t, []gap.Cause{gap.ShortHistory, gap.CounterReset, gap.OtherPods}, causes)
	assert.InDelta(t, 6*24+0.036*730/2, r.Current.Dollars, 2.5, "six nodes all day, and one for half of it")
	assert.Positive(t, r.Savings.Packing.Dollars)
	require.Len(t, r.Workloads, 3)
	cache, web, worker := r.Workloads[0], r.Workloads[1], r.Workloads[2]
	assert.InDelta(t, 0.115, cache.Proposed.Cores, 0.01)
	require.NotNil(t, web.Latency)
	assert.Equal(t, 250.0, web.Latency.Objective)
	assert.InDelta(t, 29, web.Latency.PerPod, 1, "its HPA kept a pod below 30 requests a second")
	assert.Equal(t, "builtin:cpu", worker.Intent.Objectives[0].MeasuredBy)

	// An endpoint may not be on loopback, so the proxy can reach no Prometheus here.
	shop.Kubectl(t, "create", "service", "clusterip", "prometheus", "--tcp=9090")
	r, causes = run()
	require.Equal(t, []gap.Cause{gap.NoPrometheus}, causes)
	assert.Contains(t, r.Gaps[0].Message, "default/prometheus")
	assert.Equal(t, 7*24.0, r.Current.Dollars)
	assert.Positive(t, r.Savings.Packing.Dollars)

	requests := shop.Requests(t, reader)
	require.NotEmpty(t, requests)
	for _, request := range requests {
		assert.Contains(t, []string{"get", "list"}, request.Verb, request)
	}

	t.Setenv("LINODE_TOKEN", "token")
	config, err := lke.LoadConfig(filepath.Join(dir, "cloud-config.ini"))
	require.NoError(t, err)
	assert.Equal(t, []int{shop.Pool.ID}, config.AdoptedPools)
	shop.InstallCRDs(t)
	shop.Kubectl(t, "create", "-f", filepath.Join(dir, "intents.yaml"))
	applied, err := shop.Intents.Intents(metav1.NamespaceDefault).Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	assert.False(t, *applied.Spec.Active)
	assert.Equal(t, [2]int32{2, 8}, [2]int32{*applied.Spec.Limits.MinReplicas, *applied.Spec.Limits.MaxReplicas})
}
