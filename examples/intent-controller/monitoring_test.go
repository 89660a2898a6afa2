//go:build controlplane

package main

import (
	"encoding/json"
	"math"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

const monitoring = "../deploy/chart/monitoring/"

// dashboardQueries returns the queries of each panel by its title, with the variables filled in as Grafana would.
func dashboardQueries(t *testing.T) map[string][]string {
	text, err := os.ReadFile(monitoring + "dashboard.json")
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	require.NoError(t, json.Unmarshal(text, &dashboard))
	variables, queries := strings.NewReplacer("$intent", ".+", "$__range", "5m", "$__interval", "2s"), map[string][]string{}
	for _, panel := range dashboard.Panels {
		require.Equal(t, panel.Type == "row", len(panel.Targets) == 0, panel.Title)
		for _, target := range panel.Targets {
			queries[panel.Title] = append(queries[panel.Title], variables.Replace(target.Expr))
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries["variables"] = append(queries["variables"], regexp.MustCompile(`label_values\((\w+), (\w+)\)`).ReplaceAllString(variable.Query, `$1{$2!=""}`))
		}
	}
	return queries
}

// requireData returns the result of a query, which must have a series, and only numbers.
func requireData(c require.TestingT, from *controlplane.Prometheus, query string) model.Vector {
	body := get(c, strings.TrimPrefix(from.URL, "http://"), "/api/v1/query?query="+url.QueryEscape(query))
	var reply struct{ Data struct{ Result model.Vector } }
	require.NoError(c, json.Unmarshal([]byte(body), &reply), body)
	require.NotEmpty(c, reply.Data.Result, "%s: %s", query, body)
	for _, sample := range reply.Data.Result {
		require.False(c, math.IsNaN(float64(sample.Value)) || math.IsInf(float64(sample.Value), 0), "%s: %s", query, body)
	}
	return reply.Data.Result
}

func TestTheDashboardAndTheRecordExplainAScaleUp(t *testing.T) {
	env := newTestEnv(t, "intent-controller-with-nodes", "kube-system")
	cloud := env.StartLKE(t, fake.LKEOptions{BootTime: 2 * time.Second})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	env.create(t, fake.Deployment("web", 2, "500m", "128Mi"), 20)
	env.apply(t, "profiles.yaml", "web.yaml")
	addresses, cloudConfig := []string{controlplane.FreeAddress(t), controlplane.FreeAddress(t)}, cloud.CloudConfigFile(t, "")
	var replicas []*controlplane.Process
	for _, address := range addresses {
		replicas = append(replicas, env.run(t, cloud.Env, "--cloud-config", cloudConfig, "--scan-interval=1s", "--address", address, "--v=0"))
	}
	scrapers := []*controlplane.Prometheus{
		controlplane.StartPodScraper(t, "kube-system", true, addresses...), controlplane.StartPodScraper(t, "kube-system", false, addresses...),
	}
	env.awaitMet(t, "web", metav1.ConditionTrue)
	eventually(t, "the first bill is scraped", func(c *assert.CollectT) {
		for _, scraper := range scrapers {
			requireData(c, scraper, "max_over_time(max(trimtab_nodes_hourly_cost_dollars)[5m:2s]) > 0")
		}
	})
	env.service.setLoad("web", 450)
	env.awaitMet(t, "web", metav1.ConditionFalse)
	env.awaitMet(t, "web", metav1.ConditionTrue)

	panels := dashboardQueries(t)
	rules, err := os.ReadFile(monitoring + "alerts.yaml")
	require.NoError(t, err)
	panels["the alerts' metrics"] = regexp.MustCompile(`(trimtab|cluster_autoscaler)_\w+`).FindAllString(string(rules), -1)
	for _, scraper := range scrapers {
		eventually(t, "every query has data, and the standby adds nothing", func(c *assert.CollectT) {
			for _, queries := range panels {
				for _, query := range queries {
					for _, sample := range requireData(c, scraper, query) {
						if _, raw := sample.Metric[model.MetricNameLabel]; !raw && sample.Metric["intent"] != "" {
							require.EqualValues(c, "default", sample.Metric["namespace"], query)
						}
					}
				}
			}
			value := func(panel string) float64 {
				result := requireData(c, scraper, panels[panel][0])
				require.Len(c, result, 1, panel)
				return float64(result[0].Value)
			}
			nodes := float64(len(cloud.Machines()))
			require.EqualValues(c, 2, requireData(c, scraper, "sum(up)")[0].Value)
			require.Greater(c, nodes, 1.0)
			require.Equal(c, nodes, value("Ready nodes"))
			require.Equal(c, nodes, value("Nodes by group"))
			require.InDelta(c, nodes*0.036*730, value("Bill a month"), 1e-6)
			require.Positive(c, value("Saved a month against the peak"))
			require.Less(c, value("Saved a month against the peak"), (nodes-1)*0.036*730)
			require.Zero(c, value("Intents that miss"))
			require.EqualValues(c, *env.deployment(t, c, "web").Spec.Replicas, value("Replicas"))
		})
	}

	for _, replica := range replicas {
		require.NoError(t, replica.Stop())
	}
	const growth = `"by":"planner".*"replicas 2→\d+".*"outcome":"performed".*"p95":\{"value":[\d.]+,"target":100\}`
	assert.Regexp(t, growth, env.Kubectl(t, "-n", "kube-system", "get", "configmap", "trimtab-decisions.default.web", "-o", "jsonpath={.data.decisions}"))
	log := replicas[0].Logs() + replicas[1].Logs()
	assert.Regexp(t, `"Decided" intent="default/web" decision=.*`+growth, log)
	assert.Contains(t, log, "Ordered nodes")
}
