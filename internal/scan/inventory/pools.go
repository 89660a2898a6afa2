package inventory

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/prices"
	"github.com/trimtab-go/trimtab/pool"
)

// PoolLabel is the label in which a node has the number of its pool.
const PoolLabel = "lke.linode.com/pool-id"

// Pool is the nodes of one LKE pool.
type Pool struct {
	// ID is 0 for nodes of one type that name no pool.
	ID    int
	Plan  pool.Plan
	Price pool.Price
	Nodes []*corev1.Node
	// Labels and Taints are those that a new node would have, as far as the present ones show.
	Labels map[string]string
	Taints []corev1.Taint
	// Job is what the largest pod of a Job on its nodes requests, even one that has ended. It is nil if there is none.
	Job corev1.ResourceList
}

// IsDedicated reports whether a taint keeps ordinary pods off the pool.
func (p *Pool) IsDedicated() bool {
	return slices.ContainsFunc(p.Taints, func(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule })
}

var clusterInName = regexp.MustCompile(`^lke([0-9]{1,9})-`)

func (c *Cluster) addPools(nodes []*corev1.Node, table prices.Table) {
	unpriced := map[string][]string{}
	for _, node := range nodes {
		if match := clusterInName.FindStringSubmatch(node.Name); match != nil {
			c.ID, _ = strconv.Atoi(match[1])
		}
		kind := cmp.Or(node.Labels[corev1.LabelInstanceTypeStable], node.Labels[corev1.LabelInstanceType])
		plan, priced := table.Find(kind)
		if !priced {
			unpriced[kind], c.Unpriced = append(unpriced[kind], node.Name), append(c.Unpriced, node.Name)
			continue
		}
		c.Region = cmp.Or(c.Region, node.Labels[corev1.LabelTopologyRegion], node.Labels["topology.linode.com/region"])
		id, _ := strconv.Atoi(node.Labels[PoolLabel])
		at := slices.IndexFunc(c.Pools, func(p *Pool) bool { return p.ID == id && p.Plan.ID == kind })
		if at < 0 {
			at, c.Pools = len(c.Pools), append(c.Pools, &Pool{ID: id, Plan: plan, Labels: maps.Clone(node.Labels), Taints: LastingTaints(node)})
		}
		c.Pools[at].add(node)
	}
	slices.SortStableFunc(c.Pools, func(a, b *Pool) int { return cmp.Compare(a.ID, b.ID) })
	for _, p := range c.Pools {
		p.Price = p.Plan.PriceIn(c.Region)
	}
	for _, kind := range slices.Sorted(maps.Keys(unpriced)) {
		why := "the type " + kind + " is not in " + table.Source + " (set LINODE_TOKEN for today's)"
		if kind == "" {
			why = "they have no label " + corev1.LabelInstanceTypeStable
		}
		c.Gaps.Add(gap.UnpricedNode, "Nodes such as %s (%d in all) and their pods are left out of both bills and of the cloud-config: %s.", unpriced[kind][0], len(unpriced[kind]), why)
	}
}

// add keeps the labels and taints that every node has, less those that are a node's own.
func (p *Pool) add(node *corev1.Node) {
	p.Nodes = append(p.Nodes, node)
	maps.DeleteFunc(p.Labels, func(key, value string) bool {
		has, found := node.Labels[key]
		return !found || has != value || key == corev1.LabelHostname || key == PoolLabel
	})
	p.Taints = slices.DeleteFunc(p.Taints, func(taint corev1.Taint) bool {
		return !slices.ContainsFunc(node.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
	})
}

// LastingTaints returns a node's taints, less those that pass.
func LastingTaints(node *corev1.Node) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		domain, _, _ := strings.Cut(taint.Key, "/")
		return strings.HasSuffix(taint.Key, "ClusterAutoscaler") ||
			slices.Contains([]string{"node.kubernetes.io", "node.cloudprovider.kubernetes.io", "lke.linode.com", "trimtab.dev"}, domain)
	})
}

// PoolOf returns the pool that has a node, or nil. For a node that has gone, it goes by the name.
func (c *Cluster) PoolOf(node string) (found *Pool) {
	for _, p := range c.Pools {
		for _, each := range p.Nodes {
			if each.Name == node {
				return p
			}
			if ofOnePool(each.Name, node) {
				found = p
			}
		}
	}
	return found
}

// ofOnePool goes by LKE's names for nodes, which differ within a pool only in their last part.
func ofOnePool(a, b string) bool {
	prefix := func(name string) string { return name[:max(strings.LastIndexByte(name, '-'), 0)] }
	return prefix(a) == prefix(b) && clusterInName.MatchString(a)
}

// LeavesOut reports whether a node, which may have gone, is in a pool with no price or is not this LKE cluster's.
func (c *Cluster) LeavesOut(node string) bool {
	if node == "" || c.PoolOf(node) != nil {
		return false
	}
	return c.ID != 0 && !strings.HasPrefix(node, "lke"+strconv.Itoa(c.ID)+"-") ||
		slices.ContainsFunc(c.Unpriced, func(name string) bool { return name == node || ofOnePool(name, node) })
}
