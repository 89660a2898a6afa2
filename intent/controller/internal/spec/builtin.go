package spec

import (
	"strings"

	"github.com/trimtab-go/trimtab/kpi"
)

// builtinPrefix starts a measuredBy that needs no KPIProfile. No profile's name has a colon.
const builtinPrefix = "builtin:"

// Builtin is a KPI that the controller measures without a KPIProfile. The zero Builtin is none.
type Builtin struct {
	// Name is what follows "builtin:".
	Name string
	Type kpi.Type
	// Quantile is the share of requests that a latency covers, such as 0.95.
	Quantile float64
}

var errorRate = Builtin{Name: "errors", Type: kpi.Errors}

var builtins = [...]Builtin{
	{Name: "p50", Type: kpi.Latency, Quantile: 0.5},
	{Name: "p90", Type: kpi.Latency, Quantile: 0.9},
	{Name: "p95", Type: kpi.Latency, Quantile: 0.95},
	{Name: "p99", Type: kpi.Latency, Quantile: 0.99},
	errorRate,
	{Name: "cpu", Type: kpi.CPU},
}

// String returns the KPI as measuredBy names it.
func (b Builtin) String() string { return builtinPrefix + b.Name }

// BuiltinNamed returns the KPI that a measuredBy would name if it had the prefix.
func BuiltinNamed(name string) (found Builtin, exists bool) {
	for _, each := range &builtins {
		if each.Name == name {
			return each, true
		}
	}
	return Builtin{}, false
}

// parseBuiltin resolves the measuredBy of objective i, and reports whether that is meant as
// a built-in KPI. Spaces and capitals are dropped, as they are from a profile's name.
func (p *problems) parseBuiltin(i int, measuredBy string) (found Builtin, meant bool) {
	name, meant := strings.CutPrefix(strings.ToLower(strings.TrimSpace(measuredBy)), builtinPrefix)
	if !meant {
		return Builtin{}, false
	}
	if builtin, exists := BuiltinNamed(strings.TrimSpace(name)); exists {
		return builtin, true
	}
	var known []string
	for _, each := range &builtins {
		known = append(known, each.String())
	}
	p.require(false, "spec.objectives[%d].measuredBy is %.64q, not one of %s", i, measuredBy, strings.Join(known, ", "))
	return Builtin{}, true
}
