package measure

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/kpi"
)

// calmRetries is how many times longer discovery waits while the series serve well than while they do not.
const calmRetries = 10

// Requests is what a workload's standard series show in one pass.
type Requests struct {
	preset.Reading
	// Series is nil if none have been found.
	Series *preset.Series
	// Unlisted says which of the Services and routes could not be read, or is empty.
	Unlisted string
}

// Discovery remembers which standard series count one workload's requests. The zero value is ready for use.
type Discovery struct {
	wanted spec.Metrics
	// series are never modified, as a pass's result shares them. Without any, failure is the reason.
	series  *preset.Series
	failure error
	// searched is when discovery last ran, and lastBusy when the series last showed a request.
	searched, lastBusy time.Time
	// doubted is true if a read since then has found fault with the series.
	doubted bool

	target    preset.Target
	located   time.Time
	locateErr error
	// podSeen is when each pod last existed. One that has gone still has requests in the range.
	podSeen map[string]time.Time
}

// ReadRequests reads the standard series, and first looks for them if that is due. It returns nil for an
// intent that does not use them. storedPreset is the one in the intent's status, which a new leader keeps.
func (m *Measurer) ReadRequests(ctx context.Context, d *Discovery, snapshot *intent.Snapshot, wanted spec.Metrics, storedPreset string) *Requests {
	if d.wanted != wanted {
		*d = Discovery{wanted: wanted, podSeen: d.podSeen}
	}
	if !wanted.Used {
		return nil
	}
	requests := &Requests{}
	err := m.Guard.Call(ctx, theSource, func() error {
		pods := d.recentPods(snapshot)
		if d.due(snapshot.Observation) {
			m.discover(ctx, d, snapshot, pods, storedPreset)
		}
		if d.series == nil {
			return d.failure
		}
		series := *d.series
		series.Target.Pods = pods
		requests.Series, requests.Reading = &series, series.Read(ctx, m.Source, wanted.Latency)
		d.review(requests, snapshot.Observation.Time)
		return nil
	})
	if err != nil {
		requests.Reading = preset.UnknownReading(err)
	}
	if d.locateErr != nil {
		requests.Unlisted = strings.ReplaceAll(d.locateErr.Error(), "\n", "; ")
	}
	return requests
}

// retry is the shortest range, and the least time between two searches: a minute, or a settle time that the operator has set below that.
func retry(observation intent.Observation) time.Duration {
	return max(min(observation.SettleTime, time.Minute), time.Second)
}

func (d *Discovery) due(observation intent.Observation) bool {
	wait := retry(observation)
	switch now := observation.Time; {
	case d.series == nil && !errors.Is(d.failure, kpi.ErrNoSeries):
		// The source has yet to answer.
		return true
	case observation.Settings.Replicas == 0:
		// No series are missed while there are no pods.
		wait *= calmRetries
	case d.series == nil, d.doubted, d.series.Interval == 0:
	case !d.lastBusy.Before(d.searched) || now.Sub(d.lastBusy) > calmRetries*wait:
		// The series are busy, or have long been idle. Just after the requests end, they may have moved to another gateway.
		wait *= calmRetries
	}
	return observation.Time.Sub(d.searched) >= wait
}

// review notes what a read says about the series themselves. A source that fails says nothing.
func (d *Discovery) review(requests *Requests, now time.Time) {
	load, known := requests.Load.Get()
	if load > 0 {
		d.lastBusy = now
	}
	stopped := known && load == 0 && !d.lastBusy.Before(d.searched)
	d.doubted = d.doubted || stopped || errors.Is(requests.Load.Err(), kpi.ErrNoSeries) || errors.Is(requests.Latency.Err(), preset.ErrNoBuckets)
}

func (d *Discovery) recentPods(snapshot *intent.Snapshot) []string {
	now, keep := snapshot.Observation.Time, preset.LongestRange
	if d.series != nil {
		keep = d.series.Range
	}
	if d.podSeen == nil {
		d.podSeen = map[string]time.Time{}
	}
	for i := range snapshot.Pods {
		d.podSeen[snapshot.Pods[i].Name] = now
	}
	// A pod serves on for a while after it has left the snapshot.
	maps.DeleteFunc(d.podSeen, func(_ string, seen time.Time) bool { return now.Sub(seen) > keep+time.Minute })
	return slices.Sorted(maps.Keys(d.podSeen))
}

// discover keeps the series that it had if the source fails, but not if it finds none: their Service may now lead to other pods.
func (m *Measurer) discover(ctx context.Context, d *Discovery, snapshot *intent.Snapshot, pods []string, storedPreset string) {
	observation := snapshot.Observation
	if observation.Time.Sub(d.located) >= retry(observation) {
		m.locate(ctx, d, snapshot)
	}
	search := preset.Search{
		Target: d.target, Only: d.wanted.Preset, Latency: d.wanted.Latency,
		Previous: d.series, PreviousPreset: storedPreset, ShortestRange: retry(observation),
	}
	search.Target.Pods = pods
	found, err := preset.Discover(ctx, m.Source, search)
	if d.searched, d.failure, d.doubted = observation.Time, err, err != nil; err != nil {
		if errors.Is(err, kpi.ErrNoSeries) {
			d.series = nil
		}
		return
	}
	if d.series == nil || d.series.Preset() != found.Preset() || d.series.Range != found.Range {
		klog.FromContext(ctx).V(1).Info("Found the workload's series", "metrics", found.Preset(), "series", found.String(), "range", found.Range)
	}
	d.series = found
}

// locate does not trade what it once read in full for a guess.
func (m *Measurer) locate(ctx context.Context, d *Discovery, snapshot *intent.Snapshot) {
	var podLabels []labels.Set
	if template := snapshot.Subject.Template; template != nil {
		podLabels = append(podLabels, template.Labels)
	}
	for i := range snapshot.Pods {
		podLabels = append(podLabels, snapshot.Pods[i].Value.Pod.Labels)
	}
	target, err := m.Locator.Locate(ctx, measuredWorkload(snapshot), podLabels)
	if complete := !d.located.IsZero() && d.locateErr == nil; err == nil || !complete {
		d.target, d.locateErr = target, err
	}
	d.located = snapshot.Observation.Time
}

// caveat says what it costs that a built-in latency's target is no bucket's bound, or is empty.
func (r *Requests) caveat(builtin spec.Builtin, objective intent.Objective) string {
	if builtin.Quantile == 0 || objective.Placeholder() {
		return ""
	}
	caveat := r.Latency.Caveat(builtin.Quantile, objective.Bound())
	if caveat != "" && objective.Tolerance > 0 {
		return "with the tolerance, " + caveat
	}
	return caveat
}
