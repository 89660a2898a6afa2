package controller_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

func TestJSONTracerKeepsItsFormat(t *testing.T) {
	snapshot := intent.Snapshot{
		Subject: intent.Subject{
			Intent:   types.NamespacedName{Namespace: "shop", Name: "web"},
			Workload: intent.Workload{Kind: intent.Deployment, Namespace: "shop", Name: "web"}, Priority: 0.5,
		},
		Objectives: []intent.Named[intent.Objective]{
			{Name: "latency", Value: intent.Objective{Target: 200, Value: kpi.Known(240)}},
			{Name: "load", Value: intent.Objective{Value: kpi.Unknown(kpi.ErrNoSeries)}},
		},
		Pods: []intent.Named[intent.PodState]{{Name: "web-1", Value: intent.PodState{
			Phase: corev1.PodRunning, Node: "node-a", QoSClass: corev1.PodQOSBurstable, Ready: true, Availability: 0.99,
		}}},
		Data: map[string]intent.Telemetry{"heat": {"node-a": kpi.Known(61)}},
		Observation: intent.Observation{
			Time: fake.NewClock().Now(), Settings: intent.Settings{Replicas: 1, CPU: 500}, Ready: 1, Revision: "abc", Settled: true,
		},
	}
	pass := controller.Pass{Current: snapshot.State(), Desired: snapshot.Desired(), Mode: "Active", Outcome: planner.Outcome{
		Plan: planner.Plan{Reason: "too slow\nby far", HourlyCost: 0.018, Actions: []actuator.Action{
			{Actuator: "replicas", Settings: intent.Settings{Replicas: 2, CPU: 500}},
			{Actuator: "cache", Settings: intent.Settings{Replicas: 2, CPU: 500}.With("cache", "large")},
		}},
		Performed: 1, Err: errors.New("cache=large: denied"),
	}}
	var out strings.Builder
	require.NoError(t, controller.NewJSONTracer(&out).Trace(t.Context(), pass))
	want, err := os.ReadFile("testdata/trace-v1.json")
	require.NoError(t, err)
	assert.JSONEq(t, string(want), out.String())
	assert.Equal(t, out.Len()-1, strings.Index(out.String(), "\n"), "one line")
}
