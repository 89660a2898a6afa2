package kpi

import (
	"errors"
	"fmt"
	"strings"

	"github.com/trimtab-go/trimtab/internal/input/promql"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
)

// Profile says how a KPI is measured. It is the spec of a KPIProfile.
type Profile struct {
	// Name is the profile's namespace/name.
	Name string
	Type Type
	// Minimize is nil if the profile does not say.
	Minimize *bool
	// Query is the user's own, and is sent as written.
	Query    string
	Endpoint string
}

// Metric is a resolved Profile, ready for Meter.Measure.
type Metric struct {
	Type     Type
	Minimize bool
	// FromPods is true for an availability that comes from pod failures and not from a query.
	FromPods bool
	// Reason says where the query comes from, and what in the profile is not obeyed.
	Reason string
	// Overruled is true if something in the profile is not obeyed.
	Overruled bool

	name     string
	endpoint string
	query    promql.Template
}

// Expr returns the query that measures a workload, or "" if there is none.
func (m Metric) Expr(workload Workload) string {
	args := queryArgs(workload)
	// Measure reports a name that cannot enter the query.
	expr, _ := m.query.Expand(args[:]...)
	return expr
}

// Resolve finds the query for a profile, or says why there is none. It does no I/O.
func (m *Meter) Resolve(profile Profile) (Metric, error) {
	metric := Metric{Type: Type(strings.ToLower(strings.TrimSpace(string(profile.Type)))), name: profile.Name}
	traits := kpitype.Of(metric.Type)
	if !traits.InProfile() {
		return Metric{}, fmt.Errorf("type %q is not %s", profile.Type, kpitype.Names())
	}
	metric.Minimize = traits.LowerIsBetter && (profile.Minimize == nil || *profile.Minimize)
	if err := m.findQuery(&metric, profile); err != nil {
		return Metric{}, err
	}
	if !metric.Minimize && profile.Minimize != nil && *profile.Minimize {
		// IDO's CRD defaults minimize to true whatever the type, so it is rarely meant.
		metric.overrule(fmt.Sprintf("minimize: true is ignored, as more %s is better", metric.Type))
	}
	return metric, nil
}

func (m *Meter) findQuery(metric *Metric, profile Profile) error {
	hasOwn := strings.TrimSpace(profile.Query) != ""
	filed, inFile := m.queries[profile.Name]
	switch {
	case inFile:
		metric.query, metric.endpoint = filed.query, filed.endpoint
		metric.Reason = "measured by the operator's queries file"
		if hasOwn {
			metric.overrule("the file wins over the profile's own query")
		}
	case hasOwn:
		endpoint, err := m.allow(profile.Endpoint)
		if err != nil {
			return err
		}
		metric.query, metric.endpoint = promql.Literal(profile.Query), endpoint
		metric.Reason = "measured by its own query"
	case kpitype.Of(metric.Type).FromPods:
		metric.FromPods = true
		metric.Reason = "measured from pod failures"
		return nil
	default:
		return fmt.Errorf("it has no query, and the operator's queries file has none for %q", profile.Name)
	}
	if !m.reaches(metric.endpoint) {
		return errors.New("its query has no endpoint, and the operator has set no default")
	}
	return nil
}

// allow returns the base URL of an endpoint that a profile names, if the operator permits it.
func (m *Meter) allow(endpoint string) (string, error) {
	base, err := promql.Endpoint(endpoint)
	if err != nil {
		return "", fmt.Errorf("props.endpoint: %w", err)
	}
	if base != "" && !m.allowed[base] {
		return "", fmt.Errorf("endpoint %s is not one that the operator allows", base)
	}
	return base, nil
}

func (m *Metric) overrule(what string) {
	m.Reason += "; " + what
	m.Overruled = true
}
