package scale

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/internal/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	// probation is how long after its arrival a node is compared with what was expected of it.
	probation = 10 * time.Minute
	// A flaw is expected of the next node for firstFlaw, and for twice as long each time that it recurs.
	firstFlaw = 2 * time.Hour
	lastFlaw  = 24 * time.Hour
)

// lesson is how a group's real nodes differ from its template. Without it, a
// purchase that turned out to be useless would be made again and again.
type lesson struct {
	teacher     nodegroup.InstanceID
	seenAt      time.Time
	allocatable corev1.ResourceList

	// The rest is the flaws of the latest arrival: the template's labels that it lacked,
	// the taints that it had besides, and what unforeseen daemons took of it.
	arrivedAt time.Time
	missing   map[string]string
	extra     []corev1.Taint
	overhead  fit.Resources
	flaw      Backoff
}

// learn takes sizes from the group's first known node or latest arrival. Labels and taints it
// takes only from an arrival, since those of an older node may have been changed by hand.
func (m *Memory) learn(now time.Time, n *node, arrived bool) {
	l, template := m.lessons[n.group.ID], &n.group.Template
	if l == nil {
		l = &lesson{teacher: n.instance.ID}
		m.lessons[n.group.ID] = l
	}
	if arrived {
		*l = lesson{teacher: n.instance.ID, arrivedAt: now, missing: missingLabels(template, n.object), extra: extraTaints(template, n.object), flaw: l.flaw}
		if len(l.missing)+len(l.extra) > 0 {
			l.flaw = l.flaw.extended(now, firstFlaw, lastFlaw, "")
		}
	}
	if l.teacher != n.instance.ID {
		return
	}
	l.seenAt, l.allocatable = now, n.object.Status.Allocatable
	maps.DeleteFunc(l.missing, func(key, value string) bool { return n.object.Labels[key] == value })
	l.extra = slices.DeleteFunc(l.extra, func(t corev1.Taint) bool { return !HasTaint(n.object, t.Key) })
}

func (s *scan) correctTemplates() {
	for _, g := range s.groups {
		l := s.memory.lessons[g.ID]
		if l == nil {
			continue
		}
		if n := s.byInstance[l.teacher]; n != nil && n.state == usable && s.Now.Sub(l.arrivedAt) < probation {
			if l.overhead = s.unforeseen(n); l.overhead != (fit.Resources{}) {
				l.flaw = l.flaw.extended(s.Now, firstFlaw, lastFlaw, "")
			}
		}
		g.Template = l.applied(g.Template, s.Now)
	}
}

// unforeseen is what a node's daemons take beyond those of its template: static
// pods, and DaemonSets that select a label which only real nodes have.
func (s *scan) unforeseen(n *node) fit.Resources {
	foreseen := fit.NewSnapshot(s.Cluster).AddTemplate(n.name, n.group.Template).Requested()
	var cpu, memory int64
	for _, cohort := range s.Pods.On(n.name) {
		if requests := cohort.Class.Shape.Requests(); cohort.Class.Daemon && !cohort.Class.Leaving {
			cpu += int64(len(cohort.Pods)) * requests.MilliCPU
			memory += int64(len(cohort.Pods)) * requests.Memory
		}
	}
	return fit.Resources{MilliCPU: max(cpu-foreseen.MilliCPU, 0), Memory: max(memory-foreseen.Memory, 0)}
}

// holdFutile withdraws the demands that a new, empty node could not host although its
// template could, for a reason that no lesson covers. The next node would be no better.
func (s *scan) holdFutile(demands []*demand) []*demand {
	index := byShape(demands)
	for _, n := range s.nodes {
		if n.state != usable || n.record == nil || !n.open() || n.reserved() || !n.bare() {
			continue
		}
		for _, batch := range n.record.boughtFor {
			if len(index[batch.Shape]) == 0 || differs(&n.group.Template, n.object) || !s.templateFits(n.group, batch.Shape) {
				continue
			}
			if why := s.snapshot.Why(n.room, batch.Shape); why != "" {
				put(&s.memory.futile, batch.Shape, s.memory.futile[batch.Shape].extended(s.Now, firstFlaw, lastFlaw,
					"node "+n.name+" was bought for it and cannot host it ("+string(why)+")"))
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(demands), func(d *demand) bool {
		b := s.memory.futile[d.shape]
		if b.active(s.Now) {
			d.why = b.Reason + ", so no other is bought before " + b.Until.Format(time.RFC3339)
		}
		return b.active(s.Now)
	})
}

// bare reports whether a node has nothing but daemons, in fact and in the picture.
func (n *node) bare() bool {
	return len(n.tenants) == 0 && !slices.ContainsFunc(n.cohorts, func(c *census.Cohort) bool { return !c.Class.Daemon })
}

func (s *scan) templateFits(g *group, shape *fit.Shape) bool {
	defer s.snapshot.Undo(s.snapshot.Mark())
	return s.snapshot.Fits(s.snapshot.AddTemplate("empty-node", g.Template), shape)
}

func differs(template *nodegroup.Template, object *corev1.Node) bool {
	return len(missingLabels(template, object))+len(extraTaints(template, object)) > 0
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

// applied corrects a template.
func (l *lesson) applied(template nodegroup.Template, now time.Time) nodegroup.Template {
	template.Allocatable = l.sizes(template.Allocatable)
	if !l.flaw.active(now) {
		return template
	}
	if l.overhead != (fit.Resources{}) {
		less := corev1.ResourceList{}
		maps.Copy(less, template.Allocatable)
		less[corev1.ResourceCPU] = *resource.NewMilliQuantity(less.Cpu().MilliValue()-l.overhead.MilliCPU, resource.DecimalSI)
		less[corev1.ResourceMemory] = *resource.NewQuantity(less.Memory().Value()-l.overhead.Memory, resource.BinarySI)
		template.Allocatable = less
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
