package wrapping

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/plannertest"
	"github.com/trimtab-go/trimtab/planner/proportional"
	"github.com/trimtab-go/trimtab/pool"
)

// shop runs both halves for one service, whose pods each serve 40 requests a second within the objective.
type shop struct {
	*fake.Cluster
	t     *testing.T
	cloud *fake.LKE
	load  float64

	// These may be set before start.
	config   lke.Config
	policy   autoscaler.Policy
	planning astar.Options
	wrap     func(planner.Planner) planner.Planner

	scaler *autoscaler.Autoscaler
	loop   *controller.Controller
}

func newShop(t *testing.T) *shop {
	clock := fake.NewClock()
	s := &shop{t: t, cloud: fake.NewLKE(fake.LKEOptions{Clock: clock}), load: 100, config: lke.Config{DefaultLimits: nodegroup.Limits{Min: 1, Max: 50}}}
	s.Cluster = fake.NewCluster(fake.ClusterOptions{Clock: clock, LKE: s.cloud})
	s.wrap = func(inner planner.Planner) planner.Planner { return approval{inner} }
	s.cloud.AddPool(pool.Spec{Type: "g6-standard-4"})
	web := fake.Intent("web", map[string]float64{"p95": 200, "rps": 0})
	web.Spec.Limits.MaxCPU = new(resource.MustParse("1"))
	s.Add(fake.Deployment("web", 3, "1", "512Mi"), fake.Profile("p95", kpi.Latency), fake.Profile("rps", kpi.Throughput), web)
	return s
}

// counted is a provider's wrapper, as one for metrics or logs would be.
type counted struct {
	nodegroup.Provider
	refreshes int
}

func (c *counted) Unwrap() nodegroup.Provider { return c.Provider }

func (c *counted) Refresh(ctx context.Context) (nodegroup.Inventory, error) {
	c.refreshes++
	return c.Provider.Refresh(ctx)
}

// start stands for a restart when it is called again.
func (s *shop) start() *shop {
	s.ResetInformers()
	provider, err := s.cloud.Provider(s.config)
	require.NoError(s.t, err)
	s.scaler, err = autoscaler.New(s.Client(), &counted{Provider: provider}, autoscaler.Options{Clock: s.Clock(), Informers: s.Informers(), Policy: s.policy})
	require.NoError(s.t, err)

	source := fake.NewKPISource()
	source.SetFunc("rps", func(kpi.Workload) float64 { return s.load })
	source.SetFunc("p95", func(kpi.Workload) float64 { return min(40/max(1-s.load/50/float64(s.pods()), 0), 3000) })
	actuators := append(actuator.Defaults(s.Client()), actuator.NewNodes(s.scaler))
	s.loop, err = controller.New(s.Client(), s.Intents(), source, s.wrap(astar.New(actuators, s.planning)), actuators, controller.Options{
		Clock: s.Clock(), Informers: s.Informers(),
		Planners: map[string]planner.Planner{"proportional": proportional.New(proportional.Options{})},
	})
	require.NoError(s.t, err)
	return s
}

func (s *shop) run(d time.Duration) {
	s.Advance(d, func() {
		require.NoError(s.t, s.scaler.Scan(s.t.Context()))
		require.NoError(s.t, s.loop.Step(s.t.Context()))
	})
}

func (s *shop) pods() int { return len(s.ReadyPods("web")) }

func (s *shop) intent() *v1alpha1.Intent {
	web, err := s.Intents().Intents("default").Get(s.t.Context(), "web", metav1.GetOptions{})
	require.NoError(s.t, err)
	return web
}

func TestTheWrappedPlannerConforms(t *testing.T) {
	plannertest.Run(t, func(actuators []actuator.Actuator) planner.Planner {
		return approval{astar.New(actuators, astar.Options{})}
	})
}

func TestALargePlanAwaitsApprovalAndBuysNothing(t *testing.T) {
	s := newShop(t).start()
	s.run(20 * time.Minute)
	s.load = 4000
	s.run(20 * time.Minute)
	assert.Equal(t, "awaiting approval", s.intent().Status.PlanReason)
	assert.LessOrEqual(t, s.pods(), 20)
	assert.LessOrEqual(t, len(s.Nodes()), 6)
}

func TestNodesFollowAnIntentToAnotherPlanner(t *testing.T) {
	s := newShop(t).start()
	s.run(20 * time.Minute)
	web := s.intent()
	web.Spec.Planner = "proportional"
	_, err := s.Intents().Intents("default").Update(t.Context(), web, metav1.UpdateOptions{})
	require.NoError(t, err)

	s.load = 1000
	s.run(time.Hour)
	assert.GreaterOrEqual(t, s.pods(), 25)
	s.load = 40
	s.run(3 * time.Hour)
	assert.Len(t, s.Nodes(), 1)
}

func TestAForecastBringsPodsAndNodesAheadOfASale(t *testing.T) {
	s := newShop(t)
	sale := s.Clock().Now().Add(2 * time.Hour)
	s.planning.Forecaster = astar.ForecasterFunc(func(state intent.State, horizon time.Duration) kpi.Value {
		if state.Observation().Time.Add(horizon).Before(sale) {
			return kpi.Value{}
		}
		return kpi.Known(400)
	})
	s.start().run(100 * time.Minute)
	require.Less(t, s.pods(), 6)
	s.run(20 * time.Minute)
	assert.GreaterOrEqual(t, s.pods(), 10)
}

func TestAPolicyChoosesTheGroupAndKeepsANode(t *testing.T) {
	s := newShop(t)
	s.config.Groups = map[string]lke.GroupConfig{"g6-dedicated-4": {Limits: nodegroup.Limits{Max: 1}}}
	s.policy = autoscaler.Policy{
		RankGroup: func(group nodegroup.NodeGroup) int {
			if group.ID() == "g6-dedicated-4" {
				return -1
			}
			return 0
		},
		VetoRemoval: func(node autoscaler.Candidate) string {
			if node.Group == "g6-dedicated-4" {
				return "it is rented for the month"
			}
			return ""
		},
	}
	s.load = 200
	s.start().run(30 * time.Minute)
	s.load = 10
	s.run(3 * time.Hour)
	assert.True(t, slices.ContainsFunc(s.Nodes(), func(node *corev1.Node) bool { return node.Labels[corev1.LabelInstanceTypeStable] == "g6-dedicated-4" }))
}

// Only the provider's optional Memory knows the firewall of a group that has no pool left.
func TestAWrappedProviderStillBuysNodesBehindTheirFirewall(t *testing.T) {
	s := newShop(t)
	s.config.Groups = map[string]lke.GroupConfig{"g6-standard-8": {Limits: nodegroup.Limits{Max: 5}}}
	s.cloud.AddPool(pool.Spec{Type: "g6-standard-8", FirewallID: 7})
	s.load = 10
	s.start().run(3 * time.Hour)
	require.Len(t, s.cloud.Pools(), 1)

	s.Add(fake.Pod("wide", "6", ""))
	s.start().run(time.Minute)
	require.Len(t, s.cloud.Pools(), 2)
	assert.Equal(t, 7, s.cloud.Pools()[1].FirewallID)
}
