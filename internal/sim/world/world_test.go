package world

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/sim/trace"
)

func generated(change func(*Options)) (*World, error) {
	options := Defaults()
	change(&options)
	return New(trace.Generated(), options)
}

func TestWarmUpIsADayOrAQuarterOfAShortRun(t *testing.T) {
	for days, want := range map[float64]time.Duration{7: Day, 2: Day, 1.5: 9 * time.Hour, 0.25: 90 * time.Minute} {
		w, err := generated(func(o *Options) { o.Days = days })
		require.NoError(t, err)
		assert.Equal(t, want, time.Duration(w.WarmUp)*Step)
		assert.Len(t, w.Services[0].Rates, int(min(days, 2)*float64(Day/Step)))
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"peak is NaN":         func(o *Options) { o.Peak = math.NaN() },
		"days is -1":          func(o *Options) { o.Days = -1 },
		"objective is 0s":     func(o *Options) { o.Objective = 0 },
		"service-time is 1h":  func(o *Options) { o.Service.CPUTime = time.Hour },
		"workers is 0":        func(o *Options) { o.Service.Workers = 0 },
		"bottleneck is +Inf":  func(o *Options) { o.Service.Bottleneck = math.Inf(1) },
		"lasts 2 days, so sk": func(o *Options) { o.SkipDays = 2 },
	} {
		_, err := generated(change)
		assert.ErrorContains(t, err, want)
	}
}

func TestScoreLeavesOutTheWarmUp(t *testing.T) {
	w, err := generated(func(o *Options) { o.Days, o.Peak = 400.0/(24*60), 10 })
	require.NoError(t, err)
	pods := [][]*Pod{{{Request: 2000}, {Request: 2000}}}
	run := w.NewRun()
	for !run.Done() {
		fleet := Fleet{Ready: pods, Bill: float64(run.Step()/240 + 1)}
		// One step with no pods loses a quarter of its minute's requests.
		if minute := run.Step() / StepsPerMinute; run.Step()%StepsPerMinute == 2 && (minute == 99 || minute >= 397) {
			fleet.Ready = [][]*Pod{nil}
		}
		run.Serve(fleet)
	}
	result := run.Result("run", "")
	assert.InDelta(t, 1.0, result.ViolatedPercent, 0, "3 of the 300 minutes after the warm-up")
	assert.InDelta(t, 5.0, result.Dollars, 0, "the hours that start at minutes 120 to 360")
	assert.True(t, result.Services[0].Minutes[99].Violated)
}

func TestSpeedHalvesMidway(t *testing.T) {
	w, err := generated(func(o *Options) { o.HalveSpeed = true })
	require.NoError(t, err)
	assert.Equal(t, 20*time.Millisecond, w.Services[0].CPUTime(w.Steps()/2-1))
	assert.Equal(t, 40*time.Millisecond, w.Services[0].CPUTime(w.Steps()/2))
}
