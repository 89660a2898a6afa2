// Package propose chooses an intent for a workload, and works out the sizes and replicas that it would have led to.
package propose

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/past"
)

const (
	// fewestReplicas is what a service with no HPA keeps, so that it survives the loss of a pod.
	fewestReplicas = 2
	// mostReplicas is the default of the controller's --max-replicas.
	mostReplicas = 128
)

// Input is what is known of a workload.
type Input struct {
	*inventory.Workload
	Past past.Workload
	// Ran is its replicas in each step, or nil if they are not known. Start is the time of the first step.
	Ran         []int32
	Start       time.Time
	LimitRanges []*corev1.LimitRange
}

// Proposal is what Trimtab would do with a workload.
type Proposal struct {
	// Spec is nil if the workload is left as it is.
	Spec *v1alpha1.IntentSpec
	// Sized is the spec of its pods. It is nil if that does not change.
	Sized *corev1.PodSpec
	// Replicas is nil if they stay as they ran.
	Replicas []int32
	// Latency is nil unless the intent has such an objective.
	Latency *Latency
	// Notes say what the reviewer of the intent must know.
	Notes []string
}

// For prefers a latency objective, where the history shows what a pod can take. Otherwise it keeps the HPA's
// target for CPU, and with neither it only sizes the pods.
func For(ctx context.Context, in *Input) (p Proposal, err error) {
	if in.HPAUnknown {
		return p, nil
	}
	spec := &v1alpha1.IntentSpec{TargetRef: v1alpha1.TargetRef{Kind: in.Kind, Name: in.Name}, Active: new(false)}
	if !strings.HasPrefix(in.APIVersion, "apps/") {
		spec.TargetRef.APIVersion = in.APIVersion
		p.note("its kind needs an RBAC rule of its own")
	}
	rule := ruleOf(in.Workload)
	p.bound(in, spec, rule)
	if MayScale(in.Workload, in.Ran) {
		p.Latency = latencyOf(&in.Past, in.Ran)
	}
	// A request that an HPA's target is a share of must stay as it is.
	sizing := v1alpha1.Sizing{
		CPU:    rule.percent == 0 && !slices.Contains(rule.others, string(corev1.ResourceCPU)),
		Memory: !slices.Contains(rule.others, string(corev1.ResourceMemory)),
	}
	switch {
	case p.Latency != nil:
		spec.Objectives = []v1alpha1.Objective{{Name: "p95", Value: roundTo6(p.Latency.Objective), MeasuredBy: "builtin:p95"}}
		if sizing.CPU = true; in.HPA == nil {
			spec.Limits.MinReplicas, spec.Limits.MaxReplicas = new(int32(fewestReplicas)), new(slices.Max(in.Ran))
		}
		p.Replicas, err = replan(ctx, in, spec, p.Latency.model(&in.Past))
	case len(rule.others) > 0 && (sizing.CPU || sizing.Memory):
		// The HPA must stay, and only an intent with no objective can work beside it.
	case rule.percent > 0:
		spec.Objectives = []v1alpha1.Objective{{Name: "cpu", Value: rule.percent, MeasuredBy: "builtin:cpu"}}
		spec.Limits.Container = rule.container
		if model := rule.model(in); model != nil && len(rule.others) == 0 {
			p.Replicas, err = replan(ctx, in, spec, model)
		}
	}
	if p.size(in, spec, sizing) || in.HPA != nil && len(spec.Objectives) == 0 && sizing != (v1alpha1.Sizing{}) {
		spec.Sizing = &sizing
	}
	if spec.Sizing != nil || len(spec.Objectives) > 0 {
		p.Spec = spec
	}
	return p, err
}

// MayScale reports whether a latency objective could choose the workload's replicas.
// With no HPA, that is only a Deployment whose replicas no operator sets, and nothing has taken below the fewest.
func MayScale(w *inventory.Workload, ran []int32) bool {
	if ran == nil || w.HPA != nil {
		return ran != nil && len(ruleOf(w).others) == 0
	}
	sinceMade := ran[max(slices.IndexFunc(ran, func(replicas int32) bool { return replicas > 0 }), 0):]
	return w.Kind == inventory.Deployment && !w.Operated && slices.Max(ran) > fewestReplicas && slices.Min(sinceMade) >= fewestReplicas
}

func (p *Proposal) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// bound gives the intent the HPA's bounds.
func (p *Proposal) bound(in *Input, spec *v1alpha1.IntentSpec, rule rule) {
	if in.HPA == nil {
		return
	}
	least, most := int32(1), in.HPA.Spec.MaxReplicas
	if given := in.HPA.Spec.MinReplicas; given != nil {
		least = max(*given, 1)
	}
	spec.Limits.MinReplicas, spec.Limits.MaxReplicas = &least, new(max(most, least))
	if most > mostReplicas {
		p.note("the controller needs --max-replicas=%d", most)
	}
	if len(rule.others) > 0 {
		p.note("keep its HPA, which scales on %s", strings.Join(rule.others, " and "))
	} else if in.HPA.Spec.Behavior != nil {
		p.note("an intent has no equivalent of its HPA's behavior")
	}
}

// roundTo6 drops the error that a bound gets from its change of unit.
func roundTo6(number float64) float64 {
	scale := math.Pow(10, 5-math.Floor(math.Log10(number)))
	return math.Round(number*scale) / scale
}
