package lke

import (
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// tier holds the most nodes that Linode allows a pool and a cluster.
type tier struct{ poolNodes, clusterNodes int }

func tierOf(cluster pool.Cluster) tier {
	if cluster.Enterprise {
		return tier{poolNodes: 500, clusterNodes: 500}
	}
	return tier{poolNodes: defaultMaxPoolSize, clusterNodes: 250}
}

var _ nodegroup.Limited = (*Provider)(nil)

// MaxNodes returns the node limit of the cluster's tier, or 0 until the cluster has been read.
func (p *Provider) MaxNodes() int {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.cluster.ID == 0 {
		return 0
	}
	return tierOf(p.cluster).clusterNodes
}
