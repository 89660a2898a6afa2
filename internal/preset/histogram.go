package preset

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// sameBound is the share by which a limit may differ from a bound and be taken for it. Six digits of a bound suffice.
	sameBound = 1e-5
	// rounding is the error that sums of rates may have, as a share. Exactly 95% within a bound must not read as 94.99…%.
	rounding = 1e-9
)

// Histogram holds how many requests a second ended within each bound.
type Histogram struct {
	// bounds are finite, rising and in milliseconds, and within goes with them.
	bounds, within []float64
	total          float64
	err            error
}

// newHistogram reads the bounds as numbers, since Prometheus 3 stores le="1" as le="1.0". Both
// are present for a range after the upgrade, each with its part of the requests.
func newHistogram(reply []kpi.Series, unit float64) Histogram {
	rates := map[float64]float64{}
	for _, each := range reply {
		bound, err := strconv.ParseFloat(each.Labels["le"], 64)
		// No request takes no time, so a bound of 0 is only where the next bucket begins.
		if err != nil || !(bound > 0) {
			continue
		}
		rate, err := rateOf(each)
		if err != nil {
			return Histogram{err: err}
		}
		rates[bound*unit] += rate
	}
	total, complete := rates[math.Inf(1)]
	if delete(rates, math.Inf(1)); !complete || len(rates) == 0 {
		return Histogram{err: ErrNoBuckets}
	}
	h := Histogram{bounds: slices.Sorted(maps.Keys(rates)), total: total}
	// A bound that only some pods have, as during a rollout, counts too few.
	most := 0.0
	for _, bound := range h.bounds {
		most = max(most, rates[bound])
		h.within = append(h.within, most)
	}
	h.total = max(h.total, most)
	return h
}

// Err says why buckets that were asked for could not be read.
func (h Histogram) Err() error { return h.err }

// Bounds returns the finite bounds of the buckets in milliseconds, in rising order. Never modify them.
func (h Histogram) Bounds() []float64 { return h.bounds }

// Quantile returns the time in milliseconds within which a share of the requests ended. It is what
// histogram_quantile gives, but for two things that make it a verdict on limit, the worst value allowed:
//
//   - If limit is a bucket's bound, the value is above it exactly when too few requests ended within it.
//   - A quantile beyond the last bound, which histogram_quantile gives as that bound, is above both it and limit.
func (h Histogram) Quantile(share, limit float64) kpi.Value {
	switch {
	case h.err != nil || len(h.bounds) == 0:
		return kpi.Unknown(h.err)
	case h.total == 0:
		return kpi.Unknown(kpi.ErrNaN)
	}
	rank := share * h.total
	bound := func(i int) float64 {
		if isBound(limit, h.bounds[i]) {
			return limit
		}
		return h.bounds[i]
	}
	at := slices.IndexFunc(h.within, func(within float64) bool { return within >= rank*(1-rounding) })
	var low, high, below, within float64
	switch last := len(h.bounds) - 1; {
	case at < 0:
		// The open bucket is drawn as ending at twice its start, so that a worse overload still reads as worse.
		low, below, within = max(bound(last), limit), h.within[last], h.total
		high = 2 * low
	case at == 0:
		high, within = bound(0), h.within[0]
	default:
		low, high, below, within = bound(at-1), bound(at), h.within[at-1], h.within[at]
	}
	return kpi.Known(min(max(low+(high-low)*(rank-below)/(within-below), math.Nextafter(low, high)), high))
}

func isBound(limit, bound float64) bool { return math.Abs(limit-bound) <= sameBound*bound }

// Exact reports whether limit is a bucket's bound.
func (h Histogram) Exact(limit float64) bool {
	return slices.ContainsFunc(h.bounds, func(bound float64) bool { return isBound(limit, bound) })
}

// Caveat says what it costs that limit is no bucket's bound, and names the nearest ones. It is
// empty if limit is one, or there are no buckets. It does not depend on the requests.
func (h Histogram) Caveat(share, limit float64) string {
	if len(h.bounds) == 0 || h.Exact(limit) {
		return ""
	}
	name := fmt.Sprintf("p%.4g", 100*share)
	above, _ := slices.BinarySearchFunc(h.bounds, limit, cmp.Compare)
	switch first := h.bounds[0]; {
	case above == len(h.bounds):
		return fmt.Sprintf("%.6g ms is above the last bucket's bound, %.6[2]g, so any %s beyond %.6[2]g counts as a miss; add a bucket at %.6[1]g",
			limit, h.bounds[above-1], name)
	case limit < share*first:
		return fmt.Sprintf("%.6g ms is below the first bucket's bound, %.6g, so the %s never reads less than %.4g and is always missed; use %.6[2]g, or add a bucket at %.6[1]g",
			limit, first, name, share*first)
	}
	nearest := fmt.Sprintf("the nearest bound, %.6g, is judged exactly", h.bounds[above])
	if above > 0 {
		nearest = fmt.Sprintf("the nearest bounds, %.6g and %.6g, are judged exactly", h.bounds[above-1], h.bounds[above])
	}
	cost := "the estimate is within 1% for a typical service"
	if actual := h.realQuantile(share, limit); actual < 0.99*limit {
		cost = fmt.Sprintf("a typical service reads %.6g at a real %s of %.4g, and is sized for that", limit, name, roundTo3(actual))
	}
	return fmt.Sprintf("%.6g ms is not a bucket's bound, so the %s is estimated: %s; %s", limit, name, cost, nearest)
}

// realQuantile returns the quantile at which these buckets read as limit, if latency is distributed
// exponentially, as a queue's is. A straight line across a bucket overstates such a falling tail.
func (h Histogram) realQuantile(share, limit float64) float64 {
	model := Histogram{bounds: h.bounds, within: make([]float64, len(h.bounds)), total: 1}
	low, high := 0.0, limit
	for range 20 {
		middle := (low + high) / 2
		for i, bound := range h.bounds {
			model.within[i] = 1 - math.Pow(1-share, bound/middle)
		}
		if reads, _ := model.Quantile(share, limit).Get(); reads > limit {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}

func roundTo3(number float64) float64 {
	scale := math.Pow(10, 2-math.Floor(math.Log10(number)))
	return math.Round(number*scale) / scale
}
