//go:build controlplane

package prometheus_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/rightsize/history"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
)

func TestHistoryFromARealPrometheus(t *testing.T) {
	now := time.Now()
	start := now.Add(-30 * time.Hour).Unix()
	var lines []string
	// run is one run of a container, scraped by two jobs. It has used startup CPU seconds by its first scrape.
	run := func(pod, container, id string, from, to int64, startup, cores, throttled, bytes float64) {
		for _, job := range []string{"kubelet", "cadvisor"} {
			labels := fmt.Sprintf(`{namespace="shop",pod=%q,container=%q,id=%q,job=%q}`, pod, container, id, job)
			for at := from + 30; at < to; at += 30 {
				age := float64(at - from)
				for name, value := range map[string]float64{
					"cpu_usage_seconds_total": startup + cores*age, "memory_working_set_bytes": bytes, "start_time_seconds": float64(start + from),
					"cpu_cfs_periods_total": 10 * age, "cpu_cfs_throttled_periods_total": 10 * age * throttled,
				} {
					lines = append(lines, fmt.Sprintf("container_%s%s %f %d", name, labels, value, start+at))
				}
			}
		}
	}
	run("web-7d9f8b6c5-x2k4p", "app", "killed", 0, 3600, 30, 0.1, 0, 900e6)
	run("web-7d9f8b6c5-x2k4p", "app", "restarted", 3600, 7200, 40, 0.1, 0, 200e6)
	run("web-5c44b8d7f9-bq7zt", "app", "other", 0, 7200, 30, 0.05, 0, 100e6)
	run("web-5c44b8d7f9-bq7zt", "proxy", "sidecar", 0, 7200, 0, 0.03, 0.25, 50e6)
	run("web-5c44b8d7f9-bq7zt", "", "pod", 0, 7200, 0, 9, 0, 9e9)
	run("web-admin-7d9f8b6c5-x2k4p", "app", "admin", 0, 7200, 500, 9, 0, 9e9)
	server := controlplane.StartPrometheus(t)
	server.Backfill(t, lines)
	source, err := prometheus.New(prometheus.Options{Endpoint: server.URL})
	require.NoError(t, err)

	var reader history.Reader
	reader.Update(t.Context(), source, kpi.HistoryQuery{Workload: kpi.Workload{Kind: "Deployment", Namespace: "shop", Name: "web"}, End: now}, time.Hour)
	require.NoError(t, reader.Err(now))
	app := reader.Use("app")
	assert.InDelta(t, 900e6, app.PeakMemory, 0)
	assert.InEpsilon(t, 0.1, app.CPU, 0.1)
	assert.InEpsilon(t, 0.15, app.TotalCPU, 0.1)
	assert.InEpsilon(t, 40, app.StartCPU, 0.05)
	assert.InDelta(t, 120, app.MemoryHistory.Minutes(), 5)
	assert.InEpsilon(t, 0.04, reader.Use("proxy").CPU, 0.05, "with its throttling")
	assert.Zero(t, reader.Use(""))
}
