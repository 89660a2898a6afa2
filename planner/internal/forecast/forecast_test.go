package forecast

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	interval = 15 * time.Second
	horizon  = 4 * time.Minute
	day      = int(24 * time.Hour / interval)
	ahead    = int(horizon / interval)
)

func at(i int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(i) * interval) }

func follow(steps int, load func(int) float64) (last Forecast) {
	var f Forecaster
	for i := range steps {
		last = f.Observe(Measurement{Time: at(i), Value: load(i)}, horizon, time.Minute)
	}
	return last
}

func TestTrendIsCarriedForward(t *testing.T) {
	wave := func(i int) float64 { return 500 + 300*math.Sin(2*math.Pi*float64(i)/480) }
	got := follow(day+1, wave) // ends on the steepest rise, 63 over the horizon
	assert.InDelta(t, wave(day+ahead), got.Peak, 25)
}

func TestSpikeInNoiseIsNotChased(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	got := follow(day+1, func(i int) float64 {
		if i == day {
			return 900
		}
		return 500 + 100*random.NormFloat64()
	})
	assert.Less(t, got.Peak, 720.0)
}

func TestSpreadFollowsTheErrors(t *testing.T) {
	spread := func(noise float64) float64 {
		random := rand.New(rand.NewPCG(1, 0))
		return follow(day, func(int) float64 { return 500 + noise*random.NormFloat64() }).Spread
	}
	assert.Less(t, spread(0), 2.0)
	assert.InDelta(t, 4, spread(80)/spread(20), 1)
}

func TestIdlenessAndGapsStayFinite(t *testing.T) {
	var f Forecaster
	for i, now := 0, 0; i < 3000; i, now = i+1, now+1 {
		load := float64(i / 500 % 2 * 1000)
		now += map[int]int{700: 10_000, 1700: -5000}[i]
		got := f.Observe(Measurement{Time: at(now), Value: load}, horizon, time.Minute)
		if !assert.True(t, got.Peak >= 0 && got.Peak <= 2000 && got.Spread >= 0 && got.Spread < 2000, "step %d: %+v", i, got) {
			return
		}
	}
}

func TestBudgetIsKeptWhateverTheErrors(t *testing.T) {
	for name, draw := range map[string]func(*rand.Rand) float64{
		"light tail": (*rand.Rand).Float64,
		"heavy tail": (*rand.Rand).ExpFloat64,
	} {
		var budget Headroom
		random, missed := rand.New(rand.NewPCG(1, 0)), 0
		const minutes = 60_000
		for range minutes {
			cause := None
			if 100+4*draw(random) > budget.Bound(Forecast{Peak: 100, Spread: 4}, 0.01) {
				cause = Underestimate
				missed++
			}
			budget.Spend(1, cause, 0.01)
		}
		assert.InDelta(t, 0.0065, float64(missed)/minutes, 0.003, name)
	}
}
