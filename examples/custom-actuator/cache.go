package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

const cacheSetting intent.Setting = "cache"

const (
	cacheAnnotation = "example.com/cache"
	// warmUpCost is the saving, in dollars an hour, that makes it worth starting with cold caches.
	warmUpCost = 0.002
)

// cacheSizes lists the annotation's values, with what each does to latency, and what its memory costs for each pod.
// Without it there is no cache.
var cacheSizes = []struct {
	name                string
	latency, hourlyCost float64
}{{"small", 0.8, 0.002}, {"large", 0.5, 0.03}}

// cacheActuator sizes the cache of a service whose pods read it from their own annotation.
type cacheActuator struct{ client kubernetes.Interface }

var (
	_ actuator.Observer   = cacheActuator{}
	_ actuator.Effector   = cacheActuator{}
	_ actuator.Coster     = cacheActuator{}
	_ actuator.Maintainer = cacheActuator{}
)

func (cacheActuator) Name() string { return string(cacheSetting) }

// Observe takes the setting from the oldest pod, as new ones have yet to be given it.
func (cacheActuator) Observe(_ context.Context, state intent.State) (intent.Settings, error) {
	var oldest *corev1.Pod
	for _, each := range state.Pods() {
		if each.Pod.Annotations[cacheAnnotation] != "" && (oldest == nil || each.Pod.CreationTimestamp.Before(&oldest.CreationTimestamp)) {
			oldest = each.Pod
		}
	}
	if oldest == nil {
		return state.Settings(), nil
	}
	return state.Settings().With(cacheSetting, oldest.Annotations[cacheAnnotation]), nil
}

// Next offers every other size. The planner judges them by their Effect and their HourlyCost.
func (a cacheActuator) Next(_ context.Context, from intent.State, _ actuator.Goal) ([]actuator.Step, error) {
	var steps []actuator.Step
	for _, size := range cacheSizes {
		if next := from.Settings().With(cacheSetting, size.name); next != from.Settings() {
			steps = append(steps, actuator.Step{Action: actuator.Action{Actuator: a.Name(), Settings: next}, Disruption: warmUpCost})
		}
	}
	return steps, nil
}

func (cacheActuator) Effect(settings intent.Settings, objective intent.Objective) float64 {
	for _, size := range cacheSizes {
		if objective.Type == kpi.Latency && size.name == settings.Get(cacheSetting) {
			return size.latency
		}
	}
	return 1
}

func (cacheActuator) HourlyCost(_ intent.Subject, settings intent.Settings) float64 {
	for _, size := range cacheSizes {
		if size.name == settings.Get(cacheSetting) {
			return size.hourlyCost * float64(settings.Replicas)
		}
	}
	return 0
}

func (a cacheActuator) Perform(ctx context.Context, state intent.State, action actuator.Action) error {
	return a.annotate(ctx, state, action.Settings.Get(cacheSetting))
}

// Maintain gives the setting to pods that have started since it was chosen.
func (a cacheActuator) Maintain(ctx context.Context, state intent.State) error {
	return a.annotate(ctx, state, state.Settings().Get(cacheSetting))
}

func (a cacheActuator) annotate(ctx context.Context, state intent.State, size string) error {
	pods := a.client.CoreV1().Pods(state.Subject().Workload.Namespace)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, cacheAnnotation, size)
	for name, each := range state.Pods() {
		if each.Pod.Annotations[cacheAnnotation] == size {
			continue
		}
		if _, err := pods.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("set the cache of pod %s: %w", name, err)
		}
	}
	return nil
}
