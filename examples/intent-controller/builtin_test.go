//go:build controlplane

package main

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
)

// gateway counts each app's requests as ingress-nginx does, under a Service whose name is not the app's.
type gateway struct {
	requests *prometheus.CounterVec
	duration *prometheus.HistogramVec
}

func newGateway(registry *prometheus.Registry) gateway {
	labels := []string{"namespace", "service", "status"}
	g := gateway{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "nginx_ingress_controller_requests"}, labels),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "nginx_ingress_controller_response_duration_seconds"}, labels),
	}
	registry.MustRegister(g.requests, g.duration)
	return g
}

func (g gateway) observe(namespace, app string, seconds float64) {
	status := "200"
	if seconds >= giveUpSeconds {
		status = "504"
	}
	g.requests.WithLabelValues(namespace, "to-"+app, status).Inc()
	g.duration.WithLabelValues(namespace, "to-"+app, status).Observe(seconds)
}

func TestABuiltinObjectiveNeedsOnlyPrometheus(t *testing.T) {
	env := newTestEnv(t, "intent-controller", "trimtab")
	env.StartKubelet(t, fake.KubeletOptions{})
	_, err := env.Client.CoreV1().Nodes().Create(t.Context(), fake.Node("a", "64", "256Gi"), metav1.CreateOptions{})
	require.NoError(t, err)
	// Its pods serve 200 requests a second between them.
	env.create(t, fake.Deployment("web", 2, "500m", "128Mi"), 450)
	env.Apply(t, `{apiVersion: ido.intel.com/v1alpha1, kind: Intent, metadata: {namespace: default, name: web}, spec: {
  targetRef: {name: web}, objectives: [{name: p95, value: 250, measuredBy: "builtin:p95"}]}}`)
	// The two times only make the test quick.
	controlplane.Run(t, program, nil, "--kubeconfig", env.account, "--namespace", env.namespace, "--address=", "--trace-file", env.traceFile,
		"--prometheus", env.prometheus.URL, "--interval=500ms", "--settle=2s")

	eventually(t, "the status says what was tried", func(c *assert.CollectT) {
		objectives := env.intent(t, c, "web").Status.Objectives
		require.Len(c, objectives, 1)
		require.Contains(c, objectives[0].Reason, "tried istio, linkerd, ingress-nginx")
	})
	env.Apply(t, `{apiVersion: v1, kind: Service, metadata: {namespace: default, name: to-web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`)
	env.awaitMet(t, "web", metav1.ConditionTrue)

	assert.Greater(t, env.cores(t, "web"), 450*coreSeconds)
	metrics := env.intent(t, t, "web").Status.Metrics
	require.NotNil(t, metrics)
	assert.Equal(t, "ingress-nginx", metrics.Name)
	assert.Contains(t, metrics.Series, `service=~"to-web"`)
	assert.Empty(t, metrics.Message, "the manifests give it every right that it needs")
	var sawErrors, sawCPU bool
	for _, each := range env.passes(t, "web", time.Time{}) {
		errorRate := each.Current.Objectives["builtin:errors"]
		sawErrors, sawCPU = sawErrors || errorRate != nil && *errorRate > 0.5, sawCPU || each.Current.CPUUse != nil
	}
	assert.True(t, sawErrors, "the planner is given the error rate unasked")
	assert.True(t, sawCPU, "and the pods' CPU use")

	grown := env.cores(t, "web")
	env.service.setLoad("web", 0)
	eventually(t, "the idle service shrinks", func(c *assert.CollectT) { require.Less(c, env.cores(c, "web"), grown) })
}
