package wrapping

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/planner"
)

// editing passes each of the default planner's plans through a function.
func (s *shop) editing(edit func(*planner.Plan) error) *shop {
	s.wrap = func(inner planner.Planner) planner.Planner {
		return planner.Func(func(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
			plan, err := inner.Plan(ctx, current, desired)
			err = errors.Join(err, edit(&plan))
			return plan, err
		})
	}
	return s
}

func (s *shop) limit(limits v1alpha1.Limits) {
	web := s.intent()
	web.Spec.Limits = limits
	_, err := s.Intents().Intents("default").Update(s.t.Context(), web, metav1.UpdateOptions{})
	require.NoError(s.t, err)
}

func (s *shop) scaleByHand(replicas int32) {
	deployments := s.Client().AppsV1().Deployments("default")
	web, err := deployments.Get(s.t.Context(), "web", metav1.GetOptions{})
	require.NoError(s.t, err)
	web.Spec.Replicas = &replicas
	_, err = deployments.Update(s.t.Context(), web, metav1.UpdateOptions{})
	require.NoError(s.t, err)
}

func dropClaims(plan *planner.Plan) error {
	plan.Actions = slices.DeleteFunc(plan.Actions, func(action actuator.Action) bool { return action.Claim != nil })
	return nil
}

func TestAnEditedPlanStillGivesCapacityBack(t *testing.T) {
	for name, edit := range map[string]func(*planner.Plan) error{
		"no reservation": dropClaims,
		"every action clamped": func(plan *planner.Plan) error { //nolint:unparam // Other edits fail.
			for i := range plan.Actions {
				plan.Actions[i].Settings.Replicas = min(plan.Actions[i].Settings.Replicas, 8)
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t).editing(edit).start()
			s.load = 40
			s.scaleByHand(16)
			s.run(80 * time.Minute)
			assert.LessOrEqual(t, s.pods(), 4)
			assert.Len(t, s.Nodes(), 1)
		})
	}
}

func TestPodsAreAddedWhereNoRoomIsReservedForLargerOnes(t *testing.T) {
	s := newShop(t).editing(dropClaims)
	s.limit(v1alpha1.Limits{MaxReplicas: new(int32(12))})
	s.start().run(20 * time.Minute)
	s.load = 800
	s.run(20 * time.Minute)
	assert.Equal(t, 12, s.pods())
}

func TestNodesFollowAPersonWhileThePlannerFails(t *testing.T) {
	var failure error
	s := newShop(t).editing(func(*planner.Plan) error { return failure }).start()
	s.run(20 * time.Minute)
	failure = errors.New("the approval service is down")
	s.scaleByHand(12)
	s.run(4 * time.Minute)
	require.Len(t, s.cloud.Machines(), 1, "a brief failure keeps the reservation")
	s.run(10 * time.Minute)
	assert.Equal(t, 12, s.pods())
}

func TestAPlannerSwapsNoNodeForOneThatThePolicyRanksLater(t *testing.T) {
	const first = "g6-dedicated-4"
	s := newShop(t).editing(func(*planner.Plan) error { return nil })
	s.config.Groups = map[string]lke.GroupConfig{first: {Limits: nodegroup.Limits{Max: 3}}}
	s.policy.RankGroup = func(group nodegroup.NodeGroup) int {
		if group.ID() == first {
			return 0
		}
		return 1
	}
	s.limit(v1alpha1.Limits{MinReplicas: new(int32(16)), MaxCPU: s.intent().Spec.Limits.MaxCPU})
	s.start().run(80 * time.Minute)
	assert.Len(t, slices.DeleteFunc(s.Nodes(), func(node *corev1.Node) bool { return node.Labels[corev1.LabelInstanceTypeStable] != first }), 3)

	s.limit(v1alpha1.Limits{MaxCPU: s.intent().Spec.Limits.MaxCPU})
	s.load = 40
	s.run(2 * time.Hour)
	assert.Len(t, s.Nodes(), 1, "a preferred node still goes when it is not needed")
}
