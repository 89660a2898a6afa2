// Package decisions keeps what was done to each intent's workload, or would have been, and on
// what evidence. A status holds only the last plan, and Events expire within hours.
package decisions

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/recommend"
	"github.com/trimtab-go/trimtab/kpi"
)

// Decider is the part of the controller that made a decision.
type Decider string

// The deciders.
const (
	Planner Decider = "planner"
	// Bounds are the schedules, sleep and fallbackReplicas.
	Bounds Decider = "bounds"
	Sizing Decider = "sizing"
	// Undo takes back a size that the pods cannot get.
	Undo Decider = "undo"
	// HandBack wakes a workload that its intent is leaving.
	HandBack Decider = "handBack"
)

// proposed is the outcome of a plan that was not tried, since its intent was not acting.
const proposed = "proposed"

// maxActions bounds the actions that a decision lists.
const maxActions = 20

// Decision is one line of an intent's record. Its JSON is a stored format.
type Decision struct {
	Time    time.Time `json:"time"`
	By      Decider   `json:"by"`
	Actions []string  `json:"actions"`
	Reason  string    `json:"reason,omitempty"`
	// Outcome is proposed, or a result of status.Outcome.
	Outcome string `json:"outcome"`
	// Mode is why a proposal was not performed: the reason of the condition Acting.
	Mode string `json:"mode,omitempty"`
	// Performed counts the actions that came before an error.
	Performed int       `json:"performed,omitempty"`
	Error     string    `json:"error,omitempty"`
	Before    *Settings `json:"before,omitempty"`
	After     *Settings `json:"after,omitempty"`
	// Inputs are nil for a decision that was made outside a pass.
	Inputs *Inputs `json:"inputs,omitempty"`
}

// Settings are a workload's.
type Settings struct {
	Replicas int32                     `json:"replicas"`
	MilliCPU intent.MilliCPU           `json:"milliCPU,omitempty"`
	Custom   map[intent.Setting]string `json:"custom,omitempty"`
}

// Inputs are what a pass had measured, and the limits that it was under.
type Inputs struct {
	Objectives map[string]Objective `json:"objectives,omitempty"`
	Load       *float64             `json:"load,omitempty"`
	CPUUse     *float64             `json:"cpuUse,omitempty"`
	Ready      int32                `json:"ready"`
	Settled    bool                 `json:"settled"`
	RollingOut bool                 `json:"rollingOut,omitempty"`
	Limits     Limits               `json:"limits"`
	// Containers are the inputs of sizing.
	Containers map[string]Container `json:"containers,omitempty"`
}

// Container is what one container has used, and the requests that this calls for.
type Container struct {
	HighCPU     *float64            `json:"highCPU"`
	PeakMiB     *float64            `json:"peakMiB"`
	Recommended corev1.ResourceList `json:"recommended,omitempty"`
}

// Objective has a nil value while that is unknown.
type Objective struct {
	Value  *float64 `json:"value"`
	Target float64  `json:"target,omitempty"`
}

// Limits are those in force.
type Limits struct {
	Replicas [2]int32           `json:"replicas"`
	MilliCPU [2]intent.MilliCPU `json:"milliCPU"`
	// SetBy names what has taken the place of spec.limits, or narrowed them.
	SetBy []string `json:"setBy,omitempty"`
}

// New returns a decision of which every action was performed, unless there is an error.
func New(now time.Time, by Decider, actions []string, reason string, err error) Decision {
	d := Decision{
		Time: now.UTC().Truncate(time.Second), By: by, Actions: actions[:min(len(actions), maxActions)],
		Reason: status.Clip(reason), Outcome: status.Outcome(err),
	}
	if err != nil {
		d.Error = status.Clip(err.Error())
	}
	return d
}

// OfPlan returns the decision of a pass that has tried to perform its plan.
func OfPlan(by Decider, result *status.Result) Decision {
	outcome := result.Outcome
	d := New(result.Time, by, result.Steps, outcome.Plan.Reason, outcome.Err)
	if outcome.Err != nil {
		d.Performed = outcome.Performed
	}
	d.Before, d.After = settingsOf(result.Snapshot.Observation.Settings), settingsOf(result.Settings)
	return d.Given(result)
}

