package replay

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/internal/scan/prices"
)

// Kept is the autoscaler's reason for keeping a node.
type Kept struct {
	// Node is the real node's name, or empty for one that was bought in the replay.
	Node    string `json:"name"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Monthly is what the node costs.
	Monthly float64 `json:"-"`
}

// kept reads the autoscaler's own status.
func (r *run) kept(ctx context.Context) ([]Kept, error) {
	stored, err := r.env.Cluster.Client().CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "cluster-autoscaler-status", metav1.GetOptions{})
	var status struct {
		Nodes []Kept `json:"nodes"`
	}
	if err == nil {
		err = yaml.Unmarshal([]byte(stored.Data["status"]), &status)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the status of the replayed autoscaler: %w", err)
	}
	realNames := map[string]string{}
	for name, copied := range r.nodeNames {
		realNames[copied] = name
	}
	for i := range status.Nodes {
		node := &status.Nodes[i]
		if life := r.lives[node.Node]; life != nil {
			node.Monthly = cmp.Or(life.Price.Monthly, life.Price.Hourly*prices.HoursPerMonth)
		}
		node.Node = realNames[node.Node]
	}
	return status.Nodes, nil
}
