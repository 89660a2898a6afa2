package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/measure"
	"github.com/trimtab-go/trimtab/intent/controller/internal/mode"
	"github.com/trimtab-go/trimtab/intent/controller/internal/sizing"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// observe fills in the part of the snapshot that comes from Kubernetes objects.
// If it cannot, it sets the mode to the reason and returns false.
func (p *pass) observe(ctx context.Context) bool {
	result, now := &p.result, p.result.Time
	if p.invalid != nil {
		result.Mode = mode.Mode{Reason: v1alpha1.ReasonInvalid, Message: p.invalid.Error()}
		return false
	}
	w, problem := p.parts.Caches.Read(ctx, p.spec.Workload, now)
	if problem != nil {
		result.Mode = *problem
		p.target.lastUnknown = now
		return false
	}
	container, err := w.ChooseContainer(p.spec.Container, p.status.Current.CPU)
	if err != nil {
		result.Mode = mode.Mode{Reason: v1alpha1.ReasonInvalid, Message: err.Error()}
		return false
	}
	earlierSizes := p.status.Current.Sizing
	p.trackSizes(w, now)
	p.updateTemplate(w, container.Name, now)
	admitted := &p.target.admitted
	p.workload, p.pods, p.specReplicas = w, workload.Summarize(w.Pods, container.Name), p.target.writes.Replicas(w, now)
	p.container = sizing.Container{
		Workload: w.Workload, Name: container.Name,
		InTemplate: w.StatedRequest(container), Admitted: admitted.Request(), Observed: admitted.Observed(),
	}
	p.target.podStart = cmp.Or(p.pods.PodStart, p.target.podStart)

	p.handBackCPU(earlierSizes)
	p.observeNewPods()

	result.Spec, result.Unschedulable, result.Kills = &p.spec, p.pods.Unschedulable, w.AllKills()
	result.NotResizable = p.pods.Resizable(admitted.Pod(), container.Name)
	size := p.sizeInForce()
	p.admission = admission.Workload{
		Settings: intent.Settings{Replicas: p.specReplicas, CPU: size}, Resizable: result.NotResizable == nil,
		Pods: w.Pods, Terminating: w.Terminating, Quotas: p.parts.Caches.Quotas(w.Namespace), CreateFailure: p.createFailure(ctx),
	}
	limits := p.narrow(p.spec.LimitsAt(size))
	result.Snapshot = intent.Snapshot{
		Subject: intent.Subject{
			Intent: p.name, Workload: w.Workload, Priority: p.spec.Priority, Limits: limits,
			Container: container.Name, Selector: w.Selector, Template: admitted.Start(), Sized: admitted.Sized(), Ownership: w.Ownership,
		},
		Pods: p.podStates(w.Pods, now),
		Observation: intent.Observation{
			Time: now, Settings: result.Bounds.Settings, Ready: p.pods.Ready,
			Revision: p.target.revision.Name, RollingOut: p.pods.RollingOut,
			SettleTime: p.parts.Settle, PodStart: p.target.podStart, Resizable: result.NotResizable == nil,
		},
	}
	return true
}

// narrow sets the result's bounds, and returns what admission and the disruption budgets leave of the limits.
func (p *pass) narrow(limits intent.Limits) intent.Limits {
	p.admission.Limits = limits
	p.result.Bounds = admission.Narrow(p.admission, &p.target.admitted, p.target.resizes, p.result.Time)
	return p.withBudgets(p.result.Bounds.Limits)
}

func (p *pass) withBudgets(limits intent.Limits) intent.Limits {
	return workload.WithBudgets(limits, p.parts.Caches.Budgets(p.workload), p.workload.Template.Labels, p.result.Bounds.Settings.Replicas)
}

// updateTemplate follows the workload's revision and what admission makes of it, and reports whether the latter has changed.
func (t *tracked) updateTemplate(w workload.Workload, container string, now time.Time) (changed bool) {
	revision := &t.target.revision
	if revision.Update(w, now) {
		t.target.resizes = admission.Resizes{}
	}
	return t.target.admitted.Update(admission.Evidence{
		Template: w.Template, Revision: revision.Name, Container: container,
		Pod:           admission.Example(w.Pods, func(pod *corev1.Pod) bool { return revision.Made(w, pod) }),
		LimitRanges:   t.parts.Caches.LimitRanges(w.Namespace),
		Sizes:         t.containerSizes(),
		StoredRequest: sizing.StoredAdmitted(t.status.Current.CPU, w.Workload, container),
	})
}

func (p *pass) sizeInForce() (size intent.MilliCPU) {
	if p.sizesCPU() {
		return p.sizedCPU()
	}
	stored := &p.status.Current
	if isNew := stored.Version == 0; isNew && p.result.NotResizable == nil {
		stored.CPU = cmp.Or(sizing.Inherited(p.container, p.workload.Pods), stored.CPU)
	}
	size, stored.CPU = sizing.InForce(p.container, stored.CPU, p.parts.Policy.Limits)
	return size
}

// createFailure says why the workload's controller cannot create pods, or returns "".
func (p *pass) createFailure(ctx context.Context) string {
	if p.workload.ByReplicaSets() {
		return workload.CreateFailure(p.workload.ReplicaSets...)
	}
	stall := &p.target.stall
	if stall.Observe(p.workload, p.specReplicas, p.pods.Ready, p.result.Time, p.parts.Settle) {
		stall.Explain(p.workload, p.parts.Caches.FailedCreateEvents(ctx, p.workload.PodCreator()), p.result.Time)
	}
	return stall.Failure
}

func (t *tracked) podStates(pods []*corev1.Pod, now time.Time) []intent.Named[intent.PodState] {
	states := make([]intent.Named[intent.PodState], len(pods))
	for i, pod := range pods {
		states[i] = intent.Named[intent.PodState]{Name: pod.Name, Value: intent.PodState{
			Phase: pod.Status.Phase, Node: pod.Spec.NodeName, QoSClass: pod.Status.QOSClass,
			Ready: workload.IsReady(pod), Availability: t.parts.Health.Pod(pod, now), Pod: pod,
		}}
	}
	return states
}

// measure completes the snapshot with the KPIs, the actuators' own settings, and how far they can be trusted.
func (p *pass) measure(ctx context.Context) {
	result, target := &p.result, p.target
	if target.discovery == nil && p.spec.Metrics.Used {
		target.discovery = &measure.Discovery{}
	}
	if target.discovery != nil {
		result.Requests = p.parts.Measurer.ReadRequests(ctx, target.discovery, &result.Snapshot, p.spec.Metrics, p.status.MetricsName())
	}
	result.Snapshot, result.Readings = p.parts.Measurer.Measure(ctx, result.Snapshot, p.spec.Objectives, result.Requests)
	observation := &result.Snapshot.Observation
	if slices.ContainsFunc(result.Readings, func(each measure.Reading) bool { return each.Unknown }) {
		target.lastUnknown = result.Time
	}
	observation.MayShrink = target.lastUnknown.IsZero() || result.Time.Sub(target.lastUnknown) >= observation.SettleTime
	observation.MayShrink = observation.MayShrink && !measure.GuardMissed(&result.Snapshot)

	observation.Settings, target.unobserved, result.PlanErr = p.parts.Actuators.Observe(ctx, &result.Snapshot)
	if result.PlanErr == nil {
		observation.Settled = target.settling.Observe(*observation, p.pods, p.status.LastActed())
	}
	p.parts.Measurer.Explain(ctx, &target.checks, &result.Snapshot, p.spec.Objectives, result.Readings, p.pods.ReadyCPU)
}
