package controlplane

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/internal/plumbing/metricsapi"
)

const metricsPath = "/apis/metrics.k8s.io/v1beta1"

// metricsService has the API server pass the metrics API on to a port on loopback.
const metricsService = `
apiVersion: v1
kind: Service
metadata: {name: metrics-server, namespace: kube-system}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {name: metrics-server, namespace: kube-system, port: %d}
`

// ServeMetrics stands in for metrics-server until the test ends. Each sample spans a second, in
// which a container used the cores that use gives. It is also given all the pods of the namespace.
func (cp *ControlPlane) ServeMetrics(t testing.TB, use func(pod *corev1.Pod, all []*corev1.Pod) float64) {
	t.Helper()
	reply := func(w http.ResponseWriter, body any) {
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(body))
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+metricsPath, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: "metrics.k8s.io/v1beta1",
			APIResources: []metav1.APIResource{{Name: "pods", Kind: "PodMetrics", Namespaced: true, Verbs: []string{"list"}}},
		})
	})
	routes.HandleFunc("GET "+metricsPath+"/namespaces/{namespace}/pods", func(w http.ResponseWriter, r *http.Request) {
		list, err := cp.Client.CoreV1().Pods(r.PathValue("namespace")).List(r.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		var pods []*corev1.Pod
		for i := range list.Items {
			pods = append(pods, &list.Items[i])
		}
		reply(w, metricsapi.ListOf(pods, time.Now(), time.Second, func(pod *corev1.Pod, _ string) float64 { return use(pod, pods) }))
	})
	server := httptest.NewTLSServer(routes)
	t.Cleanup(server.Close)
	cp.Apply(t, fmt.Sprintf(metricsService, server.Listener.Addr().(*net.TCPAddr).Port))
	await(t, "the metrics API", func(ctx context.Context) error {
		return cp.Client.Discovery().RESTClient().Get().AbsPath(metricsPath).Do(ctx).Error()
	}, cp.APIServer)
}
