package service

import "math"

// A float's exponent and the first bits of its fraction are its bucket, which
// gives buckets about 1% wide with no logarithm. They run from 2^-8 s, which is
// less than the fixed delay, to 2^8 s.
const (
	bucketShift = 52 - 6
	firstBucket = (1023 - 8) << 6
	buckets     = 16 << 6
)

// histogram counts latencies in seconds.
type histogram [buckets]uint32

func (h *histogram) add(seconds float64) {
	h[min(math.Float64bits(seconds)>>bucketShift-firstBucket, buckets-1)]++
}

// quantile is NaN if the histogram is empty, as it is in Prometheus.
func (h *histogram) quantile(q float64, total int) float64 {
	rank := q * float64(total)
	for i, count := range h {
		if count > 0 && rank <= float64(count) {
			low, high := lowerEdge(i), lowerEdge(i+1)
			return low + (high-low)*rank/float64(count)
		}
		rank -= float64(count)
	}
	return math.NaN()
}

func lowerEdge(bucket int) float64 {
	return math.Float64frombits(uint64(bucket+firstBucket) << bucketShift)
}

func (h *histogram) plus(other *histogram) *histogram {
	sum := *h
	for i, count := range other {
		sum[i] += count
	}
	return &sum
}

// cumulative returns the count up to each of the rising bounds, and then the total.
func (h *histogram) cumulative(bounds []float64) []float64 {
	counts := make([]float64, len(bounds)+1)
	var total float64
	next := 0
	for i, count := range h {
		if count == 0 {
			continue
		}
		low, high := lowerEdge(i), lowerEdge(i+1)
		for ; next < len(bounds) && bounds[next] < high; next++ {
			counts[next] = total + float64(count)*max(0, bounds[next]-low)/(high-low)
		}
		total += float64(count)
	}
	for ; next < len(counts); next++ {
		counts[next] = total
	}
	return counts
}
