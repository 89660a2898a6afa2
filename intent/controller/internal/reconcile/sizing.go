package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/decisions"
	"github.com/trimtab-go/trimtab/intent/controller/internal/events"
	"github.com/trimtab-go/trimtab/intent/controller/internal/rightsizing"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
	"github.com/trimtab-go/trimtab/internal/rightsize/history"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

var errNoHistorian = errors.New("the KPI source keeps none")

// sized is what is remembered of a workload's sizing between passes.
type sized struct {
	rightsizing.Sizer
	history history.Reader
	// acting and mayCut are as the last pass found them.
	acting, mayCut bool
	// proposal is the last change that was reported and not made.
	proposal string
}

// trackSizes brings status.sizing in line with the spec and the template.
func (t *tracked) trackSizes(w workload.Workload, now time.Time) {
	stored := &t.status.Current
	if !t.spec.Sizing.Enabled() {
		stored.Sizing, t.target.sized = nil, nil
		return
	}
	if t.target.sized == nil {
		t.target.sized = &sized{}
	}
	stored.Sizing = t.target.sized.Track(stored.Sizing, t.spec.Sizing, w, t.parts.Caches.LimitRanges(w.Namespace), now)
}

func (t *tracked) containerSizes() []v1alpha1.ContainerSizing {
	if stored := t.status.Current.Sizing; stored != nil {
		return stored.Containers
	}
	return nil
}

// sizesCPU is true if the planned container's CPU is recorded in status.sizing, and not in status.cpu.
func (t *tracked) sizesCPU() bool { return t.spec.Sizing.CPU && t.status.Current.Sizing != nil }

// sizedCPU returns the planned container's request under sizing. It takes over one that a plan chose before.
func (p *pass) sizedCPU() intent.MilliCPU {
	stored := &p.status.Current
	if earlier := stored.CPU; earlier != nil && earlier.Workload == p.workload.String() && earlier.Container == p.container.Name && earlier.Request.Sign() > 0 {
		if taken, err := p.target.sized.SetPlanned(stored.Sizing, earlier.Container, intent.MilliCPU(earlier.Request.MilliValue())); err == nil {
			stored.Sizing = taken
		}
	}
	stored.CPU = nil
	return intent.MilliCPU(rightsizing.Current(podsize.Find(stored.Sizing.Containers, p.container.Name), corev1.ResourceCPU).Request)
}

// handBackCPU follows the end of sizing.cpu. The planner would take the sized pods for impaired ones, so they go back to their original request.
func (p *pass) handBackCPU(earlier *v1alpha1.SizingStatus) {
	if p.spec.Sizing.CPU || earlier == nil || len(p.spec.Objectives) == 0 {
		return
	}
	if entry := podsize.Find(earlier.Containers, p.container.Name); entry != nil && podsize.Stored(entry.Chosen, corev1.ResourceCPU).Request > 0 {
		p.status.Current.CPU = p.container.Status(intent.MilliCPU(podsize.Stored(entry.Original, corev1.ResourceCPU).Request))
	}
}

// sizingPlan is nil for an intent that has no objectives.
func (p *pass) sizingPlan() *rightsizing.Plan {
	snapshot := &p.result.Snapshot
	if len(snapshot.Objectives) == 0 {
		return nil
	}
	plan := &rightsizing.Plan{
		Container: p.container.Name, NotResizable: p.result.NotResizable, Observation: snapshot.Observation,
		Limits: snapshot.Subject.Limits, MinReplicas: p.spec.Limits.MinReplicas,
	}
	for _, each := range snapshot.Objectives {
		plan.Missed = plan.Missed || each.Value.Missed()
		if value, known := each.Value.Value.Get(); known && each.Value.Minimize && !each.Value.Placeholder() {
			plan.Ratio = max(plan.Ratio, value/each.Value.Bound())
		}
	}
	return plan
}

// planAndSize runs the planner, if there are objectives, and then sizing, if it is on.
func (p *pass) planAndSize(ctx context.Context) {
	sizing, subject := p.target.sized, &p.result.Snapshot.Subject
	if p.status.Current.Sizing == nil {
		p.planAndAct(ctx)
		p.readHistory(ctx)
		return
	}
	plan := p.sizingPlan()
	sizing.acting = p.result.Mode.Acting()
	// A rollout does not keep a pod from a size that is already chosen. Under a quota, it may be waiting for that room.
	sizing.mayCut = plan == nil || !plan.Missed && plan.Observation.MayShrink
	switch {
	case plan == nil:
		if p.planned() != nil {
			// The objectives have just been removed, so what was reserved for them is no longer needed.
			p.release(ctx)
			p.forgetLearning(ctx)
		}
		p.status.Current.CPU = nil
		p.planAndAct(ctx)
	case p.sizesCPU():
		subject.Limits, subject.UnsizedCPU = sizing.PlanLimits(p.status.Current.Sizing, plan), sizing.UnsizedCPU(p.status.Current.Sizing, plan.Container)
		p.planAndAct(ctx)
		// The status speaks of the limits that were asked for.
		subject.Limits = plan.Limits
	default:
		p.planAndAct(ctx)
	}
	p.readHistory(ctx)
	p.choose(ctx, plan)
	p.maintainSizes(ctx, p.workload.Pods, p.result.Time)
}

// whyNoCuts says why no smaller size may be chosen in this pass, or returns "".
func (p *pass) whyNoCuts(plan *rightsizing.Plan) string {
	switch {
	case p.pods.RollingOut:
		return "a rollout is under way"
	case plan == nil:
		return ""
	case plan.Missed:
		return "an objective is missed"
	case !plan.Observation.MayShrink:
		return "an objective is unknown, or just was"
	case !plan.Observation.Settled || p.result.Settings != plan.Observation.Settings:
		return "the last change has yet to show in the objectives"
	}
	return ""
}

