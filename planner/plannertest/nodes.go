package plannertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/pool"
)

// nodesFollowTheReplicas has the planner take over from the default one, and so inherit its reservation.
func nodesFollowTheReplicas(ctx context.Context, h *harness) error {
	c := newServiceCluster()
	ctx = c.Logging(ctx, nil, 0)
	if err := c.launch(ctx, func(actuators []actuator.Actuator) planner.Planner { return astar.New(actuators, astar.Options{}) }); err != nil {
		return err
	}
	if err := errors.Join(c.runAt(ctx, 300, 20*time.Minute), c.launch(ctx, h.newPlanner), c.runAt(ctx, 900, time.Hour)); err != nil {
		return err
	}
	if c.longestWait > 20*time.Minute {
		return fmt.Errorf("after the load tripled, pods waited %v for a node", c.longestWait)
	}
	if err := c.runAt(ctx, 60, 3*time.Hour); err != nil {
		return err
	}
	// This leaves room for a planner that reserves ahead, and for a paid hour that has yet to end.
	if nodes, cores := len(c.Cluster.Nodes()), c.readyCores(); float64(nodes*nodeCores) > 2*cores+2*nodeCores {
		return fmt.Errorf("three hours after the load fell, %d nodes of %d cores were kept for pods of %.3g cores", nodes, nodeCores, cores)
	}
	return c.process.Controller.Stop(ctx)
}

const (
	nodeType  = "g6-standard-4"
	nodeCores = 4
)

// serviceCluster runs one service under the real controller and autoscaler, on the fakes.
type serviceCluster struct {
	*testenv.Env
	process *testenv.Process
	load    float64
	// waited is how long some pod has been without a node.
	waited, longestWait time.Duration
}

func newServiceCluster() *serviceCluster {
	c := &serviceCluster{Env: testenv.New(fake.LKEOptions{}, fake.ClusterOptions{})}
	c.Cloud.AddPool(pool.Spec{Type: nodeType})
	c.Cluster.Add(fake.Deployment("web", 2, "1", "512Mi"), testenv.Intent("web", 200*time.Millisecond, v1alpha1.Limits{MaxReplicas: new(int32(40))}))
	c.KPIs.SetFunc(testenv.Throughput, func(kpi.Workload) float64 { return c.load })
	c.KPIs.SetFunc(kpi.CPUUseName, func(kpi.Workload) float64 { return min(c.load/requestsPerCore, c.readyCores()) })
	c.KPIs.SetFunc(testenv.Latency, func(kpi.Workload) float64 {
		return min(timeout, idleLatency/max(0, 1-c.load/requestsPerCore/c.readyCores()))
	})
	return c
}

func (c *serviceCluster) readyCores() (cores float64) {
	for _, pod := range c.Cluster.ReadyPods("web") {
		cores += pod.Spec.Containers[0].Resources.Requests.Cpu().AsApproximateFloat64()
	}
	return cores
}

// launch starts a process in the place of any earlier one.
func (c *serviceCluster) launch(ctx context.Context, newPlanner Factory) (err error) {
	c.process, err = c.Launch(testenv.Config{NewPlanner: newPlanner, Cloud: lke.Config{DefaultLimits: nodegroup.Limits{Min: 1, Max: 50}}})
	if err != nil {
		return err
	}
	return c.process.Autoscaler.Scan(ctx)
}

func (c *serviceCluster) runAt(ctx context.Context, load float64, length time.Duration) (err error) {
	c.load = load
	c.Cluster.Advance(length, func() {
		if err == nil {
			err = errors.Join(c.process.Controller.Step(ctx), c.process.Autoscaler.Scan(ctx))
		}
		if c.waited += interval; !slices.ContainsFunc(c.Cluster.Pods(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }) {
			c.waited = 0
		}
		c.longestWait = max(c.longestWait, c.waited)
	})
	return err
}
