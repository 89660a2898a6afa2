package measure

import (
	"context"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/kpi"
)

// builtin measures an objective that has no KPIProfile. The names are in spec/builtin.go.
func (m *Measurer) builtin(ctx context.Context, snapshot *intent.Snapshot, wanted spec.Objective, bound float64, requests *Requests) kpi.Value {
	switch wanted.Builtin.Type {
	case kpi.CPU:
		return m.utilization(ctx, snapshot, wanted)
	case kpi.Errors:
		return requests.ErrorRate
	}
	return requests.Latency.Quantile(wanted.Builtin.Quantile, bound)
}
