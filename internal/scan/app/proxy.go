package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
)

// candidate is a Service that may lead to Prometheus through the API server's proxy.
type candidate struct {
	*corev1.Service
	port corev1.ServicePort
}

func (c candidate) String() string { return c.Namespace + "/" + c.Name }

func (c candidate) at(server *url.URL, prefix string) string {
	return server.JoinPath("api/v1/namespaces", c.Namespace, "services", c.Name+":"+cmp.Or(c.port.Name, strconv.Itoa(int(c.port.Port))), "proxy", prefix).String()
}

// candidates are the Services that the usual charts make for a query API. No other Service is ever sent a request.
func candidates(services []*corev1.Service) (found []candidate) {
	queryPorts := []int32{9090, 10902, 8428, 8429, 80}
	for _, service := range services {
		names := service.Name + " " + service.Labels["app"] + " " + service.Labels["app.kubernetes.io/name"]
		has := func(words ...string) bool {
			return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(names, word) })
		}
		// A chart gives its name to all its parts.
		other := has("alertmanager", "exporter", "pushgateway", "kube-state-metrics", "grafana", "adapter") ||
			strings.HasSuffix(service.Name, "-operator") || service.Spec.Type == corev1.ServiceTypeExternalName
		if other || !has("prometheus", "thanos-query", "vmsingle", "victoria-metrics-single") {
			continue
		}
		if at := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return slices.Contains(queryPorts, port.Port) }); at >= 0 {
			found = append(found, candidate{service, service.Spec.Ports[at]})
		}
	}
	return found[:min(len(found), mostCandidates)]
}

// routePrefix returns the path under which the flags of the Service's pods have Prometheus serve, or "".
func (c candidate) routePrefix(ctx context.Context, client kubernetes.Interface) string {
	if len(c.Spec.Selector) == 0 {
		return ""
	}
	pods, err := client.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(c.Spec.Selector)})
	if err != nil || len(pods.Items) == 0 {
		return ""
	}
	var prefix, external string
	for _, container := range pods.Items[0].Spec.Containers {
		for _, arg := range container.Args {
			switch name, value, _ := strings.Cut(arg, "="); name {
			case "--web.route-prefix":
				prefix = value
			case "--web.external-url":
				if address, err := url.Parse(value); err == nil {
					external = address.Path
				}
			}
		}
	}
	// A clean path cannot lead out of the proxy.
	return strings.TrimSuffix(path.Clean("/"+cmp.Or(prefix, external)), "/")
}

// statusErrors turns the API server's own refusals into errors with its words. Prometheus's client would give only their codes.
type statusErrors struct{ next http.RoundTripper }

func (s statusErrors) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	const mostBytes = 64 << 10
	body, err := io.ReadAll(io.LimitReader(response.Body, mostBytes))
	if response.Body.Close(); err != nil {
		return nil, err
	}
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Message != "" {
		return nil, errors.New(status.Message)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
