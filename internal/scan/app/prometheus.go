package app

import (
	"context"
	"fmt"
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
	transport, err := rest.TransportFor(config)
	if err != nil {
		return err
	}
	options.Transport = statusErrors{transport}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	services, err := inventory.List[*corev1.Service](ctx, in.Cluster.Client.CoreV1().Services("").List)
	why, remedy := "No Service looks like Prometheus", "pass --prometheus URL"
	if err != nil {
		why = fmt.Sprintf("The Services cannot be listed in search of Prometheus (%v)", err)
	}
	best := -1.0
	for i, each := range candidates(services) {
		prefix := each.routePrefix(ctx, in.Cluster.Client)
		options.Endpoint = each.at(server, prefix)
		source, err := prometheus.New(options)
		if err != nil {
			return err
		}
		switch has, err := probe(ctx, source); {
		case err != nil && i == 0:
			why = fmt.Sprintf("The Service %s does not answer through the API server's proxy (%v)", each, err)
			remedy = fmt.Sprintf("run kubectl -n %s port-forward service/%s 9090:%d, and pass --prometheus http://localhost:9090%s", each.Namespace, each.Name, each.port.Port, prefix)
		case err == nil && has > best:
			best, in.Source, why = has, source, each.String()
		}
		if best == 2 {
			break
		}
	}
	if in.Source == nil {
		in.Gaps.Add(gap.NoPrometheus, "%s, %s. For right-sizing and scaling, %s.", why, withoutSource, remedy)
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
