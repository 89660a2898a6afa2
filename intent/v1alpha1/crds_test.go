//go:build controlplane

package v1alpha1_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
)

const manifests = `
apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {namespace: default, name: web}
spec:
  targetRef: {name: web}
  objectives:
    - {name: p95, value: 200, measuredBy: p95latency}
  limits: {minCPU: "0.25", maxCPU: 2}
---
apiVersion: ido.intel.com/v1alpha1
kind: KPIProfile
metadata: {namespace: default, name: throughput}
spec:
  type: throughput
  props: {endpoint: "http://prometheus:9090", retries: 3}
`

func TestCRDs(t *testing.T) {
	cp := controlplane.Start(t)
	cp.InstallCRDs(t)
	cp.Apply(t, manifests)
	intents := cp.Intents.Intents("default")
	web, err := intents.Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)

	t.Run("defaults", func(t *testing.T) {
		assert.Equal(t, "Deployment", web.Spec.TargetRef.Kind)
		assert.InDelta(t, 0.01, web.Spec.Priority, 0)
		assert.Equal(t, new(true), web.Spec.Active)
		assert.EqualValues(t, 250, web.Spec.Limits.MinCPU.MilliValue())
		assert.EqualValues(t, 2000, web.Spec.Limits.MaxCPU.MilliValue())
		profile, err := cp.Intents.KPIProfiles("default").Get(t.Context(), "throughput", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Nil(t, profile.Spec.Minimize, "it depends on the type")
	})

	t.Run("validation", func(t *testing.T) {
		for want, spoil := range map[string]func(*v1alpha1.IntentSpec){
			"spec.targetRef.kind":          func(s *v1alpha1.IntentSpec) { s.TargetRef.Kind = "DaemonSet" },
			"spec.priority":                func(s *v1alpha1.IntentSpec) { s.Priority = 2 },
			"spec.objectives":              func(s *v1alpha1.IntentSpec) { s.Objectives = make([]v1alpha1.Objective, 6) },
			"spec.objectives[0].tolerance": func(s *v1alpha1.IntentSpec) { s.Objectives[0].Tolerance = -1 },
			"spec.limits.minReplicas":      func(s *v1alpha1.IntentSpec) { s.Limits.MinReplicas = new(int32(0)) },
			"spec.limits.maxCPU":           func(s *v1alpha1.IntentSpec) { s.Limits.MaxCPU = new(resource.MustParse("1Gi")) },
			"must not be above maxReplicas": func(s *v1alpha1.IntentSpec) {
				s.Limits.MinReplicas, s.Limits.MaxReplicas = new(int32(3)), new(int32(2))
			},
		} {
			spoiled := web.DeepCopy()
			spoil(&spoiled.Spec)
			_, err := intents.Update(t.Context(), spoiled, metav1.UpdateOptions{})
			assert.ErrorContains(t, err, want)
		}
	})

	t.Run("columns", func(t *testing.T) {
		web.Status.LastPlan = &v1alpha1.PlanStatus{Time: metav1.Now(), Reason: "grow", HourlyCost: 0.072}
		web.Status.PlanReason = "grow"
		web.Status.Conditions = []metav1.Condition{
			{Type: v1alpha1.ConditionMet, Status: "False", Reason: v1alpha1.ReasonMissed, Message: "p95 is 240", LastTransitionTime: metav1.Now()},
			{Type: v1alpha1.ConditionActing, Status: "True", Reason: v1alpha1.ReasonActive, LastTransitionTime: metav1.Now()},
		}
		_, err := intents.UpdateStatus(t.Context(), web, metav1.UpdateOptions{})
		require.NoError(t, err)
		assert.Regexp(t, `web +web +False +Active +p95 is 240 +0.01 +0.072 +grow`, cp.Kubectl(t, "get", "ido", "-n", "default", "-o", "wide"))
	})
}
