package scan_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/demo"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/internal/scan/prices"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/pool"
)

// edited is a source that has only the times that it keeps, and whose replies to range queries may be changed.
type edited struct {
	past.Source
	keep func(age time.Duration) bool
	edit func(query kpi.RangeQuery, reply []kpi.RangeSeries) ([]kpi.RangeSeries, error)
	now  time.Time
}

func (e *edited) QueryRange(ctx context.Context, query kpi.RangeQuery) ([]kpi.RangeSeries, error) {
	reply, err := e.Source.QueryRange(ctx, query)
	if err == nil && e.edit != nil {
		reply, err = e.edit(query, reply)
	}
	for i := range reply {
		reply[i].Points = slices.DeleteFunc(reply[i].Points, func(p kpi.Point) bool { return !e.keep(e.now.Sub(p.Time)) })
	}
	return reply, err
}

func (e *edited) History(ctx context.Context, query kpi.HistoryQuery) (map[string][]kpi.UseSample, error) {
	reply, err := e.Source.History(ctx, query)
	for name := range reply {
		reply[name] = slices.DeleteFunc(reply[name], func(s kpi.UseSample) bool { return !e.keep(e.now.Sub(s.Time)) })
	}
	return reply, err
}

// shop has the demo's first four workloads, with 26 hours of history.
func shop() (*scan.Input, *edited, *fake.Cluster) {
	in, cluster := demo.New(4)
	source := &edited{Source: in.Source, now: in.Now, keep: func(age time.Duration) bool { return age < 26*time.Hour }}
	in.Source = source
	return &in, source, cluster
}

func run(t *testing.T, in *scan.Input) *scan.Result {
	t.Helper()
	r, err := scan.Run(t.Context(), *in)
	require.NoError(t, err)
	parts := r.Savings.Packing.Dollars + r.Savings.RightSizing.Dollars + r.Savings.Scaling.Dollars
	require.InDelta(t, r.Current.Dollars-r.Proposed.Dollars, parts, 1e-6, "the parts add up")
	return r
}

func row(t *testing.T, r *scan.Result, name string) scan.Workload {
	t.Helper()
	at := slices.IndexFunc(r.Workloads, func(w scan.Workload) bool { return w.Name == name })
	require.GreaterOrEqual(t, at, 0, name)
	return r.Workloads[at]
}

func requireGap(t *testing.T, r *scan.Result, cause gap.Cause, words string) {
	t.Helper()
	require.True(t, slices.ContainsFunc(r.Gaps, func(g gap.Gap) bool {
		return g.Cause == cause && strings.Contains(g.Message, words)
	}), "no %s with %q in %v", cause, words, r.Gaps)
}

func TestScanReadsOnlyAndKeepsBounds(t *testing.T) {
	in, _, cluster := shop()
	cluster.Intercept(func(r fake.Request) error {
		assert.Contains(t, []string{"get", "list"}, r.Verb, r)
		return nil
	})
	r := run(t, in)

	assert.Less(t, slices.Min(r.Current.Nodes), slices.Max(r.Current.Nodes))
	assert.Less(t, r.Current.Dollars, 48*slices.Max(r.Current.Nodes), "today's bill counts the nodes that go at night")
	assert.Positive(t, r.Savings.Scaling.Dollars)
	assert.Equal(t, scan.Medium, r.Proposed.Confidence)
	requireGap(t, r, gap.ShortHistory, "26 hours")

	web, api, cart := row(t, r, "web"), row(t, r, "api"), row(t, r, "cart")
	assert.Equal(t, [2]int32{4, 20}, [2]int32{*web.Intent.Limits.MinReplicas, *web.Intent.Limits.MaxReplicas})
	assert.GreaterOrEqual(t, slices.Min(web.Proposed.Replicas), 4.0)
	assert.Less(t, api.Proposed.MeanReplicas, api.Current.MeanReplicas)
	assert.LessOrEqual(t, slices.Max(api.Proposed.Replicas), 10.0)
	assert.Nil(t, cart.Latency, "nothing times its requests")
	assert.Equal(t, cart.Current.Cores, cart.Proposed.Cores, "its target is a share of this request")
	for _, w := range r.Workloads {
		assert.False(t, *w.Intent.Active)
	}
}

func TestPodsThatHaveGoneAreNoSaving(t *testing.T) {
	in, source, _ := shop()
	source.keep = func(age time.Duration) bool { return age < 3*time.Hour }
	without := run(t, in)
	source.edit = func(query kpi.RangeQuery, reply []kpi.RangeSeries) ([]kpi.RangeSeries, error) {
		for i := 0; query.Name == past.RequestsQuery && i < len(reply[0].Points); i++ {
			reply[0].Points[i].Value += 8
		}
		return reply, nil
	}
	with := run(t, in)
	requireGap(t, with, gap.OtherPods, "8 cores")
	assert.Greater(t, with.Proposed.Dollars, without.Proposed.Dollars)
}

