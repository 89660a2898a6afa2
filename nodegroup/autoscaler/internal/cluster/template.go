package cluster

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/backoff"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
)

const (
	// probation is how long after its arrival a node is compared with what was expected of it.
	probation = 10 * time.Minute
	// FirstMismatch is how long the next node is expected to be unlike its template in the way that the last one was.
	FirstMismatch = 2 * time.Hour
	// LongestMismatch caps that time, which doubles whenever the mismatch recurs.
	LongestMismatch = 24 * time.Hour
)

// observedTemplate is how a group's real nodes differ from its template. Without it,
// a purchase that turned out to be useless would be made again and again.
type observedTemplate struct {
	// source is the node that it is taken from.
	source      nodegroup.InstanceID
	seenAt      time.Time
	allocatable corev1.ResourceList

	// The other fields describe the latest node to arrive, and apply while mismatch is active.
	arrivedAt     time.Time
	missingLabels map[string]string
	extraTaints   []corev1.Taint
	extraDaemons  fit.Resources
	mismatch      backoff.Backoff
}

// observeTemplate takes sizes from the group's first known node or latest arrival. It takes labels and
// taints only from an arrival, since those of an older node may have been changed by hand.
func (o *observer) observeTemplate(n *Node, arrived bool) {
	t := o.history.templates[n.Group.ID]
	if t == nil {
		t = &observedTemplate{source: n.Instance.ID}
		o.history.templates[n.Group.ID] = t
	}
	if arrived {
		*t = observedTemplate{source: n.Instance.ID, arrivedAt: o.Now, missingLabels: n.missingLabels(), extraTaints: o.extraTaints(n), mismatch: t.mismatch}
		if len(t.missingLabels)+len(t.extraTaints) > 0 {
			t.mismatch = t.mismatch.Extended(o.Now, FirstMismatch, LongestMismatch, "")
		}
	}
	if t.source != n.Instance.ID {
		return
	}
	t.seenAt, t.allocatable = o.Now, n.Object.Status.Allocatable
	maps.DeleteFunc(t.missingLabels, func(key, value string) bool { return n.Object.Labels[key] == value })
	t.extraTaints = slices.DeleteFunc(t.extraTaints, func(taint corev1.Taint) bool { return !marks.HasTaint(n.Object, taint.Key) })
}

func (o *observer) correctTemplates() {
	passes := func(taint corev1.Taint) bool { return o.isStartupTaint(taint) || o.isStatusTaint(taint) }
	for _, g := range o.Groups {
		if slices.ContainsFunc(g.Template.Taints, passes) {
			g.Template.Taints = slices.DeleteFunc(slices.Clone(g.Template.Taints), passes)
		}
		t := o.history.templates[g.ID]
		if t == nil {
			continue
		}
		if n := o.byInstance[t.source]; n != nil && n.State == Usable && o.Now.Sub(t.arrivedAt) < probation {
			if t.extraDaemons = o.extraDaemons(n); t.extraDaemons != (fit.Resources{}) {
				t.mismatch = t.mismatch.Extended(o.Now, FirstMismatch, LongestMismatch, "")
			}
		}
		g.Template = t.correct(g.Template, o.Now)
	}
}

// extraDaemons is what a node's daemons request beyond those of its template: static
// pods, and DaemonSets that select a label which only real nodes have.
func (o *observer) extraDaemons(n *Node) fit.Resources {
	expected := fit.NewSnapshot(o.Scheduling).AddTemplate(n.Name, n.Group.Template).Requested()
	var actual fit.Resources
	for _, cohort := range n.Cohorts {
		if class := cohort.Class; class.Daemon && !class.Leaving {
			actual = actual.Plus(class.Shape.Requests(), len(cohort.Pods))
		}
	}
	return fit.Resources{MilliCPU: max(actual.MilliCPU-expected.MilliCPU, 0), Memory: max(actual.Memory-expected.Memory, 0)}
}

// DiffersFromTemplate reports whether a registered node lacks a label of its group's template, or has a further taint.
func (v *View) DiffersFromTemplate(n *Node) bool {
	return len(n.missingLabels())+len(v.extraTaints(n)) > 0
}

func (n *Node) missingLabels() map[string]string {
	missing := map[string]string{}
	for key, value := range n.Group.Template.Labels {
		if got, ok := n.Object.Labels[key]; !ok || got != value {
			missing[key] = value
		}
	}
	return missing
}

// extraTaints leaves out status taints, and those that Kubernetes puts on single nodes.
func (v *View) extraTaints(n *Node) (extra []corev1.Taint) {
	for _, taint := range n.Object.Spec.Taints {
		if n.isExtra(taint) && !v.isStatusTaint(taint) && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			extra = append(extra, taint)
		}
	}
	return extra
}

func (t *observedTemplate) correct(template nodegroup.Template, now time.Time) nodegroup.Template {
	template.Allocatable = t.sizes(template.Allocatable)
	if !t.mismatch.Active(now) {
		return template
	}
	if t.extraDaemons != (fit.Resources{}) {
		less := corev1.ResourceList{}
		maps.Copy(less, template.Allocatable)
		less[corev1.ResourceCPU] = *resource.NewMilliQuantity(less.Cpu().MilliValue()-t.extraDaemons.MilliCPU, resource.DecimalSI)
		less[corev1.ResourceMemory] = *resource.NewQuantity(less.Memory().Value()-t.extraDaemons.Memory, resource.BinarySI)
		template.Allocatable = less
	}
	if len(t.missingLabels) > 0 {
		template.Labels = maps.Clone(template.Labels)
		maps.DeleteFunc(template.Labels, func(key, value string) bool {
			missing, ok := t.missingLabels[key]
			return ok && missing == value
		})
	}
	template.Taints = append(slices.Clip(template.Taints), t.extraTaints...)
	return template
}

// sizes is what the real node offers, with the template's amount of any resource that the node does not list.
func (t *observedTemplate) sizes(expected corev1.ResourceList) corev1.ResourceList {
	var merged corev1.ResourceList
	for name, quantity := range expected {
		if offered := t.allocatable[name]; offered.IsZero() && !quantity.IsZero() {
			if merged == nil {
				merged = corev1.ResourceList{}
				maps.Copy(merged, t.allocatable)
			}
			merged[name] = quantity
		}
	}
	if merged == nil {
		return t.allocatable
	}
	return merged
}
