package preset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// lookback is how long Prometheus takes a sample to be current, so no usable scrape interval is longer.
	lookback = 5 * time.Minute
	// scrapesInRange is the usual advice. A rate needs two samples, and survives the loss of two more.
	scrapesInRange = 4
	// LongestRange is the range at the longest scrape interval.
	LongestRange = scrapesInRange * lookback
	// usualInterval is Prometheus's default, which is assumed until the real one shows.
	usualInterval = time.Minute
	// UsualRange is the range at that interval.
	UsualRange = scrapesInRange * usualInterval

	// A variant is chosen only if it sees chooseShare of the requests that the busiest one sees, and
	// is kept down to keepShare. A gateway that the traffic has left keeps its series, and reads as idle.
	chooseShare, keepShare = 0.5, 0.25
	// probeRate is the most requests a second that health probes are taken to send to a pod.
	probeRate = 1
)

// The labels of a reply to the DiscoveryQuery. Each variant that has series gives its rate of
// requests, and one more series if it has a histogram.
const (
	variantLabel = "variant"
	bucketsLabel = "buckets"
)

// DiscoveryReply is what a source without PromQL answers to the DiscoveryQuery for a preset that has all its series.
func DiscoveryReply(name string, load float64) []kpi.Series {
	id := variant{preset: &preset{name: name}}.id()
	return []kpi.Series{
		{Labels: map[string]string{variantLabel: id}, Value: kpi.Known(load)},
		{Labels: map[string]string{variantLabel: id, bucketsLabel: "true"}, Value: kpi.Known(1)},
	}
}

// Search says what Discover looks for.
type Search struct {
	Target Target
	// Only names the one preset to try. By default all are.
	Only string
	// Latency prefers series that have a histogram.
	Latency bool
	// Previous is kept unless it has lost its series or most of the requests. Where only the
	// name of its preset is left, as after a restart, PreviousPreset does the same.
	Previous       *Series
	PreviousPreset string
	// ShortestRange is the range for series that are scraped often. The default is a minute.
	ShortestRange time.Duration
}

// NotFoundError says what Discover tried. It is a kpi.ErrNoSeries.
type NotFoundError struct{ tried string }

func (e *NotFoundError) Error() string { return e.tried }

// Is implements errors.Is.
func (e *NotFoundError) Is(target error) bool { return target == kpi.ErrNoSeries }

// Discover finds the series that count the workload's requests, with at most three queries.
func Discover(ctx context.Context, source kpi.Source, search Search) (*Series, error) {
	if err := search.findJobs(ctx, source); err != nil {
		return nil, err
	}
	variants := search.variants()
	reply, err := ask(ctx, source, search.Target, DiscoveryQuery, discoveryQuery(search.Target, variants))
	if err != nil {
		return nil, err
	}
	found := search.candidates(variants, reply)
	if len(found) == 0 {
		return nil, search.notFound(variants)
	}
	series := &Series{Target: search.Target, variant: search.choose(found)}
	shortest := cmp.Or(search.ShortestRange, time.Minute)
	series.Interval, series.IntervalErr = series.scrapeInterval(ctx, source, shortest)
	if previous := search.Previous; series.Interval == 0 && previous != nil && previous.variant == series.variant {
		series.Interval = previous.Interval
	}
	// Rounding keeps the jitter of scrapes from changing the range.
	series.Range = min(max((scrapesInRange*cmp.Or(series.Interval, usualInterval)).Round(shortest/scrapesInRange), shortest), LongestRange)
	return series, nil
}

func (s *Search) tries(preset string) bool { return s.Only == "" || s.Only == preset }

func (s *Search) findJobs(ctx context.Context, source kpi.Source) error {
	resource := s.Target.byResource()
	if s.Target.jobs = nil; !s.tries(openTelemetry) || !resource.applies() {
		return nil
	}
	reply, err := ask(ctx, source, s.Target, JobsQuery, "count by (job) ("+targetInfo(resource)+")")
	for _, each := range reply {
		s.Target.jobs = append(s.Target.jobs, each.Labels["job"])
	}
	return err
}

// variants lists those that apply to the target, in order of preference.
func (s *Search) variants() []variant {
	var variants []variant
	for i := range presets {
		p := &presets[i]
		if !s.tries(p.name) {
			continue
		}
		selectors := p.selectors(s.Target)
		for family := range p.families {
			for at, selector := range selectors {
				if selector.applies() {
					variants = append(variants, variant{p, family, at})
				}
			}
		}
	}
	return variants
}

