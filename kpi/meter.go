package kpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/trimtab-go/trimtab/internal/input/promql"
)

// The default query for CPU use takes only the most recently sampled series of each pod,
// because a restarted container leaves its old series behind for minutes. The mean of
// the pods that have a rate stands in for those that are too new to have one.
const (
	cAdvisorSeries = `container_cpu_usage_seconds_total{namespace="%[1]s",pod=~"%[2]s",container="%[3]s"}`
	cAdvisorCPUUse = `avg(irate(` + cAdvisorSeries + `[3m]) and topk by (pod) (1, timestamp(` + cAdvisorSeries + `))) * %[4]s`
)

// Meter resolves profiles and measures workloads through a Source. It is safe for concurrent use.
type Meter struct {
	source     Source
	hasDefault bool
	allowed    map[string]bool
	queries    map[string]request
	telemetry  []request
	hostLabel  string
	cpuUse     *request
}

// request is a parsed query and where to send it.
type request struct {
	name     string
	endpoint string
	query    promql.Template
}

// NewMeter returns a Meter, or an error that lists everything wrong with the config.
func NewMeter(source Source, config Config) (*Meter, error) {
	if source == nil {
		return nil, errors.New("a KPI source is required")
	}
	m := &Meter{source: source, hasDefault: true, allowed: map[string]bool{}, queries: map[string]request{}}
	endpoints := config.AllowedEndpoints
	if remote, ok := As[Remote](source); ok {
		m.hasDefault = remote.DefaultEndpoint() != ""
		endpoints = append(slices.Clip(endpoints), remote.DefaultEndpoint())
	}
	var problems *multierror.Error
	for _, endpoint := range endpoints {
		base, err := promql.Endpoint(endpoint)
		problems = multierror.Append(problems, multierror.Prefix(err, "allowed endpoint:"))
		m.allowed[base] = true
	}
	problems = multierror.Append(problems, m.addQueries(config.Queries), m.addTelemetry(config))
	if err := problems.ErrorOrNil(); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Meter) addQueries(queries Queries) error {
	var problems *multierror.Error
	for _, name := range slices.Sorted(maps.Keys(queries)) {
		parsed, err := queries[name].parse()
		if err != nil {
			problems = multierror.Append(problems, fmt.Errorf("query for %q: %w", name, err))
			continue
		}
		m.allowed[parsed.endpoint] = true
		if strings.TrimSpace(queries[name].Query) != "" {
			m.queries[name] = parsed
		}
	}
	return problems.ErrorOrNil()
}

func (t Template) parse() (request, error) {
	query, err := promql.Parse(t.Query, 4)
	if err != nil {
		return request{}, err
	}
	endpoint, err := promql.Endpoint(t.Endpoint)
	return request{endpoint: endpoint, query: query}, err
}

func (m *Meter) addTelemetry(config Config) error {
	endpoint, err := promql.Endpoint(config.Telemetry.Endpoint)
	if err != nil {
		return fmt.Errorf("telemetry endpoint: %w", err)
	}
	m.hostLabel = cmp.Or(config.Telemetry.HostLabel, "instance")
	var problems *multierror.Error
	for _, name := range slices.Sorted(maps.Keys(config.Telemetry.Queries)) {
		query, err := promql.Parse(config.Telemetry.Queries[name], 1)
		if err == nil && !m.reaches(endpoint) {
			err = errors.New("there is neither a telemetry endpoint nor a default one")
		}
		problems = multierror.Append(problems, multierror.Prefix(err, fmt.Sprintf("telemetry query %q:", name)))
		m.telemetry = append(m.telemetry, request{name: name, endpoint: endpoint, query: query})
	}
	if !config.SkipCPUUse && m.reaches(endpoint) {
		query, err := promql.Parse(cmp.Or(config.CPUUseQuery, cAdvisorCPUUse), 4)
		problems = multierror.Append(problems, multierror.Prefix(err, "CPU use query:"))
		m.cpuUse = &request{name: CPUUseName, endpoint: endpoint, query: query}
	}
	return problems.ErrorOrNil()
}

func (m *Meter) reaches(endpoint string) bool { return endpoint != "" || m.hasDefault }

// Measure returns a metric's value for a workload. An error, no series, several
// series, NaN and infinity are unknown, and so is a metric that comes FromPods.
func (m *Meter) Measure(ctx context.Context, metric Metric, workload Workload) Value {
	if metric.FromPods || metric.Type == "" {
		return Value{}
	}
	args := queryArgs(workload)
	return single(m.send(ctx, request{metric.name, metric.endpoint, metric.query}, workload, args[:]...))
}

// queryArgs returns the names that fill the places of a Template.
func queryArgs(workload Workload) [4]promql.Arg {
	kind := promql.Name(strings.ToLower(workload.Kind))
	return [...]promql.Arg{promql.Name(workload.Namespace), kind, promql.Name(workload.Name), kind}
}

// CPUUse returns the cores that one container uses in the given pods together.
func (m *Meter) CPUUse(ctx context.Context, workload Workload, container string, pods []string) Value {
	if m.cpuUse == nil || len(pods) == 0 {
		return Value{}
	}
	return single(m.send(ctx, *m.cpuUse, workload,
		promql.Name(workload.Namespace), promql.AnyOf(pods), promql.Name(container), promql.Name(strconv.Itoa(len(pods)))))
}

// Telemetry returns the result of each telemetry query, by name and then by host.
// Nodes may repeat and come in any order. If a query fails, each node is unknown
// with the reason. The result is nil if there are no queries or no nodes.
func (m *Meter) Telemetry(ctx context.Context, workload Workload, nodes []string) map[string]map[string]Value {
	if len(m.telemetry) == 0 {
		return nil
	}
	nodes = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(nodes))), func(node string) bool { return node == "" })
	if len(nodes) == 0 {
		return nil
	}
	data := make(map[string]map[string]Value, len(m.telemetry))
	for _, each := range m.telemetry {
		series, err := m.send(ctx, each, workload, promql.AnyOf(nodes))
		byHost, labelErr := m.byHost(series)
		if err = cmp.Or(err, labelErr); err != nil {
			for _, node := range nodes {
				byHost[node] = Unknown(err)
			}
		}
		data[each.name] = byHost
	}
	return data
}

func (m *Meter) byHost(series []Series) (map[string]Value, error) {
	byHost := make(map[string]Value, len(series))
	for _, each := range series {
		host := each.Labels[m.hostLabel]
		if host == "" {
			return map[string]Value{}, fmt.Errorf("the reply lacks the host label %q", m.hostLabel)
		}
		if _, twice := byHost[host]; twice {
			each.Value = Unknown(errors.New("the query returned several series for the host"))
		}
		byHost[host] = each.Value
	}
	return byHost, nil
}

func (m *Meter) send(ctx context.Context, r request, workload Workload, args ...promql.Arg) ([]Series, error) {
	expr, err := r.query.Expand(args...)
	if err != nil {
		return nil, err
	}
	return m.source.Query(ctx, Query{Name: r.name, Workload: workload, Expr: expr, Endpoint: r.endpoint})
}

func single(series []Series, err error) Value {
	switch {
	case err != nil:
		return Unknown(err)
	case len(series) == 0:
		return Unknown(ErrNoSeries)
	case len(series) > 1:
		return Unknown(fmt.Errorf("%w: it returned %d series, not one", ErrInvalidQuery, len(series)))
	}
	return series[0].Value
}
