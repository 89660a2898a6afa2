package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const prometheusConfig = `global: {scrape_interval: 500ms, scrape_timeout: 500ms}
scrape_configs:
- job_name: test
  honor_labels: %t
  static_configs: [{targets: [%s], labels: {%s}}]
`

// Prometheus is a real one on loopback. After Kill or Stop, Restart brings it back with its data.
type Prometheus struct {
	*Process
	URL  string
	args []string
}

// StartPrometheus scrapes /metrics of each host:port twice a second, keeping the targets' own
// labels. It returns once queries are served; the first samples come some five seconds later.
func StartPrometheus(t testing.TB, targets ...string) *Prometheus {
	t.Helper()
	return startPrometheus(t, "", true, targets)
}

// StartPodScraper is StartPrometheus with the label that a ServiceMonitor gives the pods of a namespace.
func StartPodScraper(t testing.TB, namespace string, honorLabels bool, targets ...string) *Prometheus {
	t.Helper()
	return startPrometheus(t, "namespace: "+namespace, honorLabels, targets)
}

func startPrometheus(t testing.TB, labels string, honorLabels bool, targets []string) *Prometheus {
	t.Helper()
	dir, address := t.TempDir(), FreeAddress(t)
	config := filepath.Join(dir, "prometheus.yml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, prometheusConfig, honorLabels, strings.Join(targets, ", "), labels), 0o600))
	p := &Prometheus{
		URL:  "http://" + address,
		args: []string{"--config.file=" + config, "--storage.tsdb.path=" + filepath.Join(dir, "data"), "--web.listen-address=" + address},
	}
	p.Restart(t)
	return p
}

// Restart starts Prometheus again at the same address.
func (p *Prometheus) Restart(t testing.TB) {
	t.Helper()
	if p.Process != nil {
		p.Kill()
	}
	p.Process = startServer(t, "prometheus", p.args...)
	await(t, "Prometheus", p.ready, p.Process)
}

func (p *Prometheus) ready(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL+"/-/ready", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
