package spec

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

const longestMinHistory = 30 * day

// Sizing is spec.sizing with its defaults. The zero value sizes nothing.
type Sizing struct {
	CPU, Memory, LowerLimits bool
	MinHistory               time.Duration
	// MinMemory and MaxMemory are in bytes. The bounds of CPU are in the limits.
	MinMemory, MaxMemory int64
}

// Enabled reports whether anything is sized.
func (s Sizing) Enabled() bool { return s.CPU || s.Memory }

// Sizes reports whether a resource is sized.
func (s Sizing) Sizes(name corev1.ResourceName) bool {
	return s.CPU && name == corev1.ResourceCPU || s.Memory && name == corev1.ResourceMemory
}

// Bounds returns the operator's bounds as they hold for an intent with this sizing.
func (s Sizing) Bounds(operator intent.Limits) intent.Limits {
	if s.CPU {
		operator.MinCPU = min(operator.MinCPU, podsize.SizingMinCPU)
	}
	return operator
}

func (p *problems) parseSizing(given *v1alpha1.IntentSpec, maxMemory int64) Sizing {
	least, most := p.parseMemory("minMemory", given.Limits.MinMemory), p.parseMemory("maxMemory", given.Limits.MaxMemory)
	p.require(most == 0 || least <= most, "spec.limits.minMemory %v is above maxMemory %v", given.Limits.MinMemory, given.Limits.MaxMemory)
	if given.Sizing == nil {
		return Sizing{}
	}
	sizing := Sizing{CPU: given.Sizing.CPU, Memory: given.Sizing.Memory, LowerLimits: given.Sizing.LowerLimits, MinHistory: podsize.DefaultMinHistory}
	sizing.MaxMemory = min(cmp.Or(most, maxMemory), maxMemory)
	sizing.MinMemory = min(cmp.Or(least, podsize.DefaultMinMemory), sizing.MaxMemory)
	if text := given.Sizing.MinHistory; text != "" {
		var ok bool
		sizing.MinHistory, ok = parseSpan(text, longestMinHistory)
		p.require(ok, "spec.sizing.minHistory is %.64q, not a time such as 12h or 7d, of at most 30d", text)
	}
	return sizing
}

// checkSizing checks how sizing goes with the rest of a spec.
func (p *problems) checkSizing(parsed *Spec) {
	if len(parsed.Objectives) == 0 {
		p.require(parsed.Sizing.Enabled(), "spec.objectives has 0 entries, and spec.sizing sizes nothing")
		p.require(!parsed.Timing.Enabled(), "an intent without objectives leaves the replicas alone, so it can have no schedule, zero or fallback")
	}
	for i, each := range parsed.Objectives {
		p.require(!parsed.Sizing.CPU || !each.isUtilization(),
			"spec.objectives[%d] is measured by %s, a share of the request that spec.sizing.cpu sets from use: each would undo the other", i, each.Builtin)
	}
}

// parseMemory returns bytes, or 0 if none are given.
func (p *problems) parseMemory(field string, given *resource.Quantity) int64 {
	if given == nil {
		return 0
	}
	bytes := given.AsApproximateFloat64()
	p.require(bytes >= 4*podsize.Mi, "spec.limits.%s is %v, which is less than 4Mi: is its unit missing?", field, given)
	return int64(min(bytes, 1<<60))
}
