package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/diagnose"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/availability"
	"github.com/trimtab-go/trimtab/kpi"
)

// reading is how to take an objective's value, beyond what planners are told.
type reading struct {
	metric kpi.Metric
	query  *resolution
	// idle is true for a latency that is missing only because there are no requests.
	idle bool
	// unknown is true for any other missing value.
	unknown bool
	// problem is why the value is unknown, with what is known of its query.
	problem string
	finding diagnose.Finding
}

// observe fills in the snapshot, or else the mode with the reason why it cannot.
func (c *Controller) observe(ctx context.Context, t *tracked, e *evaluation) {
	if t.invalid != nil {
		e.mode = mode{v1alpha1.ReasonInvalid, t.invalid.Error()}
		return
	}
	var found bool
	if e.workload, found = c.caches.workload(t.spec.workload); !found {
		e.mode = mode{v1alpha1.ReasonTargetNotFound, t.spec.workload.String() + " does not exist"}
		t.target.lastUnknown = e.now
		return
	}
	container, err := plannedContainer(e.workload.template, t.spec.container)
	if err != nil {
		e.mode = mode{v1alpha1.ReasonInvalid, err.Error()}
		return
	}
	e.measured = true
	pods, terminating := c.caches.podsOf(e.workload)
	seen := takeCensus(pods, container.Name)
	e.verticalPod, e.unschedulable = seen.verticalPod, seen.unschedulable
	c.followAdmission(t, e.workload, container.Name, pods, e.now)
	e.fixedSize = cmp.Or(actuator.Resizable(t.target.admitted.Pod(), container.Name), seen.fixedSize)
	if e.fixedSize == nil && seen.unsizedPod != "" && !seen.rollingOut {
		e.fixedSize = fmt.Errorf("container %q has no CPU request in pods that are older than its default", container.Name)
	}
	if t.status.current.Version == 0 && e.fixedSize == nil {
		if size := inheritedSize(pods, container.Name); size != 0 && size != admission.Request(container) {
			t.status.current.CPU = cpuStatus(e.workload, container.Name, size)
		}
	}
	e.specReplicas = t.target.replicas.read(e.workload, e.now)
	e.bounds = admission.Narrow(admission.Workload{
		Limits: t.spec.limits, Settings: intent.Settings{Replicas: e.specReplicas, CPU: c.presentSize(t, e.workload, container)},
		Resizable: e.fixedSize == nil, Pods: pods, Terminating: terminating,
		Quotas:        inNamespace[*corev1.ResourceQuota](&c.caches.quotas, e.workload.Namespace),
		CreateFailure: c.createFailure(ctx, t, e, int32(len(pods)), seen.ready, terminating),
	}, &t.target.admitted, t.target.resizes, e.now)
	e.snapshot = c.describeWorkload(t, e, container, seen)
	e.snapshot.Pods = c.podStates(pods, e.now)

	c.measureObjectives(ctx, t.spec, e)
	c.measureTelemetry(ctx, e)
	observation := &e.snapshot.Observation
	if judgeReadings(e) {
		t.target.lastUnknown = e.now
	}
	observation.MayShrink = t.target.lastUnknown.IsZero() || e.now.Sub(t.target.lastUnknown) >= c.options.Settle

	t.target.unobserved, e.planErr = c.observeSettings(ctx, &e.snapshot)
	if e.planErr == nil {
		since := t.target.settling.since(*observation, seen, t.status.lastActed())
		observation.Settled = !observation.RollingOut && e.now.Sub(since) >= c.options.Settle
	}
	c.checkMeasurements(ctx, t, e, seen)
}

// presentSize returns the size that a plan chose, or else the one with which pods are admitted.
func (c *Controller) presentSize(t *tracked, w workload, container *corev1.Container) intent.MilliCPU {
	admitted, chosen := t.target.admitted.Request(), t.status.current.CPU
	switch {
	case chosen == nil:
		return admitted
	case chosen.Workload != w.String() || chosen.Container != container.Name || chosen.Request.Sign() <= 0,
		admitted == 0 && t.target.admitted.Observed():
		t.status.current.CPU = nil
		return admitted
	case admitted == 0:
		// Admission may yet give the first pod a request.
		return 0
	}
	noted := admitted
	if admitted == admission.Request(container) {
		noted = 0
	}
	if noted != milliCPU(chosen.Admitted, 0) {
		t.status.current.CPU = withAdmitted(*chosen, noted)
	}
	// The bounds may have changed since, and a stored size may have been edited or copied.
	bounds := c.options.Limits
	return min(max(milliCPU(&chosen.Request, 0), min(bounds.MinCPU, admitted)), max(bounds.MaxCPU, admitted))
}

// describeWorkload returns the part of a snapshot that comes from Kubernetes objects alone, but for the pods.
func (c *Controller) describeWorkload(t *tracked, e *evaluation, container *corev1.Container, seen census) intent.Snapshot {
	w := e.workload
	settings := e.bounds.Settings
	t.target.podStart = cmp.Or(seen.podStart, t.target.podStart)
	return intent.Snapshot{
		Subject: intent.Subject{
			Intent: t.name, Workload: w.Workload, Priority: t.spec.priority,
			Limits:    withFloor(e.bounds.Limits, c.caches.budgetFloor(w), settings.Replicas),
			Container: container.Name, Selector: w.selector, Template: t.target.admitted.Pod(),
		},
		Observation: intent.Observation{
			Time: e.now, Settings: settings, Ready: seen.ready,
			Revision: t.target.revision.of(w), RollingOut: seen.rollingOut,
			SettleTime: c.options.Settle, PodStart: t.target.podStart, Resizable: e.fixedSize == nil,
		},
	}
}

