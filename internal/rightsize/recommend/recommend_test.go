package recommend_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/rightsize/recommend"
	"github.com/trimtab-go/trimtab/kpi"
)

const mi = podsize.Mi

func summarize(hours float64, at func(hour float64) kpi.UseSample) recommend.Use {
	var samples []kpi.UseSample
	for since := time.Duration(0); since.Hours() <= hours; since += kpi.HistoryRange {
		samples = append(samples, at(since.Hours()))
		samples[len(samples)-1].Time = time.Unix(0, 0).Add(since)
	}
	return recommend.Summarize(samples)
}

func TestCPU(t *testing.T) {
	size := podsize.Size{Request: 1000, Limit: 2000}
	plain := recommend.Container{Original: size, Current: size, Min: 10, Max: 4000}
	probed := plain
	probed.StartTime = recommend.StartTime(&corev1.Container{
		StartupProbe: &corev1.Probe{PeriodSeconds: 5, FailureThreshold: 12}, LivenessProbe: &corev1.Probe{},
	})
	until := func(end, before, after float64) func(float64) kpi.UseSample {
		return func(hour float64) kpi.UseSample {
			if hour < end {
				return kpi.UseSample{CPU: kpi.Known(before)}
			}
			return kpi.UseSample{CPU: kpi.Known(after)}
		}
	}
	always := func(sample kpi.UseSample) func(float64) kpi.UseSample {
		return func(float64) kpi.UseSample { return sample }
	}
	for name, c := range map[string]struct {
		use       func(hour float64) kpi.UseSample
		container recommend.Container
		want      int64
	}{
		"a rare peak":               {until(1, 0.9, 0.1), plain, 115},
		"a busy day, a week ago":    {until(24, 0.4, 0.1), plain, 460},
		"a release that needs more": {until(166, 0.1, 0.4), plain, 460},
		"throttled":                 {always(kpi.UseSample{CPU: kpi.Known(0.1), Throttled: 0.5}), plain, 230},
		"a heavy start":             {always(kpi.UseSample{CPU: kpi.Known(0.01), StartCPU: 30}), plain, 100},
		"a heavy start and a probe": {always(kpi.UseSample{CPU: kpi.Known(0.01), StartCPU: 30}), probed, 500},
		"a start that bursts":       {always(kpi.UseSample{CPU: kpi.Known(0.01), StartCPU: 110}), probed, 1000},
		"at its limit":              {always(kpi.UseSample{CPU: kpi.Known(2), Throttled: 1}), plain, 2000},
	} {
		assert.Equal(t, podsize.Size{Request: c.want, Limit: 2000}, recommend.CPU(summarize(168, c.use), c.container), name)
	}
}

// A size that is fixed after any length of history must hold what the container uses in the week that follows.
func TestMemoryHoldsTheNextWeek(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		base, phase, hours := 50+500*random.Float64(), 24*random.Float64(), 24+72*random.Float64()
		daily, leak := float64(random.IntN(2))*base*random.Float64(), 0.0
		if daily == 0 {
			leak = float64(random.IntN(2)) * base * (0.01 + 0.05*random.Float64())
		}
		// Releases restart the container daily, and then stop.
		course := func(hour float64) float64 {
			age := math.Mod(hour+phase, 24)
			if hour > hours {
				age = math.Mod(hours+phase, 24) + hour - hours
			}
			return mi * (base + daily*(1+math.Sin(2*math.Pi*(hour+phase)/24))/2 + leak*age)
		}
		use := summarize(hours, func(hour float64) kpi.UseSample {
			return kpi.UseSample{Memory: kpi.Known(course(hour) * (0.98 + 0.04*random.Float64()))}
		})
		original := podsize.Size{Request: 16 << 30, Limit: 32 << 30}
		size := recommend.Memory(use, recommend.Container{Original: original, Current: original, Max: 8 << 30, LowerLimits: true})
		var peak float64
		for hour := hours; hour < hours+168; hour++ {
			peak = max(peak, 1.02*course(hour))
		}
		assert.Greater(t, float64(size.Limit), peak)
		assert.Less(t, float64(size.Request), 2*peak, "base %v, daily %v, leak %v", base, daily, leak)
		if leak == 0 {
			assert.Greater(t, float64(size.Request), peak)
		}
	}
}

func TestADailyWaveIsNoLeak(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for hours := 24.0; hours <= 50; hours++ {
		for phase := 0.0; phase < 24; phase += 3 {
			use := summarize(hours, func(hour float64) kpi.UseSample {
				return kpi.UseSample{Memory: kpi.Known((250 + 50*math.Sin(2*math.Pi*(hour+phase)/24)) * (1 + 0.05*random.Float64()))}
			})
			assert.Zero(t, use.Leak, "%v hours from %v:00", hours, phase)
		}
	}
}

func TestALeakGetsRoomInTheRequest(t *testing.T) {
	original := podsize.Size{Request: 2000 * mi}
	request := func(restartEvery float64) int64 {
		use := summarize(40, func(hour float64) kpi.UseSample {
			return kpi.UseSample{Memory: kpi.Known(mi * (100 + 5*math.Mod(hour, restartEvery)))}
		})
		return recommend.Memory(use, recommend.Container{Original: original, Current: original}).Request / mi
	}
	assert.InDelta(t, 100+5*(40+168), request(1000), 2, "a week")
	assert.InDelta(t, 100+5*(20+24), request(20), 2, "a day, if it restarts")
}

func TestMaxMemoryBoundsOnlyRises(t *testing.T) {
	original := podsize.Size{Request: 4096 * mi, Limit: 4096 * mi}
	c := recommend.Container{Original: original, Current: original, Max: 1024 * mi}
	assert.EqualValues(t, 2300*mi, recommend.Memory(recommend.Use{PeakMemory: 2000 * mi}, c).Request)
	assert.Equal(t, original, recommend.AfterKill(recommend.Use{}, c, original))
}
