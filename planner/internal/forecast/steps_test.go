package forecast

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const nine = 9 * day / 24

// beforeNine follows the days, and returns the forecast two minutes before 09:00 on the last.
func beforeNine(days int, demand func(i int) Measurement) float64 {
	var f Forecaster
	var last Forecast
	for i := range (days-1)*day + nine - ahead/2 {
		measured := demand(i)
		measured.Time = at(i)
		last = f.Observe(measured, horizon, time.Minute)
	}
	return last.Peak
}

func busyAtNine(on func(dayNumber int) bool) func(int) Measurement {
	return func(i int) Measurement {
		if on(i/day) && i%day >= nine && i%day < 2*nine {
			return Measurement{Value: 400}
		}
		return Measurement{Value: 100}
	}
}

func TestStepsThatKeepATimetableAreForecast(t *testing.T) {
	weekdays := busyAtNine(func(d int) bool { return d%7 < 5 })
	assert.InDelta(t, 400, beforeNine(2, weekdays), 20, "the first Tuesday")
	assert.InDelta(t, 400, beforeNine(8, weekdays), 20, "Monday, after two quiet days")
	assert.InDelta(t, 400, beforeNine(8, busyAtNine(func(d int) bool { return d%7 == 0 })), 20, "once a week")
	assert.InDelta(t, 100, beforeNine(27, weekdays), 20, "a Saturday, once weekends have been seen")
}

func TestSpikesAtRandomTimesLoseTheirCredit(t *testing.T) {
	random, until := rand.New(rand.NewPCG(1, 0)), 0
	got := beforeNine(2, func(i int) Measurement {
		if i == nine || i < day && random.IntN(200) == 0 {
			until = i + 12
		}
		if i < until {
			return Measurement{Value: 300}
		}
		return Measurement{Value: 100}
	})
	assert.Less(t, got, 130.0)
}

func TestDemandThatWasOnlyALowerBoundIsRaisedAfterwards(t *testing.T) {
	got := beforeNine(2, func(i int) Measurement {
		if i >= nine && i < nine+60 {
			return Measurement{Value: 130, LowerBound: true}
		}
		return busyAtNine(func(int) bool { return true })(i)
	})
	assert.InDelta(t, 400, got, 20)
}

func TestHistoryKeepsOneWeek(t *testing.T) {
	var h history
	for i := range 9 * minutesPerDay {
		h.record(at(4*i), float64(1+i))
	}
	assert.Len(t, h.Minutes, 2*minutesKept)
	assert.InEpsilon(t, 2*minutesPerDay, h.at(h.Last-7*minutesPerDay), 0.005)
}

func TestColdStartsBuyRoomAndKeepPodsLonger(t *testing.T) {
	var starts, underestimates Headroom
	starts.Spend(10, ColdStart, 0.01)
	underestimates.Spend(10, Underestimate, 0.01)
	smooth := Forecast{Peak: 100}
	assert.Greater(t, starts.Bound(smooth, 0.01), 1.5*underestimates.Bound(smooth, 0.01))
	assert.Positive(t, starts.Hold())
	assert.Zero(t, underestimates.Hold())
}
