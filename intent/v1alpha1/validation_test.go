//go:build controlplane

package v1alpha1_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
)

// lax has what the first release's CRD admitted and today's refuses.
const lax = `
apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {namespace: default, name: lax}
spec:
  targetRef: {name: LONG}
  objectives:
    - {name: LONG, value: -1, measuredBy: LONG}
    - {name: LONG, value: 1, measuredBy: ""}
  limits: {minCPU: 2, maxCPU: 0, container: LONG}
---
apiVersion: ido.intel.com/v1alpha1
kind: KPIProfile
metadata: {namespace: default, name: lax}
spec: {type: latency, description: LONG, props: {endpoint: LONG}}
`

func TestTheCRDRefusesBadFieldsButKeepsStoredOnes(t *testing.T) {
	cp, long := controlplane.Start(t), strings.Repeat("x", 5000)
	cp.Kubectl(t, "apply", "-f", filepath.Join("intent", "v1alpha1", "testdata", "crds-v1.yaml"))
	cp.Kubectl(t, "wait", "--for=condition=Established", "crd", "--all")
	cp.Apply(t, strings.ReplaceAll(lax, "LONG", long))
	cp.Apply(t, manifests)
	cp.InstallCRDs(t)
	intents, profiles := cp.Intents.Intents("default"), cp.Intents.KPIProfiles("default")
	dryRun := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
	try := func(spec string) error {
		_, err := intents.Patch(t.Context(), "web", types.MergePatchType, []byte(`{"spec":{`+strings.ReplaceAll(spec, "LONG", long)+`}}`), dryRun)
		return err
	}
	require.Eventually(t, func() bool {
		_, err := profiles.Patch(t.Context(), "throughput", types.MergePatchType, []byte(`{"spec":{"description":"`+long+`"}}`), dryRun)
		return err != nil && try(`"fallbackReplicas":0`) != nil
	}, time.Minute, 50*time.Millisecond, "the new schemas are in force")

	t.Run("stored objects open, and get their status", func(t *testing.T) {
		stored, err := intents.Get(t.Context(), "lax", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, long, stored.Spec.Objectives[1].Name)
		stored.Status = v1alpha1.IntentStatus{Version: 1, Objectives: []v1alpha1.ObjectiveStatus{{Name: long}}}
		_, err = intents.UpdateStatus(t.Context(), stored, metav1.UpdateOptions{})
		require.NoError(t, err)
		_, err = intents.Patch(t.Context(), "lax", types.MergePatchType, []byte(`{"spec":{"active":false}}`), metav1.PatchOptions{})
		require.NoError(t, err, "other fields can still be edited")
		profile, err := profiles.Get(t.Context(), "lax", metav1.GetOptions{})
		require.NoError(t, err)
		profile.Status.Reason = "seen"
		_, err = profiles.UpdateStatus(t.Context(), profile, metav1.UpdateOptions{})
		require.NoError(t, err)
	})

	// A later key of a JSON object replaces an earlier one.
	schedule := func(change string) string {
		return `"schedules":[{"name":"sale","start":"0 8 * * 1-5","duration":"2h","minReplicas":5,` + change + `}]`
	}
	t.Run("admitted", func(t *testing.T) {
		for _, spec := range []string{
			schedule(`"start":" */15  8,20 ? JAN-MAR mon "`), schedule(`"start":"@daily"`), schedule(`"duration":"1h30m"`), schedule(`"duration":"2d"`),
			schedule(`"minReplicas":0,"maxReplicas":0`), `"idleAfter":"90s"`, `"fallbackReplicas":3,"limits":{"maxReplicas":3}`,
			`"limits":{"minCPU":".5","maxCPU":"500m"}`, `"limits":{"minMemory":1000000000,"maxMemory":"1Gi"}`,
		} {
			assert.NoError(t, try(spec), spec)
		}
		for _, name := range preset.Names() {
			assert.NoError(t, try(`"objectives":[{"name":"a","value":0.01,"measuredBy":"builtin:errors"}],"metrics":"`+name+`"`), name)
		}
	})
	t.Run("refused", func(t *testing.T) {
		for spec, want := range map[string]string{
			`"targetRef":{"name":"LONG"}`:                                                                    "spec.targetRef.name",
			`"targetRef":{"name":""}`:                                                                        "spec.targetRef.name",
			`"objectives":[{"name":"LONG","value":1,"measuredBy":"a"}]`:                                      "spec.objectives[0].name",
			`"objectives":[{"name":"a","value":1,"measuredBy":"LONG"}]`:                                      "spec.objectives[0].measuredBy",
			`"objectives":[{"name":"a","value":-1,"measuredBy":"a"}]`:                                        "spec.objectives[0].value",
			`"objectives":[{"name":"a","value":1,"measuredBy":"a"},{"name":"a","value":2,"measuredBy":"b"}]`: "a name of its own",
			`"limits":{"container":"LONG"}`:                                                                  "spec.limits.container",
			`"limits":{"minCPU":"2001m"}`:                                                                    "minCPU must not be above maxCPU",
			`"limits":{"minCPU":3,"maxCPU":"2.5"}`:                                                           "minCPU must not be above maxCPU",
			`"limits":{"minCPU":-1}`:                                                                         "must be above 0",
			`"limits":{"minCPU":"0m"}`:                                                                       "must be above 0",
			`"limits":{"minMemory":"1Gi","maxMemory":"1G"}`:                                                  "minMemory must not be above maxMemory",
			`"fallbackReplicas":4,"limits":{"maxReplicas":3}`:                                                "must not be above limits.maxReplicas",
			`"objectives":null,"sizing":{"cpu":true},"idleAfter":"10m"`:                                      "need objectives",
			`"metrics":"nginx"`:                                                                              "spec.metrics",
			`"objectives":[{"name":"a","value":1,"measuredBy":"builtin:errors"}]`:                            "write 0.01 for 1%",
			`"idleAfter":"10"`:                                                                               "spec.idleAfter",
			`"idleAfter":"0s"`:                                                                               "spec.idleAfter",
			schedule(`"name":"LONG"`):                                                                        "spec.schedules[0].name",
			schedule(`"timeZone":"LONG"`):                                                                    "spec.schedules[0].timeZone",
			schedule(`"start":"0 0 8 * * *"`):                                                                "five cron fields",
			schedule(`"start":"@every 1h"`):                                                                  "five cron fields",
			schedule(`"duration":"2 hours"`):                                                                 "must be a time",
			schedule(`"duration":"-1h"`):                                                                     "must be a time",
			schedule(`"duration":"59s"`):                                                                     "must be a time",
			schedule(`"duration":"0d"`):                                                                      "must be a time",
			schedule(`"maxReplicas":4`):                                                                      "minReplicas must not be above maxReplicas",
			schedule(`"minReplicas":null`):                                                                   "give minReplicas, maxReplicas or both",
			schedule(`"minReplicas":-1`):                                                                     "spec.schedules[0].minReplicas",
			schedule(`"minReplicas":1},{"name":"sale","start":"@daily","duration":"1h","minReplicas":2`): "Duplicate value",
		} {
			assert.ErrorContains(t, try(spec), want, spec)
		}
	})
}