func TestFaultyHistoryGivesAPartialReport(t *testing.T) {
	replace := func(name string, err error) func(*edited) {
		return func(e *edited) {
			e.edit = func(query kpi.RangeQuery, reply []kpi.RangeSeries) ([]kpi.RangeSeries, error) {
				if query.Name == name {
					return nil, err
				}
				return reply, nil
			}
		}
	}
	for name, c := range map[string]struct {
		spoil          func(*edited)
		cause          gap.Cause
		words          string
		sized, latency bool
	}{
		"hours":   {func(e *edited) { e.keep = func(age time.Duration) bool { return age < 3*time.Hour } }, gap.ShortHistory, "3 hours", false, false},
		"minutes": {func(e *edited) { e.keep = func(age time.Duration) bool { return age < 20*time.Minute } }, gap.ShortHistory, "20 minutes", false, false},
		"gap": {
			func(e *edited) {
				e.keep = func(age time.Duration) bool { return age < time.Hour || age >= 3*time.Hour && age < 4*time.Hour }
			},
			gap.HistoryGap, "2 hours", false, false,
		},
		"no kube-state-metrics": {replace(past.NodesQuery, nil), gap.NoSeries, "kube_node_status_capacity", true, false},
		"refused":               {replace(past.ReplicasQuery, errors.New("too many samples")), gap.Unreadable, "too many samples", true, false},
		"no histogram":          {replace(preset.BucketsQuery, nil), gap.NoSeries, "no histogram", true, false},
		"resets": {func(e *edited) {
			e.edit = func(query kpi.RangeQuery, reply []kpi.RangeSeries) ([]kpi.RangeSeries, error) {
				if query.Name == past.ResetsQuery {
					reply = []kpi.RangeSeries{{Points: []kpi.Point{{Time: query.End, Value: 1}}}}
				}
				return reply, nil
			}
		}, gap.CounterReset, "10 minutes", true, true},
	} {
		t.Run(name, func(t *testing.T) {
			in, source, _ := shop()
			c.spoil(source)
			r := run(t, in)
			requireGap(t, r, c.cause, c.words)
			api := row(t, r, "api")
			assert.Equal(t, c.sized, api.Proposed.Memory < api.Current.Memory)
			assert.Equal(t, c.latency, api.Latency != nil)
			assert.Positive(t, r.Proposed.Dollars)
			assert.NotEqual(t, scan.High, r.Proposed.Confidence)
		})
	}
}

func TestHeavyPagesAreSplit(t *testing.T) {
	in, source, _ := shop()
	source.keep = func(age time.Duration) bool { return age < 3*time.Hour }
	whole := run(t, in)
	source.edit = func(query kpi.RangeQuery, reply []kpi.RangeSeries) ([]kpi.RangeSeries, error) {
		if query.End.Sub(query.Start) > 4*time.Hour {
			return nil, errors.New("too many samples")
		}
		return reply, nil
	}
	assert.Equal(t, whole, run(t, in))
}

func TestMissingPermissions(t *testing.T) {
	for _, resource := range []string{"nodes", "pods", "replicasets", "deployments", "horizontalpodautoscalers", "poddisruptionbudgets", "persistentvolumes"} {
		t.Run(resource, func(t *testing.T) {
			in, _, cluster := shop()
			in.Source = nil
			cluster.Intercept(func(r fake.Request) error {
				if r.Resource == resource {
					return apierrors.NewForbidden(schema.GroupResource{Resource: resource}, "", errors.New("RBAC"))
				}
				return nil
			})
			if resource == "nodes" {
				_, err := scan.Run(t.Context(), *in)
				require.ErrorContains(t, err, "nodes is forbidden")
				return
			}
			r := run(t, in)
			requireGap(t, r, gap.Permission, "list "+resource)
			assert.Equal(t, 48*float64(len(cluster.Nodes())), r.Current.Dollars)
			assert.Equal(t, resource == "pods", r.Savings.Packing.Dollars == 0)
			if resource != "pods" {
				assert.Len(t, r.Workloads, 4)
				assert.Equal(t, resource == "horizontalpodautoscalers", row(t, r, "web").Intent == nil)
			}
		})
	}
}

func TestPackingHeedsWhatPinsAPod(t *testing.T) {
	cloud := fake.NewLKE(fake.LKEOptions{Region: "br-gru"})
	cluster := fake.NewCluster(fake.ClusterOptions{LKE: cloud})
	// A pool that has gone makes the numbers differ from those in the replay.
	cloud.DeletePool(cloud.AddPool(pool.Spec{Type: "g6-standard-2"}).ID)
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 8})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 3})
	cluster.Step()
	nodes := cluster.Nodes()
	scratch, guarded, chosen := fake.Deployment("scratch", 1, "100m", "64Mi"), fake.Deployment("guarded", 1, "100m", "64Mi"), fake.Deployment("chosen", 2, "1500m", "64Mi")
	scratch.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	chosen.Spec.Template.Spec.NodeSelector = map[string]string{"lke.linode.com/pool-id": "103"}
	for i, each := range []*appsv1.Deployment{scratch, guarded} {
		each.Spec.Template.Spec.NodeName = nodes[i].Name
	}
	bare := fake.Pod("bare", "100m", "64Mi")
	bare.Spec.NodeName = nodes[2].Name
	kept := nodes[3].DeepCopy()
	kept.Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] = "true"
	cluster.Add(scratch, guarded, chosen, bare, kept, fake.Budget("guarded", 1), fake.Node("elsewhere", "10m", "1Mi"))
	cluster.Step()

	r := run(t, &scan.Input{Cluster: preset.Locator{Client: cluster.Client()}, Prices: prices.BuiltIn()})
	assert.InDelta(t, 11*33.6, r.Current.Dollars, 0.001)
	assert.InDelta(t, 6*33.6, r.Proposed.Dollars, 0.001)
	assert.Equal(t, scan.None, r.Savings.RightSizing.Confidence)
	requireGap(t, r, gap.UnpricedNode, "elsewhere")
	assert.Len(t, r.Gaps, 1)
	var actionable []string
	for _, blocker := range r.Blockers {
		if blocker.Advice != "" {
			actionable = append(actionable, blocker.Reason)
		}
	}
	assert.ElementsMatch(t, []string{"LocalStorage", "BudgetExhausted", "NoController", "Annotated"}, actionable)
}
