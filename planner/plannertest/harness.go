package plannertest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner"
)

// harness holds one planner, and checks each of its plans against the contract.
type harness struct {
	newPlanner Factory
	planner    planner.Planner
	actuators  []actuator.Actuator
	// calledCluster is set if the planner caused a request to the cluster.
	calledCluster atomic.Bool
}

func newHarness(newPlanner Factory) *harness {
	cluster := fake.NewCluster(fake.ClusterOptions{})
	h := &harness{newPlanner: newPlanner, actuators: actuator.Defaults(cluster.Client())}
	cluster.Intercept(func(fake.Request) error {
		h.calledCluster.Store(true)
		return nil
	})
	h.restart()
	return h
}

func (h *harness) restart() { h.planner = h.newPlanner(slices.Clone(h.actuators)) }

// pass asks for a plan, and returns the settings that performing it would leave.
func (h *harness) pass(ctx context.Context, snapshot intent.Snapshot) (settings intent.Settings, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the planner panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	current, template := snapshot.State(), snapshot.Subject.Template.DeepCopy()
	plan, err := h.planner.Plan(ctx, current, snapshot.Desired())
	switch {
	case err != nil:
		return settings, fmt.Errorf("the planner failed: %w", err)
	case h.calledCluster.Load():
		return settings, errors.New("the planner performed an action itself")
	case !reflect.DeepEqual(template, snapshot.Subject.Template):
		return settings, errors.New("the planner modified the pod template, which is shared with a cache")
	}
	if err := checkDescription(plan, snapshot); err != nil {
		return settings, err
	}
	if settings, err = h.perform(plan, snapshot); err != nil {
		return settings, fmt.Errorf("the plan %q %w", plan.Reason, err)
	}
	if reviewer, ok := planner.As[planner.Reviewer](h.planner); ok {
		reviewer.Review(ctx, current, planner.Outcome{Plan: plan, Performed: len(plan.Actions)})
	}
	return settings, nil
}

func checkDescription(plan planner.Plan, snapshot intent.Snapshot) error {
	if strings.Contains(plan.Reason, "\n") || (plan.Reason == "" && len(plan.Actions) > 0) {
		return fmt.Errorf("a plan with actions needs a reason, and a reason is one line; got %q", plan.Reason)
	}
	if !(plan.HourlyCost >= 0) || math.IsInf(plan.HourlyCost, 0) {
		return fmt.Errorf("the hourly cost is %v", plan.HourlyCost)
	}
	for _, name := range plan.Unreachable {
		if !hasName(snapshot.Objectives, name) {
			return fmt.Errorf("%q is called unreachable, but is no objective", name)
		}
	}
	return nil
}

func hasName[T intent.Objective | intent.PodState](items []intent.Named[T], name string) bool {
	return slices.ContainsFunc(items, func(item intent.Named[T]) bool { return item.Name == name })
}

// perform lets each action's actuator apply its own part of the settings.
func (h *harness) perform(plan planner.Plan, snapshot intent.Snapshot) (intent.Settings, error) {
	observed, limits := snapshot.Observation, snapshot.Subject.Limits
	settings := observed.Settings
	for _, action := range plan.Actions {
		before := settings
		switch action.Actuator {
		case actuator.ReplicasName, actuator.PodRemovalName:
			settings.Replicas = action.Settings.Replicas
			if settings.Replicas < limits.MinReplicas || settings.Replicas > limits.MaxReplicas {
				return settings, fmt.Errorf("asks for %d replicas, outside the limits of %d to %d", settings.Replicas, limits.MinReplicas, limits.MaxReplicas)
			}
			if action.Actuator == actuator.PodRemovalName && !hasName(snapshot.Pods, action.Pod) {
				return settings, fmt.Errorf("removes %q, which is not a pod of the workload", action.Pod)
			}
		case actuator.CPUName:
			settings.CPU = action.Settings.CPU
			if !observed.Resizable {
				return settings, errors.New("resizes pods that are not Resizable")
			}
			if settings.CPU < limits.MinCPU || settings.CPU > limits.MaxCPU {
				return settings, fmt.Errorf("asks for %v, outside the limits of %v to %v", settings.CPU, limits.MinCPU, limits.MaxCPU)
			}
		default:
			return settings, fmt.Errorf("uses the actuator %q, which the planner was not given", action.Actuator)
		}
		if !observed.MayShrink && (settings.Replicas < before.Replicas || settings.CPU < before.CPU) {
			return settings, fmt.Errorf("shrinks to %v although MayShrink is false", settings)
		}
	}
	return settings, nil
}
