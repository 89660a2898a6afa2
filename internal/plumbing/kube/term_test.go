package kube

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
)

func TestATermEndsForGoodBeforeAnotherCanTakeTheLease(t *testing.T) {
	for _, renewsFirst := range []bool{false, true} {
		clock, ends := clocktesting.NewFakeClock(time.Unix(1e9, 0)), 0
		term := Lease{}.NewTerm(clock, func() { ends++ })
		for range 3 {
			term.Renewed(clock.Now())
			clock.Step(10 * time.Second)
			require.NoError(t, term.Check())
		}
		clock.Step(3 * time.Second)
		if renewsFirst {
			term.Renewed(clock.Now())
		}
		assert.ErrorIs(t, term.Check(), ErrLostLease)
		term.Renewed(clock.Now())
		assert.ErrorIs(t, term.Check(), context.Canceled)
		assert.Equal(t, 1, ends)
	}
}

func TestWhichHoldersAreTrimtab(t *testing.T) {
	const host, id = "operator-5c7d8f9b6d-abcde", "_0b5e7c1a-3f0e-4c57-9d0e-6a1f2b3c4d5e"
	for holder, want := range map[string]bool{
		newIdentity("anywhere"):                          true,
		"trimtab-intent-controller-6d9f7c5b8-x2x4k" + id: true,
		"operator-6d9f7c5b8-x2x4k" + id:                  true,
		host + id:                                        true,
		"cluster-autoscaler-6d9f7c5b8-x2x4k":             false,
		"cluster-autoscaler-6d9f7c5b8-x2x4k" + id:        false,
		"operator-6d9f7c5b8-x2x4k":                       false,
	} {
		assert.Equal(t, want, isTrimtab(holder, host), holder)
	}
}

func TestOnlyFalseOrNoSwitchMeansRunning(t *testing.T) {
	namespace := func(annotations, labels map[string]string) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: PauseNamespace, Annotations: annotations, Labels: labels}}
	}
	assert.Empty(t, PausedBy(nil))
	for _, running := range []map[string]string{nil, {PauseAnnotation: "false"}, {PauseAnnotation: " False\n"}, {"example.com/paused": "true"}} {
		assert.Empty(t, PausedBy(namespace(running, running)), running)
	}
	for _, value := range []string{"", "ture", "yes", "no", "0", "flase"} {
		assert.Contains(t, PausedBy(namespace(map[string]string{PauseAnnotation: value}, nil)), "neither", value)
	}
	assert.Equal(t, `namespace kube-system has the annotation trimtab.dev/pause="True"`, PausedBy(namespace(map[string]string{"trimtab.dev/pause": "True"}, nil)))
	assert.Contains(t, PausedBy(namespace(nil, map[string]string{PauseAnnotation: "true"})), "the label")
}