// discoveryQuery asks about every variant at once. Most name a metric that does not exist, which costs the server nothing.
func discoveryQuery(target Target, variants []variant) string {
	label := func(expr, name, value string) string {
		return fmt.Sprintf(`label_replace(%s, %q, %q, "", "")`, expr, name, value)
	}
	var terms []string
	for _, v := range variants {
		f, selector := v.resolve(target)
		requests := "sum(" + selector.rate(f.requests, lookback) + ")"
		buckets := "count(" + selector.and(`le="+Inf"`).rate(f.buckets, lookback) + ")"
		terms = append(terms, label(requests+" or "+label(buckets, bucketsLabel, "true"), variantLabel, v.id()))
	}
	return strings.Join(terms, " or ")
}

// candidate is a variant that has series.
type candidate struct {
	variant
	// requests is their rate, less what may be probes.
	requests   float64
	hasBuckets bool
}

func (s *Search) candidates(variants []variant, reply []kpi.Series) []candidate {
	requests, hasBuckets := map[string]float64{}, map[string]bool{}
	for _, each := range reply {
		if id := each.Labels[variantLabel]; each.Labels[bucketsLabel] != "" {
			hasBuckets[id] = true
		} else if rate, err := rateOf(each); err == nil {
			requests[id] = rate
		}
	}
	var found []candidate
	for _, v := range variants {
		rate, seen := requests[v.id()]
		if v.preset.inProcess {
			rate = max(rate-probeRate*float64(max(len(s.Target.Pods), 1)), 0)
		}
		if seen {
			found = append(found, candidate{v, rate, hasBuckets[v.id()]})
		}
	}
	return found
}

func (s *Search) choose(found []candidate) variant {
	byRequests := func(a, b candidate) int { return cmp.Compare(a.requests, b.requests) }
	timed := slices.DeleteFunc(slices.Clone(found), func(each candidate) bool { return !each.hasBuckets })
	// A histogram that sees none of the requests would pass a busy service off as idle.
	if s.Latency && len(timed) > 0 && (slices.MaxFunc(timed, byRequests).requests > 0 || slices.MaxFunc(found, byRequests).requests == 0) {
		found = timed
	}
	busiest := slices.MaxFunc(found, byRequests)
	for _, suits := range []func(candidate) bool{
		func(each candidate) bool {
			return s.Previous != nil && each.variant == s.Previous.variant && each.requests >= keepShare*busiest.requests
		},
		func(each candidate) bool {
			return each.preset.name == s.PreviousPreset && each.requests >= keepShare*busiest.requests
		},
		func(each candidate) bool { return each.requests >= chooseShare*busiest.requests },
	} {
		if at := slices.IndexFunc(found, suits); at >= 0 {
			return found[at].variant
		}
	}
	return busiest.variant
}

func (s *Search) notFound(variants []variant) error {
	target := s.Target
	workload := target.Kind + " " + target.Namespace + "/" + target.Name
	if s.Only == "" {
		services := "no Service selects its pods"
		if len(target.Services) > 0 {
			services = "also by the Service " + strings.Join(target.serviceNames(), ", ")
		}
		return &NotFoundError{fmt.Sprintf("no standard series count the requests of %s: tried %s (%s); name one in spec.metrics to see its selectors",
			workload, strings.Join(Names(), ", "), services)}
	}
	var tried []string
	for _, v := range variants {
		if f, selector := v.resolve(target); v.family == 0 {
			tried = append(tried, selector.of(f.requests))
		}
	}
	if len(tried) == 0 {
		return &NotFoundError{fmt.Sprintf("%s has no series for %s: no Service or route leads to its pods", s.Only, workload)}
	}
	return &NotFoundError{fmt.Sprintf("%s has no series for %s: tried %s", s.Only, workload, strings.Join(tried, ", "))}
}

// scrapeInterval returns the time between the samples of the slowest target, or 0 if none has shown it.
// Counting the samples in a window would make a new pod, or a new Prometheus, look slow.
func (s *Series) scrapeInterval(ctx context.Context, source kpi.Source, shortestRange time.Duration) (time.Duration, error) {
	// Each step shows how far a series' latest timestamp has moved. The least move that is not
	// zero is the interval, and a larger one is a lost scrape. Below the step, the interval does not matter.
	f, selector := s.resolve(s.Target)
	step := duration(max(shortestRange/(scrapesInRange+2), 100*time.Millisecond))
	counter := selector.of(f.requests)
	expr := fmt.Sprintf("max(min_over_time((timestamp(%[1]s) - timestamp(%[1]s offset %[2]s) > 0)[%[3]s:%[2]s])%[4]s)", counter, step, duration(lookback), selector.join)
	gap, err := s.sum(ctx, source, IntervalQuery, expr)
	if errors.Is(err, kpi.ErrNoSeries) {
		return 0, nil
	}
	interval := time.Duration(min(gap, lookback.Seconds()) * float64(time.Second))
	if interval >= 5*time.Second {
		return interval.Round(time.Second), err
	}
	return interval.Round(100 * time.Millisecond), err
}
