package unittest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

// rack is a cloud other than Linode, with one group of machines that run as soon as they are ordered.
type rack struct {
	clock *fake.Clock

	mu        sync.Mutex
	ordered   int
	instances []nodegroup.Instance
}

func (r *rack) Refresh(context.Context) (nodegroup.Inventory, error) {
	return nodegroup.Inventory{Groups: []nodegroup.NodeGroup{r}}, nil
}

func (r *rack) Identify(node *corev1.Node) (nodegroup.InstanceID, bool) {
	id, ours := strings.CutPrefix(node.Spec.ProviderID, "rack://")
	return nodegroup.InstanceID(id), ours
}

func (r *rack) ID() string               { return "rack" }
func (r *rack) Limits() nodegroup.Limits { return nodegroup.Limits{Min: 1, Max: 5} }

func (r *rack) Template() nodegroup.Template {
	size := corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("110")}
	return nodegroup.Template{Capacity: size, Allocatable: size, HourlyCost: 0.05}
}

func (r *rack) Instances() []nodegroup.Instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.instances)
}

func (r *rack) Grow(_ context.Context, n int) (made []nodegroup.Instance, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for range n {
		r.ordered++
		id := fmt.Sprint("Rack/", r.ordered)
		made = append(made, nodegroup.Instance{ID: nodegroup.InstanceID(id), ProviderID: "rack://" + id, State: nodegroup.Running, Created: r.clock.Now()})
	}
	r.instances = append(r.instances, made...)
	return made, nil
}

func (r *rack) Remove(_ context.Context, ids ...nodegroup.InstanceID) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.instances = slices.DeleteFunc(r.instances, func(i nodegroup.Instance) bool { return slices.Contains(ids, i.ID) })
	return nil
}

func TestAnotherCloudGrowsForAJobAndShrinksAfterIt(t *testing.T) {
	cloud := &rack{clock: fake.NewClock()}
	_, err := cloud.Grow(t.Context(), 1)
	require.NoError(t, err)
	cluster := fake.NewCluster(fake.ClusterOptions{Clock: cloud.clock, Provider: cloud})
	cluster.Add(fake.Job("report", 3, "3", "1Gi", 20*time.Minute))
	scaler, err := autoscaler.New(cluster.Client(), cloud, autoscaler.Options{Clock: cluster.Clock(), Informers: cluster.Informers()})
	require.NoError(t, err)
	scan := func() { require.NoError(t, scaler.Scan(t.Context())) }

	cluster.Advance(5*time.Minute, scan)
	require.Len(t, cluster.ReadyPods("report"), 3)
	require.Len(t, cluster.Nodes(), 3)
	cluster.Advance(2*time.Hour, scan)
	require.Len(t, cluster.Nodes(), 1)
}
