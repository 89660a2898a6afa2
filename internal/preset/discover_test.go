package preset_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/kpi"
)

// seeing is a source in which each preset sees a load, and whose series are scraped at an interval in seconds, if that is not 0.
func seeing(interval float64, loads map[string]float64) kpi.SourceFunc {
	return func(_ context.Context, query kpi.Query) (reply []kpi.Series, _ error) {
		switch {
		case query.Name == preset.DiscoveryQuery:
			for name, load := range loads {
				reply = slices.Concat(reply, preset.DiscoveryReply(name, load))
			}
		case query.Name == preset.IntervalQuery && interval > 0:
			reply = []kpi.Series{{Value: kpi.Known(interval)}}
		}
		return reply, nil
	}
}

var fourPods = preset.Target{
	Workload: kpi.Workload{Kind: "Deployment", Namespace: "shop", Name: "web"},
	Pods:     []string{"a", "b", "c", "d"}, Services: []preset.Service{{Name: "site"}},
}

func TestTheChoiceFollowsTheRequestsAndIsSlowToChange(t *testing.T) {
	search := preset.Search{Target: fourPods, Latency: true}
	for _, step := range []struct {
		why, want string
		loads     map[string]float64
	}{
		{"a gateway comes before a library", "ingress-nginx", map[string]float64{"ingress-nginx": 60, "opentelemetry": 100}},
		{"a mesh that appears changes nothing", "ingress-nginx", map[string]float64{"istio": 100, "ingress-nginx": 30, "opentelemetry": 100}},
		{"probes are no traffic", "ingress-nginx", map[string]float64{"ingress-nginx": 0, "opentelemetry": 2}},
		{"the traffic has moved", "traefik", map[string]float64{"ingress-nginx": 5, "traefik": 95, "opentelemetry": 100}},
		{"a lull", "traefik", map[string]float64{"ingress-nginx": 0, "traefik": 0}},
		{"the series have gone", "opentelemetry", map[string]float64{"opentelemetry": 0}},
	} {
		found, err := preset.Discover(t.Context(), seeing(30, step.loads), search)
		require.NoError(t, err)
		require.Equal(t, step.want, found.Preset(), step.why)
		search.Previous = found
	}
}

func TestTheRangeIsFourScrapes(t *testing.T) {
	loads := map[string]float64{"istio": 1}
	for interval, want := range map[float64]time.Duration{
		10: time.Minute, 15.004: time.Minute, 29.99: 2 * time.Minute, 60.7: 4 * time.Minute, 0: 4 * time.Minute, 1e18: 20 * time.Minute,
	} {
		found, err := preset.Discover(t.Context(), seeing(interval, loads), preset.Search{Target: fourPods})
		require.NoError(t, err)
		assert.Equal(t, want, found.Range, interval)

		again, err := preset.Discover(t.Context(), seeing(0, loads), preset.Search{Target: fourPods, Previous: found})
		require.NoError(t, err)
		assert.Equal(t, want, again.Range, "an interval that does not show leaves the range alone")
	}
}

func TestFindingNothingSaysWhatWasTried(t *testing.T) {
	_, err := preset.Discover(t.Context(), seeing(0, nil), preset.Search{Target: fourPods})
	require.ErrorIs(t, err, kpi.ErrNoSeries)
	assert.ErrorContains(t, err, "Deployment shop/web: tried istio, linkerd, ingress-nginx, traefik, envoy-gateway, opentelemetry, micrometer, grpc (also by the Service site)")

	_, err = preset.Discover(t.Context(), seeing(30, map[string]float64{"istio": 1}), preset.Search{Target: fourPods, Only: "ingress-nginx"})
	assert.ErrorContains(t, err, `tried nginx_ingress_controller_requests{exported_namespace="shop",exported_service=~"site"}, `)
}
