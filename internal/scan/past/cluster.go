package past

import (
	"cmp"
	"context"
	"slices"

	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/kpi"
)

// The queries read kube-state-metrics. The inner max drops the copies that a second replica of it makes.
const (
	nodesExpr    = `max by (node, resource) (kube_node_status_capacity{resource=~"cpu|memory"})`
	replicasExpr = `max by (namespace, deployment) (kube_deployment_spec_replicas) or max by (namespace, statefulset) (kube_statefulset_replicas)` +
		` or max by (namespace, horizontalpodautoscaler) (kube_horizontalpodautoscaler_status_current_replicas)`
	requestsExpr = `sum by (node, resource) (max by (node, namespace, pod, container, resource) (kube_pod_container_resource_requests{resource=~"cpu|memory"})` +
		` and on (namespace, pod) (kube_pod_status_phase{phase="Running"} == 1) unless on (namespace, pod) kube_pod_owner{owner_kind=~"DaemonSet|Node"})`
)

// scalerKind is the kind under which an HPA's count of its target's replicas is kept.
const scalerKind = "HorizontalPodAutoscaler"

// Cluster is the history of the nodes and of every workload's replicas.
type Cluster struct {
	// First is the first step that has any.
	First int
	Nodes []Node
	// Requests are in order of node. They are nil if they are not known.
	Requests []Requests

	replicas map[kpi.Workload][]int32
}

// Requests is what the containers of a node's running pods requested, DaemonSets aside.
type Requests struct {
	Node          string
	Cores, Memory Series
}

// Replicas returns a workload's in each step, or nil if they are not known. A gap is filled with the
// value before it, and they are 0 before the first. Those of a custom kind are known only from its HPA.
func (c *Cluster) Replicas(w *inventory.Workload) []int32 {
	if c == nil {
		return nil
	}
	if own := c.replicas[w.Workload]; own != nil || !w.IsScaledBy(w.HPA) {
		return own
	}
	return c.replicas[kpi.Workload{Kind: scalerKind, Namespace: w.Namespace, Name: w.HPA.Name}]
}

type ofNode struct{ node, resource string }

func nodeAndResource(labels map[string]string) ofNode {
	return ofNode{labels["node"], labels["resource"]}
}

// Node is one that was there from the step From up to, but not including, To.
type Node struct {
	Name          string
	Cores, Memory float64
	From, To      int
}

// Cluster returns nil, and adds a gap, unless there is an hour's history of both nodes and replicas.
// With only one of them, the two bills would not cover the same load.
func (r *Reader) Cluster(ctx context.Context, gaps *gap.List) *Cluster {
	const effect = "both bills take the present nodes and replicas for the whole month, and scaling is not estimated"
	nodes, err := read(ctx, r, kpi.Query{Name: NodesQuery, Expr: nodesExpr}, nodeAndResource)
	var replicas map[kpi.Workload]Series
	if err == nil {
		replicas, err = read(ctx, r, kpi.Query{Name: ReplicasQuery, Expr: replicasExpr}, workloadOf)
	}
	seen := r.blank()
	for _, series := range nodes {
		for step := range series {
			if _, known := series.At(step); known {
				seen[step] = 1
			}
		}
	}
	switch {
	case err != nil:
		gaps.Add(gap.Unreadable, "The history of nodes and replicas cannot be read (%v), so %s.", err, effect)
		return nil
	case len(nodes) == 0 || len(replicas) == 0:
		gaps.Add(gap.NoSeries, "Prometheus lacks kube_node_status_capacity or kube_deployment_spec_replicas, which kube-state-metrics gives, so %s.", effect)
		return nil
	case seen.Known() < Hour:
		gaps.Add(gap.ShortHistory, "Prometheus has only %s of history, so %s.", Length(seen.Known()), effect)
		return nil
	}
	c := &Cluster{First: seen.First(), replicas: map[kpi.Workload][]int32{}}
	if missing := r.Steps - c.First - seen.Known(); missing > 1 {
		gaps.Add(gap.HistoryGap, "The history has no samples for %s in all. Nodes and replicas are taken to have stayed as they were before each gap.", Length(missing))
	}
	for key, cores := range nodes {
		if key.resource == "cpu" && cores.First() >= 0 {
			c.Nodes = append(c.Nodes, nodeOf(key.node, cores, nodes[ofNode{key.node, "memory"}], seen))
		}
	}
	slices.SortFunc(c.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	for workload, series := range replicas {
		c.replicas[workload] = filled(series)
	}
	c.Requests = r.nodeRequests(ctx, gaps)
	return c
}

func (r *Reader) nodeRequests(ctx context.Context, gaps *gap.List) (all []Requests) {
	series, err := read(ctx, r, kpi.Query{Name: RequestsQuery, Expr: requestsExpr}, nodeAndResource)
	const unseen = "pods that have gone, such as those of Jobs, are not in the replay"
	if err != nil {
		gaps.Add(gap.Unreadable, "The history of requests cannot be read (%v), so %s.", err, unseen)
	} else if len(series) == 0 {
		gaps.Add(gap.NoSeries, "Prometheus lacks kube_pod_container_resource_requests or kube_pod_status_phase, so %s.", unseen)
	}
	for key := range series {
		all = append(all, Requests{key.node, series[ofNode{key.node, "cpu"}], series[ofNode{key.node, "memory"}]})
	}
	slices.SortFunc(all, func(a, b Requests) int { return cmp.Compare(a.Node, b.Node) })
	return slices.CompactFunc(all, func(a, b Requests) bool { return a.Node == b.Node })
}

func workloadOf(labels map[string]string) kpi.Workload {
	if name := labels["horizontalpodautoscaler"]; name != "" {
		return kpi.Workload{Kind: scalerKind, Namespace: labels["namespace"], Name: name}
	}
	if name := labels["statefulset"]; name != "" {
		return kpi.Workload{Kind: inventory.StatefulSet, Namespace: labels["namespace"], Name: name}
	}
	return kpi.Workload{Kind: inventory.Deployment, Namespace: labels["namespace"], Name: labels["deployment"]}
}

func nodeOf(name string, cores, memory, seen Series) Node {
	node := Node{Name: name, From: cores.First()}
	node.Cores, _ = cores.At(node.From)
	node.Memory, _ = memory.At(node.From)
	for step := node.From; step < len(cores); step++ {
		_, there := cores.At(step)
		if _, scraped := seen.At(step); there || !scraped && node.To == step {
			node.To = step + 1
		}
	}
	return node
}

func filled(series Series) []int32 {
	const most = 10_000
	replicas := make([]int32, len(series))
	for step := range series {
		if value, known := series.At(step); known {
			replicas[step] = int32(min(value, most))
		} else if step > 0 {
			replicas[step] = replicas[step-1]
		}
	}
	return replicas
}
