package app

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/demo"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

func execute(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errs bytes.Buffer
	code = daemon.Execute(t.Context(), "scan", args, &out, &errs, Define(&out, &errs))
	return code, out.String(), errs.String()
}

func TestDemo(t *testing.T) {
	t.Setenv("LINODE_TOKEN", "token")
	dir := filepath.Join(t.TempDir(), "new folder")
	code, stdout, stderr := execute(t, "--demo", "--out", dir, "--report", filepath.Join(dir, "report.html"))
	require.Zero(t, code, stderr)
	assert.Contains(t, stdout, "would save")
	files := map[string]string{"stdout": stdout}
	for _, name := range []string{"report.html", "cloud-config.ini", "intents.yaml"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		files[name] = string(data)
	}
	for name, text := range files {
		assert.Contains(t, text, "GENERATED", name)
	}
	assert.NotRegexp(t, `<script|<link|src=|url\(|ZgotmplZ`, files["report.html"])
	assert.Contains(t, files["report.html"], "<polyline")

	config, err := lke.ParseConfig([]byte(files["cloud-config.ini"]))
	require.NoError(t, err)
	assert.Len(t, config.AdoptedPools, 1)
	documents := strings.Split(files["intents.yaml"], "---\n")[1:]
	require.Len(t, documents, demo.Shop)
	for _, document := range documents {
		var intent v1alpha1.Intent
		require.NoError(t, yaml.UnmarshalStrict([]byte(document), &intent))
		assert.False(t, *intent.Spec.Active)
	}
}

func TestRefusalsLoseNothing(t *testing.T) {
	dir := t.TempDir()
	mine := filepath.Join(dir, "intents.yaml")
	require.NoError(t, os.WriteFile(mine, []byte("mine"), 0o600))
	for words, args := range map[string][]string{
		"--overwrite":       {"--demo", "--out", dir},
		"exists already":    {"--demo", "--report", mine},
		"reads no cluster":  {"--demo", "--context", "production"},
		"need --prometheus": {"--demo", "--prometheus-tenant", "shop"},
		"no such file":      {"--kubeconfig", filepath.Join(dir, "none")},
	} {
		code, stdout, stderr := execute(t, args...)
		assert.Equal(t, 1, code)
		assert.Empty(t, stdout)
		assert.Contains(t, stderr, words)
	}
	data, err := os.ReadFile(mine)
	require.NoError(t, err)
	assert.Equal(t, "mine", string(data))
	assert.NoFileExists(t, filepath.Join(dir, "cloud-config.ini"))
}

// onlyGets serves a handler on loopback, and fails the test at any other method.
func onlyGets(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method, r.URL.Path)
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func kubeconfigOf(t *testing.T, server string) (file string) {
	file = filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil,
		"{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server), 0o600))
	return file
}

func TestOnlyGetsReachTheClusterAndLinode(t *testing.T) {
	_, cluster := demo.New(1)
	service := func(name string, port int32) corev1.Service {
		return corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "monitoring", Name: name}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: port}}}}
	}
	lists := map[string]any{"nodes": cluster.Nodes(), "pods": cluster.Pods(), "services": []corev1.Service{
		service("kube-prometheus-stack-grafana", 80), service("web", 9090), service("kube-prometheus-stack-prometheus", 9090),
	}}
	var ranges atomic.Int32
	server := onlyGets(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		proxy, query, proxied := strings.Cut(r.URL.Path, "/proxy/api/v1/")
		if !proxied {
			assert.NoError(t, json.NewEncoder(w).Encode(map[string]any{"items": lists[path.Base(r.URL.Path)]}))
			return
		}
		assert.Equal(t, "/api/v1/namespaces/monitoring/services/kube-prometheus-stack-prometheus:9090", proxy)
		kind := "vector"
		if query == "query_range" {
			kind = "matrix"
			ranges.Add(1)
		}
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":%q,"result":[]}}`, kind)
	}))
	plans := fake.LKEPlans()
	for i := range plans {
		plans[i].Price.Monthly = 10
	}
	t.Setenv("KUBECONFIG", kubeconfigOf(t, server))
	t.Setenv("LINODE_URL", onlyGets(t, fake.NewLKE(fake.LKEOptions{Plans: plans, Token: "token"})))

	for token, monthly := range map[string]float64{"token": 10, "": 48} {
		t.Setenv("LINODE_TOKEN", token)
		code, stdout, stderr := execute(t, "--json")
		require.Zero(t, code, stderr)
		var result scan.Result
		require.NoError(t, json.Unmarshal([]byte(stdout), &result))
		assert.Equal(t, monthly*float64(len(cluster.Nodes())), result.Current.Dollars)
		assert.Contains(t, stdout, `"proposed": {`+"\n"+`    "dollars_per_month"`)
		assert.Equal(t, gap.NoSeries, result.Gaps[0].Cause)
	}
	assert.Positive(t, ranges.Load())
}
