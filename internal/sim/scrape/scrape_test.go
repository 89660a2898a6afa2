package scrape

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/internal/sim/service"
)

const step = 15 * time.Second

func twoBuckets(interval, length, lag time.Duration) *Store {
	return New(Config{Interval: interval, Range: length, Lag: lag, Buckets: []float64{0.1, 0.25}, CPUUse: true})
}

func TestQuantileIsThatOfPrometheus(t *testing.T) {
	for name, tc := range map[string]struct {
		completed []float64
		want      float64
	}{
		"the first bucket starts at 0":      {[]float64{100, 100, 100}, 0.095},
		"linear within a bucket":            {[]float64{90, 100, 100}, 0.175},
		"flat while all are in one bucket":  {[]float64{0, 100, 100}, 0.2425},
		"never above the last finite bound": {[]float64{0, 50, 100}, 0.25},
	} {
		s := twoBuckets(step, time.Minute, 0)
		s.Record(step, tc.completed, nil)
		s.Record(2*step, tc.completed, nil)
		got, _ := s.Quantile(0.95)
		assert.InDelta(t, tc.want, got, 1e-9, name)
	}

	idle := twoBuckets(step, time.Minute, 0)
	idle.Record(step, make([]float64, 3), nil)
	idle.Record(2*step, make([]float64, 3), nil)
	got, ok := idle.Quantile(0.95)
	assert.True(t, ok && math.IsNaN(got), "an idle service has a series, of NaN")
}

func TestAStepInLoadShowsLateAndGradually(t *testing.T) {
	const none = -1
	for name, tc := range map[string]struct {
		store *Store
		want  []float64
	}{
		"a scrape each step":    {twoBuckets(step, 3*step, 0), []float64{20, 30, 30, 30, 30}},
		"with a lag":            {twoBuckets(step, 3*step, 2*step), []float64{10, 10, 20, 30, 30}},
		"a scrape in two steps": {twoBuckets(2*step, 4*step, 0), []float64{10, 30, 30, 30, 30}},
		"a long range":          {twoBuckets(step, 6*step, 0), []float64{14, 18, 22, 26, 30}},
		"too short a range":     {twoBuckets(2*step, 3*step, 0), []float64{none, 30, none, 30, none}},
	} {
		var got []float64
		for i := 1; i <= 25; i++ {
			requests := 10 * step.Seconds()
			if i > 20 {
				requests *= 3
			}
			tc.store.Record(time.Duration(i)*step, []float64{0, 0, requests}, nil)
			rate, ok := tc.store.Throughput()
			if !ok {
				rate = none
			}
			got = append(got, rate)
		}
		assert.InDeltaSlice(t, tc.want, got[20:], 1e-9, name)
	}
}

func TestPodsWithNoSamplesCountAsTheMean(t *testing.T) {
	s := twoBuckets(step, time.Minute, 0)
	busy, quiet, young := &service.Pod{}, &service.Pod{}, &service.Pod{}
	s.Record(step, nil, []*service.Pod{busy, quiet})
	busy.CPUSeconds, quiet.CPUSeconds = 0.9*15, 0.3*15
	s.Record(2*step, nil, []*service.Pod{busy, quiet, young})

	cores, _ := s.CPUUse([]*service.Pod{busy, quiet, young, nil})
	assert.InDelta(t, 4*0.6, cores, 1e-9)
	_, ok := s.CPUUse([]*service.Pod{young})
	assert.False(t, ok)
	s.config.CPUUse = false
	_, ok = s.CPUUse([]*service.Pod{busy})
	assert.False(t, ok)
}
