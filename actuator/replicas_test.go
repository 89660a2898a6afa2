package actuator_test

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
)

func TestReplicasProposesFewCounts(t *testing.T) {
	for _, c := range []struct {
		now, lowest, highest, needed int32
		want                         []int32
	}{
		{now: 5, lowest: 2, highest: 100, needed: 37, want: []int32{2, 4, 6, 37, 100}},
		{now: 5, lowest: 2, highest: 100, needed: 5, want: []int32{2, 4, 6, 100}},
		{now: 5, lowest: 2, highest: 100, needed: 101, want: []int32{2, 4, 6, 100}},
		{now: 1, lowest: 0, highest: 2, needed: 0, want: []int32{2}},
		{now: 50, lowest: 2, highest: 10, needed: 7, want: []int32{2, 7, 10}},
		{now: 3, lowest: 3, highest: 3, needed: 7},
		{now: 3, lowest: 5, highest: 4, needed: 7},
		{now: 1, lowest: 1, highest: math.MaxInt32, needed: 5000, want: []int32{2, 5000, math.MaxInt32}},
	} {
		from := intent.Snapshot{
			Subject:     intent.Subject{Limits: intent.Limits{MinReplicas: c.lowest, MaxReplicas: c.highest}},
			Observation: intent.Observation{Settings: intent.Settings{Replicas: c.now}},
		}.State()
		predictions := 0
		steps, err := actuator.NewReplicas(nil).Next(t.Context(), from, actuator.Goal{Met: func(s intent.Settings) bool {
			predictions++
			return s.Replicas >= c.needed
		}})
		require.NoError(t, err)
		var got []int32
		for _, step := range steps {
			got = append(got, step.Settings.Replicas)
			assert.Equal(t, map[bool]float64{true: 0.001, false: 0.002}[step.Settings.Replicas > c.now], step.Disruption)
		}
		assert.Equal(t, c.want, got, "%+v", c)
		assert.LessOrEqual(t, predictions, 32)
	}
}

func TestReplicasScalesEveryKindThroughItsSubresource(t *testing.T) {
	web := fake.Deployment("web", 2, "100m", "")
	for kind, c := range map[intent.Kind]struct {
		object   runtime.Object
		resource string
	}{
		intent.Deployment:  {web, "deployments"},
		intent.StatefulSet: {fake.StatefulSet("web", 2, "100m", ""), "statefulsets"},
		intent.ReplicaSet: {&appsv1.ReplicaSet{
			ObjectMeta: web.ObjectMeta,
			Spec:       appsv1.ReplicaSetSpec{Replicas: web.Spec.Replicas, Selector: web.Spec.Selector, Template: web.Spec.Template},
		}, "replicasets"},
	} {
		s := newSite(t, c.object)
		s.kind = kind
		require.NoError(t, actuator.NewReplicas(s.Client()).Perform(t.Context(), s.state(), toReplicas(5)))
		assert.Equal(t, []string{"get " + c.resource + "/scale", "update " + c.resource + "/scale"}, s.requests)
		assert.EqualValues(t, 5, s.replicas())
	}
}

func TestReplicasRefusesToPassALimit(t *testing.T) {
	s := newSite(t, fake.Deployment("web", 8, "100m", ""))
	perform := func(limits intent.Limits, replicas int32) error {
		return actuator.NewReplicas(s.Client()).Perform(t.Context(), intent.Derive(s.state(), intent.WithLimits(limits)), toReplicas(replicas))
	}
	assert.ErrorContains(t, perform(intent.Limits{MinReplicas: 3, MaxReplicas: 9}, 2), "below the minimum of 3")
	assert.ErrorContains(t, perform(intent.Limits{MaxReplicas: 9}, 0), "below the minimum of 1")
	assert.ErrorContains(t, perform(intent.Limits{MaxReplicas: 9}, 10), "above the maximum of 9")
	assert.Empty(t, s.requests)
	assert.NoError(t, perform(intent.Limits{MaxReplicas: 4}, 6), "a step towards the limits")
}

func TestStaleGrowthDoesNotShrinkOrWakeAWorkload(t *testing.T) {
	for _, meanwhile := range []int32{0, 12} {
		s := newSite(t, fake.Deployment("web", 3, "100m", ""))
		measured := s.state()
		s.Add(fake.Deployment("web", meanwhile, "100m", ""))
		assert.ErrorIs(t, actuator.NewReplicas(s.Client()).Perform(t.Context(), measured, toReplicas(5)), actuator.ErrStale)
		assert.Equal(t, meanwhile, s.replicas())
	}
}

func TestReplicasRetriesAConflictAFewTimes(t *testing.T) {
	s := newSite(t, fake.Deployment("web", 3, "100m", ""))
	conflicts := 7
	s.Intercept(func(r fake.Request) error {
		if r.Verb == "update" && conflicts > 0 {
			conflicts--
			return apierrors.NewConflict(appsv1.Resource("deployments"), "web", errors.New("modified"))
		}
		return nil
	})
	replicas := actuator.NewReplicas(s.Client())
	assert.True(t, apierrors.IsConflict(replicas.Perform(t.Context(), s.state(), toReplicas(5))))
	assert.NoError(t, replicas.Perform(t.Context(), s.state(), toReplicas(5)))
	assert.EqualValues(t, 5, s.replicas())
}
