package controller

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// Tracer records what the controller saw and did.
type Tracer interface {
	// Trace follows each pass that measured a workload, once its plan is performed.
	// It is called concurrently for different intents. An error is only logged.
	Trace(ctx context.Context, pass Pass) error
}

// TracerFunc makes a Tracer of a function.
type TracerFunc func(ctx context.Context, pass Pass) error

// Trace calls f.
func (f TracerFunc) Trace(ctx context.Context, pass Pass) error { return f(ctx, pass) }

// Pass is one evaluation of one intent.
type Pass struct {
	// Current and Desired are what the planner was given.
	Current, Desired intent.State
	// Mode is "Active" if the plan could be performed. Otherwise it is "DryRun", or
	// the reason of the intent's Acting condition.
	Mode string
	// Outcome holds the plan, and what became of it.
	Outcome planner.Outcome
	// Err is why there is no plan.
	Err error
}

func (c *Controller) trace(ctx context.Context, current, desired intent.State, result *status.Result) {
	if c.options.Tracer == nil {
		return
	}
	pass := Pass{Current: current, Desired: desired, Mode: result.Mode.Reason, Outcome: result.Outcome, Err: result.PlanErr}
	if err := c.guard.Call(ctx, "the tracer", func() error { return c.options.Tracer.Trace(ctx, pass) }); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot trace the pass")
	}
}

// NewJSONTracer returns a Tracer that writes each pass to w as one line of JSON, in one Write.
func NewJSONTracer(w io.Writer) Tracer {
	var mu sync.Mutex
	return TracerFunc(func(_ context.Context, pass Pass) error {
		line, err := json.Marshal(newTraceLine(pass))
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		_, err = w.Write(append(line, '\n'))
		return err
	})
}

const traceVersion = 1

type traceLine struct {
	Version  int           `json:"version"`
	Time     time.Time     `json:"time"`
	Intent   string        `json:"intent"`
	Workload string        `json:"workload"`
	Priority float64       `json:"priority"`
	Mode     string        `json:"mode"`
	Current  tracedState   `json:"current"`
	Desired  tracedDesired `json:"desired"`
	Plan     tracedPlan    `json:"plan"`
	Outcome  tracedOutcome `json:"outcome"`
}

// tracedState has null for each value that is unknown.
type tracedState struct {
	Objectives map[string]*float64            `json:"objectives"`
	Unknown    map[string]string              `json:"unknown,omitempty"`
	Load       *float64                       `json:"load"`
	CPUUse     *float64                       `json:"cpuUse"`
	Settings   tracedSettings                 `json:"settings"`
	Ready      int32                          `json:"ready"`
	Revision   string                         `json:"revision"`
	RollingOut bool                           `json:"rollingOut"`
	Settled    bool                           `json:"settled"`
	Idle       bool                           `json:"idle"`
	MayShrink  bool                           `json:"mayShrink"`
	Pods       map[string]tracedPod           `json:"pods"`
	Data       map[string]map[string]*float64 `json:"data,omitempty"`
}

type tracedDesired struct {
	Objectives map[string]*float64 `json:"objectives"`
}

type tracedSettings struct {
	Replicas int32                     `json:"replicas"`
	MilliCPU intent.MilliCPU           `json:"milliCPU"`
	Custom   map[intent.Setting]string `json:"custom,omitempty"`
}

type tracedPod struct {
	Phase        corev1.PodPhase    `json:"phase"`
	Node         string             `json:"node,omitempty"`
	QoSClass     corev1.PodQOSClass `json:"qosClass,omitempty"`
	Ready        bool               `json:"ready"`
	Availability float64            `json:"availability"`
}

type tracedPlan struct {
	Actions          []tracedAction `json:"actions"`
	Reason           string         `json:"reason,omitempty"`
	HourlyCost       *float64       `json:"hourlyCost"`
	Unreachable      []string       `json:"unreachable,omitempty"`
	UnreachableCause string         `json:"unreachableCause,omitempty"`
	Error            string         `json:"error,omitempty"`
}

type tracedAction struct {
	Actuator string         `json:"actuator"`
	Settings tracedSettings `json:"settings"`
	Pod      string         `json:"pod,omitempty"`
}

type tracedOutcome struct {
	Performed int    `json:"performed"`
	Error     string `json:"error,omitempty"`
}

func newTraceLine(pass Pass) traceLine {
	subject, plan := pass.Current.Subject(), pass.Outcome.Plan
	line := traceLine{
		Version: traceVersion, Time: pass.Current.Observation().Time.UTC(),
		Intent: subject.Intent.String(), Workload: subject.Workload.String(), Priority: subject.Priority, Mode: pass.Mode,
		Current: traceState(pass.Current), Desired: tracedDesired{objectiveValues(pass.Desired)},
		Plan: tracedPlan{
			Actions: []tracedAction{}, Reason: plan.Reason, HourlyCost: number(kpi.Known(plan.HourlyCost)),
			Unreachable: plan.Unreachable, UnreachableCause: plan.UnreachableCause, Error: errorText(pass.Err),
		},
		Outcome: tracedOutcome{Performed: pass.Outcome.Performed, Error: errorText(pass.Outcome.Err)},
	}
	for _, action := range plan.Actions {
		line.Plan.Actions = append(line.Plan.Actions, tracedAction{action.Actuator, traceSettings(action.Settings), action.Pod})
	}
	return line
}

func traceState(state intent.State) tracedState {
	seen := state.Observation()
	traced := tracedState{
		Objectives: objectiveValues(state), Unknown: map[string]string{}, Load: number(state.Load()), CPUUse: number(seen.CPUUse),
		Settings: traceSettings(state.Settings()), Ready: seen.Ready, Revision: seen.Revision, RollingOut: seen.RollingOut,
		Settled: seen.Settled, Idle: seen.Idle, MayShrink: seen.MayShrink,
		Pods: map[string]tracedPod{}, Data: map[string]map[string]*float64{},
	}
	for name, objective := range state.Objectives() {
		if err := objective.Value.Err(); err != nil {
			traced.Unknown[name] = err.Error()
		}
	}
	for name, pod := range state.Pods() {
		traced.Pods[name] = tracedPod{pod.Phase, pod.Node, pod.QoSClass, pod.Ready, pod.Availability}
	}
	for name, byHost := range state.Data() {
		traced.Data[name] = map[string]*float64{}
		for host, value := range byHost {
			traced.Data[name][host] = number(value)
		}
	}
	return traced
}

func objectiveValues(state intent.State) map[string]*float64 {
	values := map[string]*float64{}
	for name, objective := range state.Objectives() {
		values[name] = number(objective.Value)
	}
	return values
}

func traceSettings(settings intent.Settings) tracedSettings {
	return tracedSettings{settings.Replicas, settings.CPU, maps.Collect(settings.Custom())}
}

func number(value kpi.Value) *float64 {
	if n, known := value.Get(); known {
		return &n
	}
	return nil
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
