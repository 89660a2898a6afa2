package measure

import (
	"context"
	"fmt"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/kpi"
)

// builtin measures an objective that has no KPIProfile. The names are in spec/builtin.go.
func (m *Measurer) builtin(ctx context.Context, snapshot *intent.Snapshot, wanted spec.Objective) kpi.Value {
	if wanted.Builtin.Type == kpi.CPU {
		return m.utilization(ctx, snapshot, wanted)
	}
	return kpi.Unknown(fmt.Errorf("nothing measures %s", wanted.Builtin))
}
