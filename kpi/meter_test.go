package kpi_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/kpi"
)

var web = kpi.Workload{Kind: "Deployment", Namespace: "shop", Name: "web"}

// recorder is a remote source that gives one reply and keeps the queries.
type recorder struct {
	endpoint string
	series   []kpi.Series
	err      error
	queries  []kpi.Query
}

func (r *recorder) DefaultEndpoint() string { return r.endpoint }

func (r *recorder) Query(_ context.Context, query kpi.Query) ([]kpi.Series, error) {
	r.queries = append(r.queries, query)
	return r.series, r.err
}

func newMeter(t *testing.T, config kpi.Config) (*kpi.Meter, *recorder) {
	source := &recorder{endpoint: "http://default:9090"}
	meter, err := kpi.NewMeter(source, config)
	require.NoError(t, err)
	return meter, source
}

func TestResolve(t *testing.T) {
	config := kpi.Config{
		AllowedEndpoints: []string{"https://team/prometheus/"},
		Queries: kpi.Queries{
			"default/p95":    {Query: `p95{ns="%s",%s="%s"} by (%s)`, Endpoint: "http://filed:9090/api/v1/query"},
			"default/uptime": {},
		},
	}
	const filed = `p95{ns="shop",deployment="web"} by (deployment)`
	for name, c := range map[string]struct {
		profile                kpi.Profile
		expr, endpoint, reason string
		overruled              bool
	}{
		"from the file": {
			profile: kpi.Profile{Name: "default/p95"},
			expr:    filed, endpoint: "http://filed:9090", reason: "queries file",
		},
		"the file wins, even over an endpoint that is not allowed": {
			profile: kpi.Profile{Name: "default/p95", Query: "mine", Endpoint: "http://other"},
			expr:    filed, endpoint: "http://filed:9090", reason: "the file wins", overruled: true,
		},
		"its own query goes as written to the default": {
			profile: kpi.Profile{Name: "shop/p95", Query: `m{a="%s"}`},
			expr:    `m{a="%s"}`, reason: "its own query",
		},
		"it may name the default": {
			profile: kpi.Profile{Query: "up", Endpoint: "http://default:9090/api/v1/query"},
			expr:    "up", endpoint: "http://default:9090",
		},
		"it may name an allowed endpoint": {
			profile: kpi.Profile{Query: "up", Endpoint: "https://TEAM:443/prometheus"},
			expr:    "up", endpoint: "https://team/prometheus",
		},
		"it may name an endpoint of the file": {
			profile: kpi.Profile{Query: "up", Endpoint: "http://filed:9090"},
			expr:    "up", endpoint: "http://filed:9090",
		},
		"an empty entry in the file does not win": {
			profile: kpi.Profile{Name: "default/uptime", Query: "up"},
			expr:    "up",
		},
	} {
		t.Run(name, func(t *testing.T) {
			meter, source := newMeter(t, config)
			c.profile.Type = kpi.Latency
			metric, err := meter.Resolve(c.profile)
			require.NoError(t, err)
			assert.Contains(t, metric.Reason, c.reason)
			assert.Equal(t, c.overruled, metric.Overruled)
			meter.Measure(t.Context(), metric, web)
			assert.Equal(t, []kpi.Query{{Name: c.profile.Name, Workload: web, Expr: c.expr, Endpoint: c.endpoint}}, source.queries)
		})
	}
}