// OfProposal returns the decision of a pass that may not perform its plan. It has no actions if the plan has none, or failed.
func OfProposal(by Decider, result *status.Result) Decision {
	d := New(result.Time, by, append([]string{}, result.Steps...), result.Outcome.Plan.Reason, result.PlanErr)
	d.Outcome, d.Mode, d.Before = proposed, result.Mode.Reason, settingsOf(result.Snapshot.Observation.Settings)
	return d.Given(result)
}

// OfSizing returns the decision of a pass that has tried to store new sizes.
func OfSizing(actions []string, sizes *v1alpha1.SizingStatus, useOf func(container string) recommend.Use, result *status.Result, err error) Decision {
	d := New(result.Time, Sizing, actions, "", err).Given(result)
	d.Inputs.Containers = map[string]Container{}
	for _, container := range sizes.Containers {
		use := useOf(container.Name)
		d.Inputs.Containers[container.Name] = Container{
			HighCPU: number(kpi.Known(use.CPU)), PeakMiB: number(kpi.Known(use.PeakMemory / (1 << 20))), Recommended: container.Recommended.Requests,
		}
	}
	return d
}

// Given returns the decision with the inputs of a pass.
func (d Decision) Given(result *status.Result) Decision {
	snapshot := &result.Snapshot
	seen := snapshot.Observation
	d.Inputs = &Inputs{
		Objectives: map[string]Objective{}, Load: number(snapshot.State().Load()), CPUUse: number(seen.CPUUse),
		Ready: seen.Ready, Settled: seen.Settled, RollingOut: seen.RollingOut, Limits: limitsOf(result),
	}
	for _, each := range snapshot.Objectives {
		d.Inputs.Objectives[each.Name] = Objective{Value: number(each.Value.Value), Target: each.Value.Target}
	}
	return d
}

func settingsOf(settings intent.Settings) *Settings {
	kept := &Settings{Replicas: settings.Replicas, MilliCPU: settings.CPU, Custom: map[intent.Setting]string{}}
	for name, value := range settings.Custom() {
		kept.Custom[name] = status.Clip(value)
	}
	return kept
}

func limitsOf(result *status.Result) Limits {
	limits, stated, admitted := result.Snapshot.Subject.Limits, &result.Stated, &result.Bounds
	kept := Limits{Replicas: [2]int32{limits.MinReplicas, limits.MaxReplicas}, MilliCPU: [2]intent.MilliCPU{limits.MinCPU, limits.MaxCPU}}
	note := func(applies bool, limit, cause string) {
		if applies && cause != "" {
			kept.SetBy = append(kept.SetBy, status.Clip(limit+": "+cause))
		}
	}
	note(stated.Limits.MinReplicas != result.Spec.Limits.MinReplicas, "minReplicas", stated.Floor)
	note(limits.MinReplicas > admitted.Limits.MinReplicas, "minReplicas", "a disruption budget")
	note(stated.Limits.MaxReplicas != result.Spec.Limits.MaxReplicas, "maxReplicas", stated.Ceiling)
	note(true, "maxReplicas", admitted.MaxReplicas.Name)
	note(true, "minCPU", admitted.MinCPU.Name)
	note(true, "maxCPU", admitted.MaxCPU.Name)
	return kept
}

// number keeps six digits of a known value.
func number(value kpi.Value) *float64 {
	exact, known := value.Get()
	rounded, err := strconv.ParseFloat(strconv.FormatFloat(exact, 'g', 6, 64), 64)
	if !known || err != nil {
		return nil
	}
	return &rounded
}

// line is one line of JSON, in which signs such as < stay readable.
func (d Decision) line() (string, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(d); err != nil {
		return "", err
	}
	if text.Len() > maxBytes/8 {
		return "", errors.New("it is too long")
	}
	return text.String(), nil
}
