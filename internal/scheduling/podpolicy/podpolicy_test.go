package podpolicy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

func parse[T any](t *testing.T, text string) *T {
	var object T
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &object))
	return &object
}

func TestDefaultsFillOnlyWhatIsMissing(t *testing.T) {
	spec := parse[corev1.PodSpec](t, "containers: [{resources: {limits: {cpu: 2}}}, {resources: {requests: {memory: 1Gi}}}]")
	shared := spec.Containers[0].Resources.Limits
	podpolicy.ApplyDefaults(spec, []*corev1.LimitRange{
		parse[corev1.LimitRange](t, "spec: {limits: [{type: Container, max: {memory: 2Gi}, defaultRequest: {cpu: 100m}}, {type: Pod, max: {cpu: 9}}]}"),
	})
	assert.Equal(t, parse[corev1.PodSpec](t, `containers:
- resources: {requests: {cpu: 2, memory: 2Gi}, limits: {cpu: 2, memory: 2Gi}}
- resources: {requests: {cpu: 100m, memory: 1Gi}, limits: {memory: 2Gi}}`), spec)
	assert.Len(t, shared, 1)
}

func TestScopes(t *testing.T) {
	const across = "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {namespaces: [a]}}]}}"
	for scope, pods := range map[string]struct{ in, out string }{
		"scopeName: Terminating":                                 {"activeDeadlineSeconds: 5", "{}"},
		"scopeName: NotTerminating":                              {"{}", "activeDeadlineSeconds: 5"},
		"scopeName: BestEffort":                                  {"overhead: {cpu: 1}", "initContainers: [{resources: {limits: {memory: 1}}}]"},
		"scopeName: CrossNamespacePodAffinity":                   {across, "affinity: {podAffinity: {}}"},
		"scopeName: PriorityClass, operator: Exists":             {"priorityClassName: a", "{}"},
		"scopeName: PriorityClass, operator: DoesNotExist":       {"{}", "priorityClassName: a"},
		"scopeName: PriorityClass, operator: In, values: [a]":    {"priorityClassName: a", "priorityClassName: b"},
		"scopeName: PriorityClass, operator: NotIn, values: [a]": {"{}", "priorityClassName: a"},
	} {
		quota := parse[corev1.ResourceQuota](t, "spec: {scopeSelector: {matchExpressions: [{"+scope+"}]}}")
		assert.True(t, podpolicy.InScope(parse[corev1.PodSpec](t, pods.in), quota), scope)
		assert.False(t, podpolicy.InScope(parse[corev1.PodSpec](t, pods.out), quota), scope)
	}
}

func TestScaledLimitKeepsTheQoSClassAndTheRatio(t *testing.T) {
	for size := int64(10); size < 2000; size += 7 {
		assert.Equal(t, size, podpolicy.ScaledLimit(500, 500, size))
		assert.Greater(t, podpolicy.ScaledLimit(500, 501, size), size)
		assert.LessOrEqual(t, 2*podpolicy.ScaledLimit(500, 750, size), 3*size)
	}
}