func TestAProfileThatDoesNotResolveSaysWhy(t *testing.T) {
	meter, err := kpi.NewMeter(&recorder{}, kpi.Config{
		AllowedEndpoints: []string{"https://team/prometheus"},
		Queries:          kpi.Queries{"default/p95": {Query: "up"}},
	})
	require.NoError(t, err)
	own := func(endpoint string) kpi.Profile {
		return kpi.Profile{Type: kpi.Latency, Query: "up", Endpoint: endpoint}
	}
	for profile, want := range map[kpi.Profile]string{
		{Type: "speed", Query: "up"}:                      `type "speed" is not`,
		{Name: "shop/p95", Type: kpi.Latency, Query: " "}: `has none for "shop/p95"`,
		{Name: "default/p95", Type: kpi.Latency}:          "no endpoint",
		own(""):                                           "no endpoint",
		own("team"):                                       "not a URL",
		own("http://team/prometheus"):                     "not one that the operator allows",
		own("https://team"):                               "not one that the operator allows",
		own("https://team/prometheus/../other"):           "not one that the operator allows",
		own("https://team.example/prometheus"):            "not one that the operator allows",
	} {
		_, err := meter.Resolve(profile)
		assert.ErrorContains(t, err, want, "%+v", profile)
	}
}

func TestMinimize(t *testing.T) {
	meter, _ := newMeter(t, kpi.Config{})
	for _, c := range []struct {
		kind            kpi.Type
		said            *bool
		want, overruled bool
	}{
		{kpi.Latency, nil, true, false},
		{" Power", nil, true, false},
		{kpi.Latency, new(false), false, false},
		{kpi.Throughput, nil, false, false},
		{kpi.Availability, new(false), false, false},
		{kpi.Throughput, new(true), false, true},
		{kpi.Availability, new(true), false, true},
	} {
		metric, err := meter.Resolve(kpi.Profile{Type: c.kind, Minimize: c.said, Query: "up"})
		require.NoError(t, err)
		assert.Equal(t, c.want, metric.Minimize, c.kind)
		assert.Equal(t, c.overruled, metric.Overruled, c.kind)
	}
}

func TestAvailabilityNeedsNoQueryAndNoEndpoint(t *testing.T) {
	source := &recorder{}
	meter, err := kpi.NewMeter(source, kpi.Config{Queries: kpi.Queries{"default/uptime": {}}})
	require.NoError(t, err)
	metric, err := meter.Resolve(kpi.Profile{Name: "default/uptime", Type: kpi.Availability})
	require.NoError(t, err)
	assert.True(t, metric.FromPods)
	assert.ErrorIs(t, meter.Measure(t.Context(), metric, web).Err(), kpi.ErrNotMeasured)
	assert.ErrorIs(t, meter.CPUUse(t.Context(), web, "app", []string{"a"}).Err(), kpi.ErrNotMeasured)
	assert.Empty(t, source.queries)
}

func TestOnlyOneFiniteSeriesIsAValue(t *testing.T) {
	meter, source := newMeter(t, kpi.Config{})
	metric, err := meter.Resolve(kpi.Profile{Type: kpi.Latency, Query: "up"})
	require.NoError(t, err)
	measure := func(values ...float64) kpi.Value {
		source.series = nil
		for _, value := range values {
			source.series = append(source.series, kpi.Series{Value: kpi.Known(value)})
		}
		return meter.Measure(t.Context(), metric, web)
	}
	assert.Equal(t, kpi.Known(0), measure(0))
	assert.ErrorIs(t, measure().Err(), kpi.ErrNoSeries)
	assert.ErrorIs(t, measure(math.NaN()).Err(), kpi.ErrNaN)
	assert.ErrorContains(t, measure(math.Inf(-1)).Err(), "infinite")
	assert.ErrorContains(t, measure(1, 1).Err(), "2 series")
	assert.ErrorIs(t, measure(1, 1).Err(), kpi.ErrInvalidQuery)
	source.err = errors.New("down")
	assert.ErrorIs(t, measure(1).Err(), source.err)
}