func (c *Controller) podStates(pods []*corev1.Pod, now time.Time) []intent.Named[intent.PodState] {
	states := make([]intent.Named[intent.PodState], len(pods))
	for i, pod := range pods {
		states[i] = intent.Named[intent.PodState]{Name: pod.Name, Value: intent.PodState{
			Phase: pod.Status.Phase, Node: pod.Spec.NodeName, QoSClass: pod.Status.QOSClass,
			Ready: trueCondition(pod, corev1.PodReady) != nil, Availability: c.health.Pod(pod, now), Pod: pod,
		}}
	}
	return states
}

func (c *Controller) measureObjectives(ctx context.Context, wanted spec, e *evaluation) {
	snapshot := &e.snapshot
	snapshot.Objectives = make([]intent.Named[intent.Objective], len(wanted.objectives))
	e.readings = make([]reading, len(wanted.objectives))
	hasLoad := false
	for i, each := range wanted.objectives {
		metric, query, err := c.metricFor(each.profile)
		measured := intent.Objective{Type: metric.Type, Minimize: metric.Minimize, Target: each.Value, Tolerance: each.Tolerance}
		switch {
		case err != nil:
			measured.Value = kpi.Unknown(err)
		case metric.FromPods:
			measured.Value = workloadAvailability(snapshot.Pods)
		default:
			measured.Value = c.query(ctx, func() kpi.Value { return c.meter.Measure(ctx, metric, measuredWorkload(wanted.workload)) })
		}
		if metric.Type == kpi.Throughput && !hasLoad {
			snapshot.Load, hasLoad = measured.Value, true
		}
		e.readings[i].metric, e.readings[i].query = metric, query
		snapshot.Objectives[i] = intent.Named[intent.Objective]{Name: each.Name, Value: measured}
	}
}

// query guards a call to the KPI source. No KPI is negative, and one that seems
// to be would pass for an excellent latency.
func (c *Controller) query(ctx context.Context, measure func() kpi.Value) (value kpi.Value) {
	if err := c.guard(ctx, "the KPI source", func() error { value = measure(); return nil }); err != nil {
		return kpi.Unknown(err)
	}
	if number, known := value.Get(); known && number < 0 {
		return kpi.Unknown(fmt.Errorf("%w: the value %v is negative", kpi.ErrInvalidQuery, value))
	}
	return value
}

func workloadAvailability(pods []intent.Named[intent.PodState]) kpi.Value {
	each := make([]float64, len(pods))
	for i := range pods {
		each[i] = pods[i].Value.Availability
	}
	return kpi.Known(availability.Workload(each))
}

func (c *Controller) measureTelemetry(ctx context.Context, e *evaluation) {
	snapshot := &e.snapshot
	target := measuredWorkload(snapshot.Subject.Workload)
	ready := make([]string, 0, snapshot.Observation.Ready)
	var nodes []string
	for i := range snapshot.Pods {
		pod := &snapshot.Pods[i]
		if pod.Value.Ready {
			ready = append(ready, pod.Name)
		}
		if len(c.options.KPI.Telemetry.Queries) > 0 {
			nodes = append(nodes, pod.Value.Node)
		}
	}
	snapshot.Observation.CPUUse = c.query(ctx, func() kpi.Value { return c.meter.CPUUse(ctx, target, snapshot.Subject.Container, ready) })
	c.notify(ctx, "the KPI source", func() {
		for name, byHost := range c.meter.Telemetry(ctx, target, nodes) {
			if snapshot.Data == nil {
				snapshot.Data = map[string]intent.Telemetry{}
			}
			snapshot.Data[name] = byHost
		}
	})
}

func measuredWorkload(w intent.Workload) kpi.Workload {
	return kpi.Workload{Kind: string(w.Kind), Namespace: w.Namespace, Name: w.Name}
}

// judgeReadings tells idle from unknown, and reports whether any objective is unknown.
func judgeReadings(e *evaluation) (anyUnknown bool) {
	observation := &e.snapshot.Observation
	load, known := e.snapshot.Load.Get()
	observation.Idle = known && load == 0
	for i, each := range e.snapshot.Objectives {
		err := each.Value.Value.Err()
		// With no pod ready, the lack of requests is an outage and not a lull.
		idle := observation.Idle && observation.Ready > 0 && each.Value.Type == kpi.Latency &&
			(errors.Is(err, kpi.ErrNaN) || errors.Is(err, kpi.ErrNoSeries))
		e.readings[i].idle, e.readings[i].unknown = idle, err != nil && !idle
		anyUnknown = anyUnknown || e.readings[i].unknown
	}
	return anyUnknown
}

// observeSettings has each Observer fill in its own setting, and names those that failed.
func (c *Controller) observeSettings(ctx context.Context, snapshot *intent.Snapshot) (failed []string, err error) {
	for _, each := range c.actuators {
		observer, ok := each.Actuator.(actuator.Observer)
		if !ok {
			continue
		}
		cause := c.guard(ctx, each.Name(), func() error {
			settings, err := observer.Observe(ctx, snapshot.State())
			if err == nil {
				known := &snapshot.Observation.Settings
				settings.Replicas, settings.CPU = known.Replicas, known.CPU
				*known = settings
			}
			return err
		})
		if cause != nil {
			failed = append(failed, each.Name())
			err = cmp.Or(err, fmt.Errorf("actuator %s cannot observe its setting: %w", each.Name(), cause))
		}
	}
	return failed, err
}
