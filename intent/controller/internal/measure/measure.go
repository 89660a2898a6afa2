// Package measure asks the KPI source for an intent's objectives and telemetry, and decides
// whether a missing value means that the service is idle or that it is unknown.
package measure

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/diagnose"
	"github.com/trimtab-go/trimtab/intent/controller/internal/plugin"
	"github.com/trimtab-go/trimtab/intent/controller/internal/podmetrics"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/objective/availability"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/kpi"
)

const theSource = "the KPI source"

// Measurer queries the KPI source. It is safe for concurrent use.
type Measurer struct {
	Meter *kpi.Meter
	// Source is the meter's, which ReadRequests asks directly.
	Source   kpi.Source
	Locator  preset.Locator
	Profiles *Profiles
	// Lookup finds a KPIProfile.
	Lookup     func(types.NamespacedName) (*v1alpha1.KPIProfile, bool)
	PodMetrics *podmetrics.Lister
	// HasTelemetry is true if the operator has configured telemetry queries.
	HasTelemetry bool
	// FixedSettle is true if the operator has set the settle time, which otherwise follows each intent's range.
	FixedSettle bool
	Guard       plugin.Guard
}

// Reading holds what the status needs to know of an objective, and planners do not.
type Reading struct {
	// Idle is true for a value that is missing only because there are no requests.
	Idle bool
	// Unknown is true for any other missing value. Explain sets Problem to the reason.
	Unknown bool
	Problem string
	// Finding is set by Explain.
	Finding diagnose.Finding
	// Caveat says what it costs that a built-in latency's target is no bucket's bound.
	Caveat string
	// Unasked is true for an objective that the spec does not list. It never counts as Unknown.
	Unasked bool

	// profile is nil for a built-in KPI, or if it does not exist.
	profile *Profile
}

// Measure returns the snapshot with its objectives, load and telemetry filled in, and a Reading
// for each objective. requests is the result of ReadRequests.
func (m *Measurer) Measure(ctx context.Context, snapshot intent.Snapshot, objectives []spec.Objective, requests *Requests) (intent.Snapshot, []Reading) {
	snapshot.Objectives = make([]intent.Named[intent.Objective], len(objectives))
	readings := make([]Reading, len(objectives))
	hasLoad, hasQueue := false, false
	for i, each := range objectives {
		if object, ok := m.Lookup(each.Profile); ok {
			readings[i].profile = m.Profiles.Resolve(object)
		}
		measured := m.objective(ctx, &snapshot, each, readings[i].profile, requests)
		hasQueue = hasQueue || kpitype.Of(measured.Type).IsQueue
		if kpitype.Of(measured.Type).IsLoad && !hasLoad {
			snapshot.Load, hasLoad = measured.Value, true
		}
		snapshot.Objectives[i] = intent.Named[intent.Objective]{Name: each.Name, Value: measured}
	}
	// A queue's load is its arrivals, of which the requests to its workers say nothing.
	if requests != nil && !hasLoad && !hasQueue {
		snapshot.Load = requests.Load
	}
	if !m.FixedSettle {
		snapshot.Observation.SettleTime = settleTime(&snapshot, readings, requests)
	}
	snapshot.Observation.CPUUse, snapshot.Data = m.telemetry(ctx, &snapshot)

	load, known := snapshot.Load.Get()
	snapshot.Observation.Idle = known && load == 0
	for i, each := range snapshot.Objectives {
		reading, noRequests := &readings[i], snapshot.Observation.Idle
		if builtin := objectives[i].Builtin; builtin.FromRequests() {
			noRequests = noRequests || requests.Load == kpi.Known(0)
			reading.Caveat = requests.caveat(builtin, each.Value)
		}
		reading.Idle, reading.Unasked = noRequests && isIdle(each.Value, snapshot.Observation), objectives[i].Unasked
		reading.Unknown = each.Value.Value.Err() != nil && !reading.Idle && !reading.Unasked
	}
	return snapshot, readings
}

