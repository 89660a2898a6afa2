// Package scrape gives a simulated service's KPIs as a Prometheus would.
package scrape

import (
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/service"
)

// Config describes how a service is scraped and queried.
type Config struct {
	// Interval is the time between scrapes, and Range that of the queries' rate().
	Interval, Range time.Duration
	// Lag is how far behind the present the queries are evaluated.
	Lag time.Duration
	// Buckets are the rising upper bounds of the latency histogram, in seconds.
	Buckets []float64
	// CPUUse is false if cAdvisor is not scraped.
	CPUUse bool
}

// Defaults has the buckets of Prometheus's Go client.
func Defaults() Config {
	return Config{
		Interval: 30 * time.Second, Range: time.Minute, Lag: 15 * time.Second, CPUUse: true,
		Buckets: []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10},
	}
}

type sample struct {
	at time.Duration
	// buckets are cumulative counters, and the last is that of +Inf.
	buckets    []float64
	cpuSeconds map[*service.Pod]float64
}

// Store holds the samples of one service. Each query's second result is false if it has no series.
type Store struct {
	config   Config
	now      time.Duration
	counters []float64
	samples  []sample
}

// New returns a store with no samples.
func New(config Config) *Store {
	return &Store{config: config, counters: make([]float64, len(config.Buckets)+1)}
}

// Record counts a step that ends now, and scrapes if that is due. completed has the
// step's requests within each bucket's bound, and then their total.
func (s *Store) Record(now time.Duration, completed []float64, pods []*service.Pod) {
	s.now = now
	for i, count := range completed {
		s.counters[i] += count
	}
	if now%s.config.Interval != 0 {
		return
	}
	taken := sample{at: now, buckets: slices.Clone(s.counters), cpuSeconds: make(map[*service.Pod]float64, len(pods))}
	for _, pod := range pods {
		taken.cpuSeconds[pod] = pod.CPUSeconds
	}
	oldest := now - s.config.Lag - max(s.config.Range, cpuRange)
	s.samples = append(slices.DeleteFunc(s.samples, func(old sample) bool { return old.at <= oldest }), taken)
}

// within returns the samples that a range selector sees. As in Prometheus 3, its start is left out.
func (s *Store) within(length time.Duration) []sample {
	end := s.now - s.config.Lag
	after := func(t time.Duration) (i int) {
		for i < len(s.samples) && s.samples[i].at <= t {
			i++
		}
		return i
	}
	return s.samples[after(end-length):after(end)]
}

// rates is rate() of each bucket, which needs two samples.
func (s *Store) rates() []float64 {
	samples := s.within(s.config.Range)
	if len(samples) < 2 {
		return nil
	}
	first, last := samples[0], samples[len(samples)-1]
	rates := make([]float64, len(first.buckets))
	for i := range rates {
		rates[i] = (last.buckets[i] - first.buckets[i]) / (last.at - first.at).Seconds()
	}
	return rates
}

// Throughput is the completed requests a second.
func (s *Store) Throughput() (float64, bool) {
	rates := s.rates()
	if rates == nil {
		return 0, false
	}
	return rates[len(rates)-1], true
}

// Quantile is histogram_quantile, in seconds: linear within a bucket, at most the
// highest bound, and NaN with no requests.
func (s *Store) Quantile(q float64) (float64, bool) {
	rates := s.rates()
	if rates == nil {
		return 0, false
	}
	rank := q * rates[len(rates)-1]
	if rank == 0 {
		return math.NaN(), true
	}
	var low, below float64
	for i, high := range s.config.Buckets {
		if rates[i] >= rank {
			return low + (high-low)*(rank-below)/(rates[i]-below), true
		}
		low, below = high, rates[i]
	}
	return low, true
}

// cpuRange is that of the default query for CPU use.
const cpuRange = 3 * time.Minute

// CPUUse follows the default query: the mean irate() of those ready pods that have
// two samples, times the number of ready pods. A nil pod is one that has yet to serve.
func (s *Store) CPUUse(ready []*service.Pod) (float64, bool) {
	samples := s.within(cpuRange)
	if !s.config.CPUUse || len(samples) < 2 {
		return 0, false
	}
	before, last := samples[len(samples)-2], samples[len(samples)-1]
	var seconds, sampled float64
	for _, pod := range ready {
		from, had := before.cpuSeconds[pod]
		if to, has := last.cpuSeconds[pod]; had && has {
			seconds += to - from
			sampled++
		}
	}
	if sampled == 0 {
		return 0, false
	}
	return seconds / (last.at - before.at).Seconds() / sampled * float64(len(ready)), true
}
