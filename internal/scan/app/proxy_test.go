package app

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/internal/scan"
)

// findThroughProxy looks for Prometheus behind one Service, whose pod has the arguments.
func findThroughProxy(t *testing.T, name string, port corev1.ServicePort, args []string, proxy http.HandlerFunc) scan.Input {
	lists := map[string]any{
		"services": []corev1.Service{{
			ObjectMeta: metav1.ObjectMeta{Namespace: "monitoring", Name: name},
			Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "server"}, Ports: []corev1.ServicePort{{Name: "reloader-web", Port: 8080}, port}},
		}},
		"pods": []corev1.Pod{{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "reloader"}, {Name: "prometheus", Args: args}}}}},
	}
	t.Setenv("LINODE_TOKEN", "")
	kubeconfig := kubeconfigOf(t, onlyGets(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); strings.Contains(r.URL.Path, "/proxy/") {
			proxy(w, r)
			return
		}
		assert.NoError(t, json.NewEncoder(w).Encode(map[string]any{"items": lists[path.Base(r.URL.Path)]}))
	})))
	in, err := (&program{stderr: io.Discard, kubeconfig: kubeconfig}).connect(t.Context())
	require.NoError(t, err)
	return in
}

func TestTheUsualChartsAreFoundUnderTheirRoutePrefix(t *testing.T) {
	stack, own := corev1.ServicePort{Name: "http-web", Port: 9090}, corev1.ServicePort{Name: "http", Port: 80}
	for want, c := range map[string]struct {
		port corev1.ServicePort
		args []string
	}{
		"kube-prometheus-stack-prometheus:http-web/proxy":  {stack, []string{"--web.external-url=http://example.com/outside", "--web.route-prefix=/"}},
		"mon-kube-prometheus-prometheus:http-web/proxy/in": {stack, []string{"--web.route-prefix=/in/"}},
		"prometheus-server:http/proxy":                     {own, nil},
		"mon-prometheus-server:http/proxy/outside":         {own, []string{"--web.external-url=http://example.com/outside"}},
		"odd-prometheus-server:http/proxy/up":              {own, []string{"--web.route-prefix=../../up"}},
	} {
		name, _, _ := strings.Cut(want, ":")
		in := findThroughProxy(t, name, c.port, c.args, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "/api/v1/namespaces/monitoring/services/"+want+"/api/v1/query", r.URL.Path)
			fmt.Fprint(w, `{"status":"success","data":{"resultType":"vector","result":[]}}`)
		})
		assert.NotNil(t, in.Source, want)
	}
}

func TestARefusalOfTheProxyIsGivenInItsOwnWords(t *testing.T) {
	for code, message := range map[int]string{
		http.StatusForbidden:          `User "me" cannot get resource "services/proxy"`,
		http.StatusNotFound:           `endpoints "prometheus-server" not found`,
		http.StatusServiceUnavailable: `no endpoints available for service "prometheus-server"`,
	} {
		in := findThroughProxy(t, "prometheus-server", corev1.ServicePort{Port: 80}, nil, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			assert.NoError(t, json.NewEncoder(w).Encode(metav1.Status{Status: metav1.StatusFailure, Message: message}))
		})
		require.Len(t, in.Gaps, 1)
		assert.Contains(t, in.Gaps[0].Message, message)
		assert.Contains(t, in.Gaps[0].Message, "kubectl -n monitoring port-forward service/prometheus-server 9090:80")
	}
}