// GuardMissed reports whether an objective that forbids shrinking, as errors do, is beyond its bound.
func GuardMissed(snapshot *intent.Snapshot) bool {
	for _, each := range snapshot.Objectives {
		if kpitype.Of(each.Value.Type).IsGuard && each.Value.Minimize && each.Value.Missed() {
			return true
		}
	}
	return false
}

// isIdle is true if a lack of requests would explain a missing value. With no pod ready, that lack is an outage instead.
// A queue counts too, since some exporters drop the series of one that is empty.
func isIdle(objective intent.Objective, observation intent.Observation) bool {
	err, traits := objective.Value.Err(), kpitype.Of(objective.Type)
	return observation.Ready > 0 && (traits.PerRequest || traits.IsQueue) &&
		(errors.Is(err, kpi.ErrNaN) || errors.Is(err, kpi.ErrNoSeries))
}

func (m *Measurer) objective(ctx context.Context, snapshot *intent.Snapshot, wanted spec.Objective, profile *Profile, requests *Requests) intent.Objective {
	measured := intent.Objective{Target: wanted.Value, Tolerance: wanted.Tolerance, MeasuredBy: wanted.Profile.String()}
	switch {
	case wanted.Builtin != spec.Builtin{}:
		measured.MeasuredBy = wanted.Builtin.String()
		measured.Type, measured.Minimize = wanted.Builtin.Type, kpitype.Of(wanted.Builtin.Type).LowerIsBetter
		measured.Value = m.builtin(ctx, snapshot, wanted, measured.Bound(), requests)
		return measured
	case profile == nil:
		measured.Value = kpi.Unknown(missingProfile(wanted.Profile))
		return measured
	case profile.Err != nil:
		measured.Type = profile.Object.Spec.Type
		measured.Value = kpi.Unknown(fmt.Errorf("KPIProfile %s is not resolved: %w", wanted.Profile, profile.Err))
		return measured
	case profile.Metric.FromPods:
		measured.Value = workloadAvailability(snapshot.Pods)
	default:
		measured.Value = m.query(ctx, func() kpi.Value { return m.Meter.Measure(ctx, profile.Metric, measuredWorkload(snapshot)) })
	}
	measured.Type, measured.Minimize = profile.Metric.Type, profile.Metric.Minimize
	return measured
}

func missingProfile(name types.NamespacedName) error {
	if builtin, exists := spec.BuiltinNamed(name.Name); exists {
		return fmt.Errorf("KPIProfile %s does not exist; the built-in objective is written %s", name, builtin)
	}
	return fmt.Errorf("KPIProfile %s does not exist", name)
}

// query guards a call to the KPI source. No KPI is negative, and one that seems
// to be would pass for an excellent latency.
func (m *Measurer) query(ctx context.Context, measure func() kpi.Value) (value kpi.Value) {
	if err := m.Guard.Call(ctx, theSource, func() error { value = measure(); return nil }); err != nil {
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

func (m *Measurer) telemetry(ctx context.Context, snapshot *intent.Snapshot) (cpuUse kpi.Value, data map[string]intent.Telemetry) {
	target := measuredWorkload(snapshot)
	ready := make([]string, 0, snapshot.Observation.Ready)
	var nodes []string
	for i := range snapshot.Pods {
		pod := &snapshot.Pods[i]
		if pod.Value.Ready {
			ready = append(ready, pod.Name)
		}
		if m.HasTelemetry {
			nodes = append(nodes, pod.Value.Node)
		}
	}
	cpuUse = m.query(ctx, func() kpi.Value { return m.Meter.CPUUse(ctx, target, snapshot.Subject.Container, ready) })
	m.Guard.Notify(ctx, theSource, func() {
		for name, byHost := range m.Meter.Telemetry(ctx, target, nodes) {
			if data == nil {
				data = map[string]intent.Telemetry{}
			}
			data[name] = byHost
		}
	})
	return cpuUse, data
}

func measuredWorkload(snapshot *intent.Snapshot) kpi.Workload {
	w := snapshot.Subject.Workload
	return kpi.Workload{Kind: string(w.Kind), Namespace: w.Namespace, Name: w.Name}
}
