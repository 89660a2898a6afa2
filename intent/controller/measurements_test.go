package controller_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

const quantileQuery = `histogram_quantile(0.95, sum by (le) (rate(latency_bucket{app="web"}[1m])))`

// newQuantileWorld returns a world whose p95 comes from a histogram, with the given target.
func newQuantileWorld(t *testing.T, target float64) *world {
	w := newWorld(t)
	p95 := profile("p95", kpi.Latency)
	p95.Spec.Query = quantileQuery
	w.Add(p95)
	w.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives[0].Value = target })
	return w
}

// varyLoad has the load swing between 25 and 75 every 20 minutes.
func (w *world) varyLoad() {
	w.source.SetFunc("rps", func(kpi.Workload) float64 { return 50 + 25*math.Sin(float64(w.Clock().Now().Unix())*math.Pi/600) })
}

func (w *world) remark() string { return w.intent("web").Status.Objectives[0].Reason }

func TestStatusQuotesAQueryThatGivesNoValue(t *testing.T) {
	for want, spoil := range map[string]func(*fake.KPISource){
		"the query returned no series": func(s *fake.KPISource) { s.Unset("p95") },
		"the value is NaN":             func(s *fake.KPISource) { s.Set("p95", math.NaN()) },
		"the query is not valid: it returned 2 series, not one": func(s *fake.KPISource) {
			s.SetByHost("p95", "pod", map[string]float64{"a": 1, "b": 2})
		},
		"the query is not valid: parse error": func(s *fake.KPISource) { s.Fail("p95", fmt.Errorf("%w: parse error", kpi.ErrInvalidQuery)) },
	} {
		w := newQuantileWorld(t, 200)
		spoil(w.source)
		assert.Equal(t, want+" (KPIProfile default/p95: "+quantileQuery+")", w.start().remark())
		assert.Equal(t, "Unknown NotMeasured: latency is unknown: "+w.remark(), w.met())
	}
}

func TestShortRangeIsReportedAndSeldomChecked(t *testing.T) {
	w := newQuantileWorld(t, 200)
	checks := 0
	w.source.SetFunc(kpi.RangeCheckName, func(kpi.Workload) float64 { checks++; return 4 })
	w.start().run(10 * time.Minute)
	assert.Zero(t, checks, "a query that works is not checked")
	w.source.Unset("p95")
	w.run(10 * time.Minute)
	assert.Contains(t, w.met(), "the range [1m] is too short for the scrape interval")
	assert.Equal(t, 5, checks)
}

func TestTargetInTheWrongUnitIsReported(t *testing.T) {
	for _, c := range []struct {
		kind          kpi.Type
		target, value float64
		want          string
	}{
		{kpi.Latency, 200, 0.2, "the target of 200 is about 1000 times the value"},
		{kpi.Latency, 0.2, 120, "the value is about 600 times the target of 0.2"},
		{kpi.Availability, 99.9, 0.9995, "the target of 99.9 looks like a percentage"},
		{kpi.Availability, 0.999, 99.95, "the target of 0.999 looks like a share of 1"},
	} {
		t.Run(c.want, func(t *testing.T) {
			w := newWorld(t)
			w.Add(profile("p95", c.kind))
			w.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives[0].Value = c.target })
			w.source.Set("p95", c.value)
			w.start().run(2 * settle)
			assert.Contains(t, w.remark(), c.want)
			assert.Contains(t, w.met(), c.want)
			assert.Len(t, w.told("SuspectMeasurement"), 1)

			w.source.Set("p95", 0.97*c.value)
			assert.Empty(t, w.requestsDuring(func() { w.run(5 * time.Minute) }), "the wording stays")
			w.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives[0].Value = c.value })
			w.run(2 * settle)
			assert.Empty(t, w.remark())
		})
	}
}

func TestQuantileThatCannotMoveIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		target, value float64
		change        func(*world)
		want          string
	}{
		"while the load moves": {200, 242.5, (*world).varyLoad, "the quantile stays flat at about 242.5"},
		"while capacity grows": {200, 242.5, func(w *world) { w.planner = wantsReplicas(8) }, "the quantile stays flat at about 242.5"},
		"on the last bound":    {200, 10_000, func(*world) {}, "the quantile is pinned at 10000"},
		"below the target":     {8000, 5000, (*world).varyLoad, "the quantile is pinned at 5000"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newQuantileWorld(t, c.target)
			w.source.Set("p95", c.value)
			c.change(w)
			w.start().run(20 * time.Minute)
			assert.Contains(t, w.remark(), c.want)
			assert.Contains(t, w.met(), c.want)
			w.source.Set("p95", 140)
			w.run(2 * settle)
			assert.Empty(t, w.remark())
		})
	}
}

func TestSoundMeasurementsRaiseNoAlarm(t *testing.T) {
	noise := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		target float64
		value  func(minutes float64) float64
	}{
		"a noisy value":                    {200, func(float64) float64 { return 100 + 60*noise.Float64() }},
		"a noisy miss":                     {200, func(float64) float64 { return 220 + 60*noise.Float64() }},
		"all requests in the first bucket": {1000, func(float64) float64 { return 4.75 }},
		"flat below a target on a bound":   {250, func(float64) float64 { return 242.5 }},
		"a long outage":                    {20, func(m float64) float64 { return 15 + min(math.Floor(m/5), 1)*(20_000+9000*noise.Float64()) }},
		"a lull":                           {200, func(m float64) float64 { return 0.13 + max(1-math.Floor(m/5), 0)*90 }},
		"one odd sample at the start":      {200, func(m float64) float64 { return 0.01 + min(m, 0.25)*(300+200*noise.Float64()) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newQuantileWorld(t, c.target)
			began := w.Clock().Now()
			w.source.SetFunc("p95", func(kpi.Workload) float64 { return c.value(w.Clock().Since(began).Minutes()) })
			w.varyLoad()
			w.start().run(time.Hour)
			assert.Empty(t, w.told("SuspectMeasurement"))
		})
	}
}

func TestStatusSaysWhatKeepsAnObjectiveOutOfReach(t *testing.T) {
	const miss = "latency is 900, above 200"
	givesUp := func(cause string) planner.Func {
		return func(context.Context, intent.State, intent.State) (planner.Plan, error) {
			return planner.Plan{Unreachable: []string{"latency"}, UnreachableCause: cause}, nil
		}
	}
	atMaxReplicas := func(w *world) { w.edit(func(i *v1alpha1.Intent) { i.Spec.Limits.MaxReplicas = new(int32(4)) }) }
	for want, arrange := range map[string]func(*world){
		"Unreachable: " + miss + ", and unreachable: the pods are idle":              func(w *world) { w.planner = givesUp("the pods are idle") },
		"Unreachable: " + miss + ", and unreachable: more capacity does not meet it": func(w *world) { w.planner = givesUp("") },
		"Unreachable: " + miss + ", and unreachable: maxReplicas is 4":               func(w *world) { atMaxReplicas(w); w.planner = givesUp("") },
		"Missed: " + miss + ": maxReplicas is 4":                                     atMaxReplicas,
		"Unreachable: " + miss + ", and unreachable: maxReplicas is 4; maxCPU is 500m": func(w *world) {
			atMaxReplicas(w)
			w.edit(func(i *v1alpha1.Intent) { i.Spec.Limits.MaxCPU = new(resource.MustParse("500m")) })
		},
		"Unreachable: " + miss + ", and unreachable: maxReplicas is 4; LimitRange sizes (max cpu per Container: 500m) allows no larger pods": func(w *world) {
			atMaxReplicas(w)
			w.addLimitRange("{type: Container, max: {cpu: 500m}}")
		},
		"Missed: " + miss + ": pods are unschedulable (": func(w *world) {
			w.Add(fake.Node("node-a", "2", "64Gi"))
			w.planner = wantsReplicas(5)
		},
	} {
		w := newWorld(t)
		w.source.Set("p95", 900)
		arrange(w)
		w.start().run(2 * settle)
		assert.Contains(t, w.met(), "False "+want)
	}
}
