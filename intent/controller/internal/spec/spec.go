// Package spec decides whether an intent's spec is valid, and fills in its defaults.
package spec

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const (
	minPriority   = 0.01
	maxObjectives = 5
)

// Policy is what the operator allows an intent to ask for.
type Policy struct {
	// Planners are the names that spec.planner may give.
	Planners []string
	// Limits are the defaults of spec.limits, and the bounds that it cannot pass.
	Limits intent.Limits
	// MaxMemory is the same for spec.limits.maxMemory, in bytes.
	MaxMemory           int64
	AllowCrossNamespace bool
}

// Spec is an intent's spec once it has been checked and given its defaults.
type Spec struct {
	Planner    string
	Workload   intent.Workload
	Priority   float64
	Active     bool
	Objectives []Objective
	Metrics    Metrics
	Limits     intent.Limits
	// Narrowed is true if the operator's bounds cut into the limits that were asked for.
	Narrowed  bool
	Container string
	Sizing    Sizing
	Timing    Timing
}

// Objective is one objective, with either its built-in KPI or the full name of its KPIProfile.
type Objective struct {
	v1alpha1.Objective
	Builtin Builtin
	Profile types.NamespacedName
	// Unasked is true for one that the spec does not list. It has no target, and the status leaves it out.
	Unasked bool
	// Container is the only one that a utilization counts, or empty for all.
	Container string
}

// Parse repeats the CRD's checks, since IDO's CRD or a fake may stand in its place.
// The error lists every problem.
func Parse(object *v1alpha1.Intent, policy Policy) (Spec, error) {
	parsed := Spec{
		Planner:   object.Spec.Planner,
		Workload:  Target(object),
		Priority:  cmp.Or(object.Spec.Priority, minPriority),
		Active:    ptr.Deref(object.Spec.Active, true),
		Container: strings.TrimSpace(object.Spec.Limits.Container),
	}
	var found problems
	found.checkTarget(object, policy.AllowCrossNamespace)
	found.require(parsed.Planner == "" || slices.Contains(policy.Planners, parsed.Planner),
		"spec.planner is %.64q, and this controller offers %s", parsed.Planner, cmp.Or(strings.Join(policy.Planners, ", "), "no choice of planner"))
	// The margin admits the 0.01 of a client that holds it as a float32.
	found.require(parsed.Priority >= minPriority-1e-9 && parsed.Priority <= 1, "spec.priority is %v, not from 0.01 to 1", parsed.Priority)
	parsed.Sizing = found.parseSizing(&object.Spec, policy.MaxMemory)
	parsed.Metrics, parsed.Objectives = found.parseMetrics(object.Spec.Metrics, found.parseObjectives(object))
	found.parseUtilization(parsed.Objectives, parsed.Container)
	parsed.Limits, parsed.Narrowed = found.parseLimits(object.Spec.Limits, parsed.Sizing.Bounds(policy.Limits))
	parsed.Timing = found.parseTiming(&object.Spec)
	found.checkSizing(&parsed)
	if len(found) > 0 {
		return Spec{}, errors.New(strings.Join(found, "; "))
	}
	return parsed, nil
}

// Same reports whether two versions of an object have the same spec.
func Same(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration()
}

// Target returns the workload that an intent names, which need not be a valid one.
func Target(object *v1alpha1.Intent) intent.Workload {
	return Workload(object.Spec.TargetRef, object.Namespace)
}

// Workload resolves a reference that an intent in the namespace holds.
func Workload(ref v1alpha1.TargetRef, namespace string) intent.Workload {
	name := names.Parse(ref.Name, namespace)
	kind := cmp.Or(strings.TrimSpace(ref.Kind), string(intent.Deployment))
	return names.Workload(strings.TrimSpace(ref.APIVersion), kind, name.Namespace, name.Name)
}

func validName(name types.NamespacedName) bool {
	return len(content.IsDNS1123Label(name.Namespace)) == 0 && len(content.IsDNS1123Subdomain(name.Name)) == 0
}

type problems []string

func (p *problems) require(ok bool, format string, args ...any) {
	if !ok {
		*p = append(*p, fmt.Sprintf(format, args...))
	}
}

