package measure

import (
	"context"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/podmetrics"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/kpi"
)

// utilization measures builtin:cpu, and leaves what lies behind the value in the snapshot.
func (m *Measurer) utilization(ctx context.Context, snapshot *intent.Snapshot, wanted spec.Objective) kpi.Value {
	samples, err := m.PodMetrics.List(ctx, snapshot.Subject.Workload.Namespace)
	if err != nil {
		return kpi.Unknown(err)
	}
	seen := &snapshot.Observation
	if seen.CPUUsage, err = podmetrics.Usage(snapshot.Pods, samples, wanted.Container, seen.Time); err != nil {
		return kpi.Unknown(err)
	}
	return kpi.Known(seen.CPUUsage.Percent())
}
