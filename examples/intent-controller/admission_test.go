//go:build controlplane

package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

// admissionPolicies gives each workload of TestAdmission a policy of its own, mostly by its namespace.
const admissionPolicies = `
{apiVersion: v1, kind: Namespace, metadata: {name: quota}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: team, namespace: quota}, spec: {hard: {pods: 2}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: ranged}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: sizes, namespace: ranged}
spec: {limits: [{type: Container, defaultRequest: {cpu: 200m}, default: {cpu: 300m}, max: {cpu: 500m}, maxLimitRequestRatio: {cpu: 1500m}}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: hidden}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: sizes, namespace: hidden}, spec: {limits: [{type: Container, defaultRequest: {cpu: 150m}}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: policy}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: small}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/resize]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: policy}}
  validations:
    - {expression: "!has(request.subResource) || request.subResource != 'resize'", message: pods keep their size}
    - {expression: "object.metadata.?name.orValue('') != 'db-1'", message: one database is enough}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: small}
spec: {policyName: small, validationActions: [Deny]}
`

// The intents' limits force each change, so that nothing depends on how the planner weighs its choices.
func TestAdmission(t *testing.T) {
	env := newTestEnv(t, "intent-controller-with-nodes", "kube-system")
	cloud := env.StartLKE(t, fake.LKEOptions{BootTime: time.Second})
	cloud.AddPool(pool.Spec{Type: "g6-standard-6", Count: 1})
	env.Apply(t, admissionPolicies)
	env.apply(t, "profiles.yaml")
	for _, each := range []struct{ namespace, kind, name, cpu, limits string }{
		{"quota", "Deployment", "many", "500m", "minReplicas: 128, minCPU: 500m, maxCPU: 500m"},
		{"ranged", "Deployment", "bare", "", "minReplicas: 2, maxReplicas: 2, minCPU: 1"},
		{"hidden", "Deployment", "mutated", "", "maxReplicas: 1, minCPU: 250m, maxCPU: 250m"},
		{"policy", "Deployment", "fixed", "100m", "minReplicas: 3, maxReplicas: 3, minCPU: 200m, maxCPU: 200m"},
		{"policy", "StatefulSet", "db", "100m", "minReplicas: 3, maxCPU: 100m"},
	} {
		var err error
		if each.kind == "Deployment" {
			workload := fake.Deployment(each.name, 1, each.cpu, "")
			workload.Namespace = each.namespace
			_, err = env.Client.AppsV1().Deployments(each.namespace).Create(t.Context(), workload, metav1.CreateOptions{})
		} else {
			workload := fake.StatefulSet(each.name, 1, each.cpu, "")
			workload.Namespace = each.namespace
			_, err = env.Client.AppsV1().StatefulSets(each.namespace).Create(t.Context(), workload, metav1.CreateOptions{})
		}
		require.NoError(t, err)
		env.service.setLoad(each.name, 1)
		env.Apply(t, fmt.Sprintf(`{apiVersion: ido.intel.com/v1alpha1, kind: Intent, metadata: {namespace: %s, name: %s}, spec: {
  targetRef: {kind: %s, name: %[2]s}, objectives: [{name: p95, value: 1000, measuredBy: default/p95latency}], limits: {%[4]s}}}`,
			each.namespace, each.name, each.kind, each.limits))
	}
	for _, name := range []string{"many", "bare", "mutated", "fixed", "db"} {
		env.awaitPods(t, name, 1)
	}
	// Only the pod now shows its request, as after a mutating webhook.
	env.Kubectl(t, "delete", "limitrange", "sizes", "-n", "hidden")
	started := time.Now()
	env.run(t, cloud.Env, "--cloud-config", cloud.CloudConfigFile(t, ""), "--scan-interval=1s")
	awaitLimited := func(namespace, name, message string) {
		t.Helper()
		eventually(t, name+" names its limit", func(c *assert.CollectT) {
			found, err := env.Intents.Intents(namespace).Get(t.Context(), name, metav1.GetOptions{})
			require.NoError(c, err)
			limited := meta.FindStatusCondition(found.Status.Conditions, v1alpha1.ConditionLimited)
			require.NotNil(c, limited, "%+v", found.Status)
			assert.Contains(c, limited.Message, message)
		})
	}

	awaitLimited("quota", "many", "ResourceQuota team (pods: 2)")
	for _, pod := range env.awaitPods(t, "many", 2) {
		assert.EqualValues(t, 1, pod.Generation, "only a resize makes a running pod look resized")
	}

	// The template has no request, and a limit of one and a half times 333m is the most that is admitted.
	awaitLimited("ranged", "bare", "LimitRange sizes (max cpu per Container: 500m)")
	eventually(t, "bare is resized", func(c *assert.CollectT) { assert.InDelta(c, 2*0.333, env.cores(c, "bare"), 1e-6) })
	assert.Equal(t, "200m", env.Kubectl(t, "get", "intent", "bare", "-n", "ranged", "-o", "jsonpath={.status.cpu.admitted}"))

	eventually(t, "mutated is resized", func(c *assert.CollectT) { assert.InDelta(c, 0.25, env.cores(c, "mutated"), 1e-6) })

	awaitLimited("policy", "fixed", "pods keep their size")
	env.awaitPods(t, "fixed", 3)
	awaitLimited("policy", "db", "one database is enough")

	refused := slices.DeleteFunc(env.requestsAfter(t, started), func(request controlplane.Request) bool {
		return request.Resource != "pods/resize" || request.Status < 400
	})
	assert.Len(t, refused, 1, "only the policy, which cannot be foreseen, refuses a resize")
	assert.Len(t, cloud.Pools(), 1, "nothing is bought")

	env.Kubectl(t, "patch", "quota", "team", "-n", "quota", "-p", `{"spec":{"hard":{"pods":4}}}`)
	env.awaitPods(t, "many", 4)
}