func (p *problems) checkTarget(object *v1alpha1.Intent, allowCrossNamespace bool) {
	target := Target(object)
	p.checkKind(strings.TrimSpace(object.Spec.TargetRef.APIVersion), target.Kind)
	named := validName(types.NamespacedName{Namespace: target.Namespace, Name: target.Name})
	p.require(named, "spec.targetRef.name is %.64q, not a name or namespace/name", object.Spec.TargetRef.Name)
	p.require(!named || allowCrossNamespace || target.Namespace == object.Namespace,
		"spec.targetRef.name is in namespace %s, and this controller lets an intent target only its own", target.Namespace)
}

func (p *problems) parseObjectives(object *v1alpha1.Intent) []Objective {
	given := object.Spec.Objectives
	p.require(len(given) <= maxObjectives, "spec.objectives has %d entries, not 1 to %d", len(given), maxObjectives)
	var objectives []Objective
	for i, each := range given {
		p.require(strings.TrimSpace(each.Name) != "", "spec.objectives[%d].name is empty", i)
		p.require(!slices.ContainsFunc(objectives, func(other Objective) bool { return other.Name == each.Name }),
			"spec.objectives[%d].name %.64q is used twice", i, each.Name)
		p.require(each.Value >= 0 && !math.IsInf(each.Value, 0), "spec.objectives[%d].value is %v, not 0 or more", i, each.Value)
		p.require(each.Tolerance >= 0 && !math.IsInf(each.Tolerance, 0), "spec.objectives[%d].tolerance is %v, not 0 or more", i, each.Tolerance)
		builtin, isBuiltin := p.parseBuiltin(i, each.MeasuredBy)
		parsed := Objective{Objective: each, Builtin: builtin}
		if !isBuiltin {
			parsed.Profile = names.Parse(each.MeasuredBy, object.Namespace)
			p.require(validName(parsed.Profile), "spec.objectives[%d].measuredBy is %.64q, not a name or namespace/name", i, each.MeasuredBy)
		}
		objectives = append(objectives, parsed)
	}
	return objectives
}

func (p *problems) parseLimits(given v1alpha1.Limits, bounds intent.Limits) (limits intent.Limits, narrowed bool) {
	asked := intent.Limits{
		MinReplicas: ptr.Deref(given.MinReplicas, bounds.MinReplicas),
		MaxReplicas: ptr.Deref(given.MaxReplicas, bounds.MaxReplicas),
		MinCPU:      MilliCPU(given.MinCPU, bounds.MinCPU),
		MaxCPU:      MilliCPU(given.MaxCPU, bounds.MaxCPU),
	}
	p.require(asked.MinReplicas > 0 && asked.MaxReplicas > 0, "spec.limits must allow at least 1 replica")
	p.require(asked.MinCPU > 0 && asked.MaxCPU > 0, "spec.limits must allow some CPU")
	p.require(given.MinReplicas == nil || given.MaxReplicas == nil || asked.MinReplicas <= asked.MaxReplicas,
		"spec.limits.minReplicas %d is above maxReplicas %d", asked.MinReplicas, asked.MaxReplicas)
	p.require(given.MinCPU == nil || given.MaxCPU == nil || asked.MinCPU <= asked.MaxCPU,
		"spec.limits.minCPU %v is above maxCPU %v", asked.MinCPU, asked.MaxCPU)
	limits = intent.Limits{
		MinReplicas: min(max(asked.MinReplicas, bounds.MinReplicas), bounds.MaxReplicas),
		MaxReplicas: min(max(asked.MaxReplicas, bounds.MinReplicas), bounds.MaxReplicas),
		MinCPU:      min(max(asked.MinCPU, bounds.MinCPU), bounds.MaxCPU),
		MaxCPU:      min(max(asked.MaxCPU, bounds.MinCPU), bounds.MaxCPU),
	}
	return limits, limits != asked
}

// MilliCPU converts an optional quantity of CPU.
func MilliCPU(quantity *resource.Quantity, otherwise intent.MilliCPU) intent.MilliCPU {
	if quantity == nil {
		return otherwise
	}
	return intent.MilliCPU(quantity.MilliValue())
}
