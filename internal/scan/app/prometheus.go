package app

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
)

const (
	noPrometheus = "none"
	// maxReplyBytes holds a day of the replicas of some thousands of workloads.
	maxReplyBytes  = 64 << 20
	probeTimeout   = 15 * time.Second
	mostCandidates = 8
	// probeExpr counts how many of kube-state-metrics and cAdvisor a server has.
	probeExpr     = `count(count by (__name__) ({__name__=~"kube_node_status_capacity|container_cpu_usage_seconds_total"}))`
	withoutSource = "so only packing is estimated, for the pods that run now"
)

// findPrometheus sets the input's source, or adds a gap. Only a flag that is wrong is an error.
func (p *program) findPrometheus(ctx context.Context, config *rest.Config, in *scan.Input) error {
	options := p.prometheus
	options.MaxReplyBytes = maxReplyBytes
	switch options.Endpoint {
	case noPrometheus:
		in.Gaps.Add(gap.NoPrometheus, "Prometheus was not asked for, %s.", withoutSource)
		return nil
	case "":
		return p.discover(ctx, config, options, in)
	}
	source, err := prometheus.New(options)
	if err != nil {
		return err
	}
	if _, err := probe(ctx, source); err != nil {
		in.Gaps.Add(gap.NoPrometheus, "Prometheus does not answer (%v), %s.", err, withoutSource)
	} else {
		in.Source = source
	}
	return nil
}

// discover takes the Service that has the most of the series, and reaches it through the API server's proxy.
func (p *program) discover(ctx context.Context, config *rest.Config, options prometheus.Options, in *scan.Input) (err error) {
	if options.Transport, err = rest.TransportFor(config); err != nil {
		return err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	services, err := inventory.List[*corev1.Service](ctx, in.Cluster.Client.CoreV1().Services("").List)
	why := "No Service looks like Prometheus"
	if err != nil {
		why = fmt.Sprintf("The Services cannot be listed in search of Prometheus (%v)", err)
	}
	best := -1.0
	for i, each := range candidates(services) {
		options.Endpoint = each.at(server)
		source, err := prometheus.New(options)
		if err != nil {
			return err
		}
		switch has, err := probe(ctx, source); {
		case err != nil && i == 0:
			why = fmt.Sprintf("The Service %s does not answer through the API server's proxy (%v)", each, err)
		case err == nil && has > best:
			best, in.Source, why = has, source, each.String()
		}
		if best == 2 {
			break
		}
	}
	if in.Source == nil {
		in.Gaps.Add(gap.NoPrometheus, "%s, %s. For right-sizing and scaling, pass --prometheus URL, or get the right to read its services/proxy.", why, withoutSource)
	} else {
		fmt.Fprintf(p.stderr, "Found Prometheus at the Service %s\n", why)
	}
	return nil
}

func probe(ctx context.Context, source kpi.Source) (has float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	reply, err := source.Query(ctx, kpi.Query{Name: "scan:probe", Expr: probeExpr})
	if len(reply) > 0 {
		has, _ = reply[0].Value.Get()
	}
	return has, err
}

type candidate struct {
	*corev1.Service
	port corev1.ServicePort
}

func (c candidate) String() string { return c.Namespace + "/" + c.Name }

func (c candidate) at(server *url.URL) string {
	return server.JoinPath("api/v1/namespaces", c.Namespace, "services", c.Name+":"+cmp.Or(c.port.Name, strconv.Itoa(int(c.port.Port))), "proxy").String()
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
