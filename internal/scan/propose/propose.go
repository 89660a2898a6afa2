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
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/past"
)

// verticalAnnotation is on each pod that a VerticalPodAutoscaler has sized.
const verticalAnnotation = "vpaUpdates"

// Input is what is known of a workload.
type Input struct {
	*inventory.Workload
	Past past.Workload
	// Ran is its replicas in each step, or nil if they are not known. Start is the time of the first step.
	Ran         []int32
	Start       time.Time
	LimitRanges []*corev1.LimitRange
	Budgets     []*policyv1.PodDisruptionBudget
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
	if why := leftAlone(in.Workload); why != "" {
		p.note("%s", why)
		return p, nil
	}
	spec := &v1alpha1.IntentSpec{TargetRef: v1alpha1.TargetRef{Kind: in.Kind, Name: in.Name}, Active: new(false)}
	if !strings.HasPrefix(in.APIVersion, "apps/") {
		spec.TargetRef.APIVersion = in.APIVersion
		p.note("its kind needs an RBAC rule of its own")
	}
	rule := ruleOf(in.Workload)
	if MayScale(in.Workload, in.Ran) {
		p.Latency = latencyOf(&in.Past, in.Ran)
	}
	p.bound(in, spec)
	// A request that an HPA's target is a share of must stay as it is.
	sizing := v1alpha1.Sizing{
		CPU:    rule.percent == 0 && !slices.Contains(rule.others, string(corev1.ResourceCPU)),
		Memory: !slices.Contains(rule.others, string(corev1.ResourceMemory)),
	}
	switch {
	case p.Latency != nil:
		spec.Objectives = []v1alpha1.Objective{{Name: "p95", Value: roundTo6(p.Latency.Objective), MeasuredBy: "builtin:p95"}}
		sizing.CPU = true
		p.Replicas, err = replan(ctx, in, spec, p.Latency.model(&in.Past))
	case rule.percent > 0 && rule.stays == "":
		rule.keepTarget(spec)
		if model := rule.model(in); model != nil {
			p.Replicas, err = replan(ctx, in, spec, model)
		}
	case rule.percent > 0 && in.IsScaledBy(in.HPA) && slices.Equal(rule.others, []string{string(corev1.ResourceMemory)}):
		rule.keepTarget(spec)
		p.note("its HPA also scales on memory, which no intent does, so no saving is counted")
	case rule.stays != "":
		// Only an intent with no objective can work beside the HPA.
		p.note("keep its HPA, which %s", rule.stays)
	}
	if in.HPA != nil && len(spec.Objectives) > 0 {
		p.noteHandover(in.HPA)
	}
	if p.size(in, spec, sizing) || in.HPA != nil && len(spec.Objectives) == 0 && sizing != (v1alpha1.Sizing{}) {
		spec.Sizing = &sizing
	}
	if spec.Sizing != nil || len(spec.Objectives) > 0 {
		p.Spec = spec
	}
	return p, err
}

// leftAlone says why a workload gets no intent, or returns "".
func leftAlone(w *inventory.Workload) string {
	switch {
	case !w.IsService():
		return "the scan writes an intent for the kind " + w.Kind + " only if it has an HPA"
	case w.Namespace == metav1.NamespaceSystem:
		return "it is in kube-system, which LKE manages and the webhook leaves out"
	case slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.Annotations[verticalAnnotation] != "" }):
		return "a VerticalPodAutoscaler sizes it, so an intent would only observe"
	case schedulinghelpers.PodPriority(&corev1.Pod{Spec: w.Template.Spec}) < 0:
		return "its pods have a negative priority, so their requests may be meant to hold room"
	}
	return ""
}

func (p *Proposal) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// roundTo6 drops the error that a bound gets from its change of unit.
func roundTo6(number float64) float64 {
	scale := math.Pow(10, 5-math.Floor(math.Log10(number)))
	return math.Round(number*scale) / scale
}
