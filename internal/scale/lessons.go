package scale

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
)

// flawMemory is how long after a node differed from its template the next is expected to.
const flawMemory = 12 * time.Hour

// lesson is how a group's real nodes differ from its template. Without it, a
// purchase that turned out to be useless would be made again and again.
type lesson struct {
	teacher     nodegroup.InstanceID
	taughtAt    time.Time
	allocatable corev1.ResourceList
	// missing and extra are what the latest arrival lacked of the template's labels, and had besides its taints.
	missing map[string]string
	extra   []corev1.Taint
}

// learn takes sizes from the group's first known node or latest arrival. Labels and taints it
// takes only from an arrival, since those of an older node may have been changed by hand.
func (m *Memory) learn(now time.Time, n *node, arrived bool) {
	l, template := m.lessons[n.group.ID], &n.group.Template
	if l == nil || arrived {
		l = &lesson{teacher: n.instance.ID, taughtAt: now}
		if arrived {
			l.missing, l.extra = missingLabels(template, n.object), extraTaints(template, n.object)
		}
		m.lessons[n.group.ID] = l
	}
	if l.teacher != n.instance.ID {
		return
	}
	l.allocatable = n.object.Status.Allocatable
	maps.DeleteFunc(l.missing, func(key, value string) bool { return n.object.Labels[key] == value })
	l.extra = slices.DeleteFunc(l.extra, func(t corev1.Taint) bool { return !HasTaint(n.object, t.Key) })
}

func missingLabels(template *nodegroup.Template, object *corev1.Node) (missing map[string]string) {
	for key, value := range template.Labels {
		if got, ok := object.Labels[key]; !ok || got != value {
			put(&missing, key, value)
		}
	}
	return missing
}

// extraTaints leaves out those that Kubernetes and the autoscaler put on single nodes.
func extraTaints(template *nodegroup.Template, object *corev1.Node) (extra []corev1.Taint) {
	for _, taint := range object.Spec.Taints {
		passing := taint.Effect == corev1.TaintEffectPreferNoSchedule || taint.Key == DrainTaint || strings.HasPrefix(taint.Key, "node.kubernetes.io/")
		if !passing && !slices.ContainsFunc(template.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			extra = append(extra, taint)
		}
	}
	return extra
}

// applied corrects a template. A nil lesson teaches nothing.
func (l *lesson) applied(template nodegroup.Template, now time.Time) nodegroup.Template {
	if l == nil {
		return template
	}
	template.Allocatable = l.sizes(template.Allocatable)
	if now.Sub(l.taughtAt) > flawMemory {
		return template
	}
	if len(l.missing) > 0 {
		template.Labels = maps.Clone(template.Labels)
		maps.DeleteFunc(template.Labels, func(key, value string) bool {
			missed, ok := l.missing[key]
			return ok && missed == value
		})
	}
	template.Taints = append(slices.Clip(template.Taints), l.extra...)
	return template
}

// sizes prefers what a real node offers, and copies nothing if that covers the template's resources.
func (l *lesson) sizes(expected corev1.ResourceList) corev1.ResourceList {
	var merged corev1.ResourceList
	for name, quantity := range expected {
		if offered := l.allocatable[name]; offered.IsZero() && !quantity.IsZero() {
			if merged == nil {
				merged = corev1.ResourceList{}
				maps.Copy(merged, l.allocatable)
			}
			merged[name] = quantity
		}
	}
	if merged == nil {
		return l.allocatable
	}
	return merged
}