// choose stores new sizes before any pod gets them, or only reports them if the intent is not acting.
func (p *pass) choose(ctx context.Context, plan *rightsizing.Plan) {
	sizing, stored, now := p.target.sized, &p.status.Current, p.result.Time
	latest, exists := p.parts.Caches.Intent(p.name)
	facts := rightsizing.Facts{
		Now: now, Limits: p.spec.Limits, Use: sizing.history.Use, HistoryErr: sizing.history.Err(now), Kills: workload.Kills(p.workload.Pods),
		Acting: sizing.acting && p.mayChange(ctx) && exists && spec.Same(latest, p.object), NoCuts: p.whyNoCuts(plan), Plan: plan,
	}
	if p.parts.Historian == nil {
		facts.HistoryErr = errNoHistorian
	}
	next, changes := sizing.Choose(stored.Sizing, &facts)
	text := describe(changes)
	switch {
	case len(changes) == 0:
		stored.Sizing = next
	case !facts.Acting:
		if stored.Sizing = next; text != sizing.proposal && p.events.Allow(events.Recommended, now) {
			sizing.proposal = text
			p.parts.Events.Send(ctx, p.object, events.Event{Type: corev1.EventTypeNormal, Reason: events.Recommended, Message: "not performed: " + text})
		}
	default:
		err := p.recordSizes(ctx, next)
		if p.record(ctx, decisions.OfSizing(steps(changes), next, facts.Use, &p.result, err)); err != nil {
			p.warn(ctx, events.UpkeepFailed, err.Error())
			return
		}
		p.parts.Events.Send(ctx, p.object, events.Event{Type: corev1.EventTypeNormal, Reason: events.Resized, Message: text})
	}
}

func describe(changes []rightsizing.Change) string {
	return status.Clip(strings.Join(steps(changes), "; "))
}

func steps(changes []rightsizing.Change) []string {
	texts := make([]string, len(changes))
	for i, change := range changes {
		texts[i] = status.Clip(change.String())
	}
	return texts
}

// recordSizes writes the status with other sizes, and keeps the earlier ones if that fails.
func (p *pass) recordSizes(ctx context.Context, next *v1alpha1.SizingStatus) error {
	earlier := p.status.Current.Sizing
	p.status.Current.Sizing = next
	if err := p.parts.Statuses.Write(ctx, p.object, &p.status, p.result.Time); err != nil {
		p.status.Current.Sizing = earlier
		return fmt.Errorf("cannot record the size: %w", err)
	}
	return nil
}

// resizePlanned performs a plan's change of CPU under sizing, whose rules for limits the CPU actuator does not know.
func (p *pass) resizePlanned(ctx context.Context, from, to intent.MilliCPU) error {
	sizing := p.target.sized
	next, err := sizing.SetPlanned(p.status.Current.Sizing, p.container.Name, to)
	if err != nil {
		return err
	}
	if to > from {
		sizing.Enlarged(next, p.container.Name, from, p.result.Time)
	}
	if err := p.recordSizes(ctx, next); err != nil {
		return err
	}
	return p.resizePods(ctx, p.workload.Pods, p.result.Time)
}

// maintainSizes brings the pods to the chosen sizes, and reports what keeps them from those.
func (t *tracked) maintainSizes(ctx context.Context, pods []*corev1.Pod, now time.Time) {
	sizing, stored := t.target.sized, &t.status.Current
	if stored.Sizing == nil || !sizing.acting || !t.mayChange(ctx) {
		return
	}
	if err := t.resizePods(ctx, pods, now); err != nil && ctx.Err() == nil {
		t.warn(ctx, events.UpkeepFailed, "sizing: "+err.Error())
	}
	if lagging := sizing.Lagging(stored.Sizing, pods, now); lagging != "" && stored.Sizing.Message == "" {
		stored.Sizing = stored.Sizing.DeepCopy()
		stored.Sizing.Message = status.Clip(lagging)
	}
}

// resizePods carries on past a pod that fails, and then takes back a size that too many were refused.
func (t *tracked) resizePods(ctx context.Context, pods []*corev1.Pod, now time.Time) (failure error) {
	sizing, stored := t.target.sized, &t.status.Current
	for _, patch := range sizing.Patches(stored.Sizing, pods, sizing.mayCut, now) {
		data, err := patch.Data()
		if err = cmp.Or(err, fence.Check(ctx), ctx.Err()); err != nil {
			return err
		}
		pod, err := t.parts.Pods.Pods(patch.Pod.Namespace).Patch(ctx, patch.Pod.Name, types.StrategicMergePatchType, data,
			metav1.PatchOptions{FieldManager: t.parts.Statuses.FieldManager}, "resize")
		if err == nil {
			klog.FromContext(ctx).Info("Resized a pod", "pod", klog.KObj(patch.Pod), "resource", patch.Resource)
		}
		failure = cmp.Or(failure, sizing.Answered(stored.Sizing, &patch, pod, err, now))
	}
	if next, undone := sizing.GiveUp(stored.Sizing, pods, now); len(undone) > 0 {
		// New pods are given what is stored, so this cannot wait. A failed write is made good by the next report.
		stored.Sizing = next
		_ = t.parts.Statuses.Write(ctx, t.object, &t.status, now)
		t.record(ctx, decisions.New(now, decisions.Undo, steps(undone), "", nil))
		t.parts.Events.Send(ctx, t.object, events.Warning(events.ResizeUndone, describe(undone)))
	}
	return failure
}