func TestTelemetry(t *testing.T) {
	meter, source := newMeter(t, kpi.Config{Telemetry: kpi.Telemetry{
		Endpoint: "http://telemetry", HostLabel: "node", Queries: map[string]string{"load": `load{node=~"%s"}`},
	}})
	on := func(node string, value float64) kpi.Series {
		return kpi.Series{Labels: map[string]string{"node": node}, Value: kpi.Known(value)}
	}
	nodes := []string{"b", "a.1", "", "b"}
	source.series = []kpi.Series{on("a.1", 3), on("b", 1), on("b", 2)}
	load := meter.Telemetry(t.Context(), web, nodes)["load"]
	assert.Equal(t, []kpi.Query{{Name: "load", Workload: web, Expr: `load{node=~"a\\.1|b"}`, Endpoint: "http://telemetry"}}, source.queries)
	assert.Equal(t, []string{"b", "a.1", "", "b"}, nodes, "the caller's slice is left alone")
	assert.Equal(t, kpi.Known(3), load["a.1"])
	assert.ErrorContains(t, load["b"].Err(), "several series")

	source.series = []kpi.Series{{Value: kpi.Known(1)}}
	assert.ErrorContains(t, meter.Telemetry(t.Context(), web, nodes)["load"]["b"].Err(), `host label "node"`)
	source.series, source.err = nil, errors.New("down")
	assert.ErrorIs(t, meter.Telemetry(t.Context(), web, nodes)["load"]["a.1"].Err(), source.err)
	assert.Nil(t, meter.Telemetry(t.Context(), web, []string{""}), "an empty pattern would match series without the label")
}

func TestCPUUse(t *testing.T) {
	meter, source := newMeter(t, kpi.Config{})
	source.series = []kpi.Series{{Value: kpi.Known(1.5)}}
	assert.Equal(t, kpi.Known(1.5), meter.CPUUse(t.Context(), web, "app", []string{"web-1", "web.2"}))
	assert.Contains(t, source.queries[0].Expr, `{namespace="shop",pod=~"web-1|web\\.2",container="app"}[3m])`)
	assert.Regexp(t, ` \* 2$`, source.queries[0].Expr)
	assert.Error(t, meter.CPUUse(t.Context(), web, "app", nil).Err())

	meter, source = newMeter(t, kpi.Config{CPUUseQuery: `sum(cores{pod=~"%[2]s"})`})
	meter.CPUUse(t.Context(), web, "app", []string{"a"})
	assert.Equal(t, `sum(cores{pod=~"a"})`, source.queries[0].Expr)

	meter, source = newMeter(t, kpi.Config{SkipCPUUse: true})
	assert.Error(t, meter.CPUUse(t.Context(), web, "app", []string{"a"}).Err())
	assert.Empty(t, source.queries)
}

func TestNewMeterListsEveryProblem(t *testing.T) {
	_, err := kpi.NewMeter(&recorder{}, kpi.Config{
		AllowedEndpoints: []string{"team"},
		Queries:          kpi.Queries{"a/b": {Query: "%d"}},
		Telemetry:        kpi.Telemetry{Queries: map[string]string{"load": "up"}},
	})
	for _, want := range []string{"allowed endpoint", `query for "a/b"`, `telemetry query "load": there is neither`} {
		assert.ErrorContains(t, err, want)
	}
	_, err = kpi.NewMeter(nil, kpi.Config{})
	assert.Error(t, err)
}

func TestCheckRange(t *testing.T) {
	meter, source := newMeter(t, kpi.Config{Queries: kpi.Queries{"a/rps": {Query: `rate(requests{app="%[3]s"}[30s])`}}})
	ranged, err := meter.Resolve(kpi.Profile{Name: "a/rps", Type: kpi.Throughput})
	require.NoError(t, err)
	assert.Equal(t, `rate(requests{app="web"}[30s])`, ranged.Expr(web))
	require.NoError(t, meter.CheckRange(t.Context(), ranged, web))
	assert.Equal(t, kpi.RangeCheckName, source.queries[0].Name)

	source.series = []kpi.Series{{Value: kpi.Known(2)}}
	require.ErrorContains(t, meter.CheckRange(t.Context(), ranged, web), "the range [30s] is too short")
	instant, err := meter.Resolve(kpi.Profile{Type: kpi.Throughput, Query: "job:requests:rate1m"})
	require.NoError(t, err)
	require.NoError(t, meter.CheckRange(t.Context(), instant, web))
	assert.Len(t, source.queries, 2)
}
