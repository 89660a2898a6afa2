package trace

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func week(t *testing.T, shape Shape, seed uint64) []float64 {
	load, err := Generate(shape, 7*24*time.Hour, seed)
	require.NoError(t, err)
	require.GreaterOrEqual(t, load.Length(), 7*24*time.Hour)
	return load.rates
}

func TestTheTimetableStepsOnWeekdaysOnly(t *testing.T) {
	rates := week(t, Timetable, 1)
	for day, want := range []float64{6.7, 6.7, 6.7, 6.7, 6.7, 1, 1} {
		eight := day*minutesPerDay + 8*60
		assert.InEpsilon(t, want, rates[eight]/rates[eight-1], 0.06, "day %d", day)
	}
}

func TestOnlyBurstsSurge(t *testing.T) {
	surges := func(shape Shape) (n int) {
		rates := week(t, shape, 1)
		for i := 3; i < len(rates); i++ {
			if rates[i] > 1.4*rates[i-3] {
				n, i = n+1, i+3
			}
		}
		return n
	}
	assert.InDelta(t, 7*8, surges(Bursts), 20)
	assert.Zero(t, surges(Daily))
	assert.Zero(t, surges(Flat))
	assert.Equal(t, week(t, Bursts, 1), week(t, Bursts, 1))
	assert.NotEqual(t, week(t, Bursts, 1), week(t, Bursts, 2))
}
