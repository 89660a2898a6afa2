package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller/manager"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/pool"
)

func TestBothLoopsRunAndAreServed(t *testing.T) {
	cloud := fake.NewLKE(fake.LKEOptions{})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	cluster := fake.NewCluster(fake.ClusterOptions{LKE: cloud})
	// The node holds one pod of "batch", so the other needs a second.
	cluster.Add(fake.Deployment("batch", 2, "1", "128Mi"), fake.Deployment("web", 1, "100m", "128Mi"),
		fake.Profile("p95", kpi.Latency), fake.Intent("web", map[string]float64{"p95": 200}))
	cluster.Step()

	linode := httptest.NewServer(cloud)
	defer linode.Close()
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [0, "150"]}]}}`)
	}))
	defer prometheus.Close()
	cloudConfig, address := filepath.Join(t.TempDir(), "cloud-config"), freeAddress(t)
	require.NoError(t, os.WriteFile(cloudConfig, []byte(cloud.CloudConfig()), 0o600))
	t.Setenv("LINODE_URL", linode.URL)
	t.Setenv("CLOUD_CONFIG", cloudConfig)
	t.Setenv("PROMETHEUS_URL", prometheus.URL)
	t.Setenv("ADDRESS", address)

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	running.Go(func() { run(ctx, manager.Clients{Kubernetes: cluster.Client(), Intents: cluster.Intents()}) })

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		metrics := get(c, "http://"+address+"/metrics")
		assert.Contains(c, metrics, `trimtab_intent_objective_value{intent="web",namespace="default",objective="p95"} 150`)
		assert.Contains(c, metrics, "cluster_autoscaler_scaled_up_nodes_total 1")
	}, time.Minute, 50*time.Millisecond)
	assert.Len(t, cloud.Pools(), 2)
	assert.Equal(t, "ok\n", get(t, "http://"+address+"/healthz"))
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func get(t require.TestingT, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}
