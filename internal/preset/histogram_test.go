package preset

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/kpi"
)

// inSeconds makes a histogram from the rate within each le.
func inSeconds(rates map[string]float64) Histogram {
	var reply []kpi.Series
	for le, rate := range rates {
		reply = append(reply, kpi.Series{Labels: map[string]string{"le": le}, Value: kpi.Known(rate)})
	}
	return newHistogram(reply, seconds)
}

func quantile(t *testing.T, h Histogram, share, limit float64) float64 {
	t.Helper()
	value := h.Quantile(share, limit)
	require.NoError(t, value.Err())
	number, _ := value.Get()
	return number
}

func TestOnABoundTheValueGivesTheVerdictOfTheCounts(t *testing.T) {
	// Neither 1.001 nor 2.007 times 1000 is whole in floating point, and they err to opposite sides.
	les, limits := []string{"0.1", "0.246065832", "1.001", "2.007", "5"}, []float64{100, 246.066, 1001, 2007, 5000}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		percent := []int{50, 90, 95, 99}[random.IntN(4)]
		total, within, counts := 100*(1+random.IntN(1000)), 0, make([]int, len(les))
		rates := map[string]float64{"+Inf": float64(total) / 60}
		for i, le := range les {
			// Most counts are within a request of the rank, where rounding would show.
			next := []int{within, total*percent/100 - 1 + random.IntN(3), random.IntN(total + 1)}[random.IntN(3)]
			within = max(within, next)
			counts[i], rates[le] = within, float64(within)/60
		}
		h := inSeconds(rates)
		for i, limit := range limits {
			require.Empty(t, h.Caveat(float64(percent)/100, limit))
			require.Equal(t, 100*counts[i] >= percent*total, quantile(t, h, float64(percent)/100, limit) <= limit,
				"p%d against %v, with %v of %d", percent, limit, counts, total)
		}
	}
}

func TestTheValueRisesWithLatencyAlsoBeyondTheLastBound(t *testing.T) {
	previous := 0.0
	for p95 := 50.0; p95 < 50000; p95 *= 1.1 {
		rates := map[string]float64{}
		for _, bound := range []float64{0.1, 0.3, 1.2, 5, math.Inf(1)} {
			rates[strconv.FormatFloat(bound, 'f', -1, 64)] = 1 - math.Pow(0.05, 1000*bound/p95)
		}
		value := quantile(t, inSeconds(rates), 0.95, 300)
		require.Greater(t, value, previous, "at a real p95 of %v", p95)
		previous = value
		assert.Equal(t, p95 > 5000, quantile(t, inSeconds(rates), 0.95, 8000) > 8000, "what no bucket shows to be met is missed")
	}
}

func TestOddHistograms(t *testing.T) {
	upgraded := inSeconds(map[string]float64{"0.5": 0, "1": 6, "1.0": 4, "+Inf": 10})
	assert.InDelta(t, 975, quantile(t, upgraded, 0.95, 1000), 1e-9, "both spellings of a bound count")
	rolling := inSeconds(map[string]float64{"0.1": 8, "0.2": 5, "0.3": 10, "+Inf": 10})
	assert.InDelta(t, 275, quantile(t, rolling, 0.95, 300), 1e-9, "a bound that only some pods have")

	for want, rates := range map[error][]map[string]float64{
		ErrNoBuckets:        {{}, {"+Inf": 1}, {"1": 1}, {"": 1, "fast": 1}},
		kpi.ErrNaN:          {{"1": 0, "+Inf": 0}, {"1": math.NaN(), "+Inf": 1}},
		kpi.ErrInvalidQuery: {{"1": -1, "+Inf": 1}},
	} {
		for _, each := range rates {
			assert.ErrorIs(t, inSeconds(each).Quantile(0.95, 1000).Err(), want, "%v", each)
		}
	}
}

func TestTheCaveatGivesTheCostAndTheNearestBounds(t *testing.T) {
	idle := func(les ...string) Histogram {
		rates := map[string]float64{"+Inf": 0}
		for _, le := range les {
			rates[le] = 0
		}
		return inSeconds(rates)
	}
	traefik := idle("0.1", "0.3", "1.2", "5")
	assert.Equal(t, "200 ms is not a bucket's bound, so the p95 is estimated: a typical service reads 200 at a real p95 of 150, and is sized for that; "+
		"the nearest bounds, 100 and 250, are judged exactly", idle("0.05", "0.1", "0.25", "0.5").Caveat(0.95, 200))
	assert.Contains(t, traefik.Caveat(0.95, 200), "a real p95 of 130")
	assert.Contains(t, traefik.Caveat(0.95, 50), "never reads less than 95 and is always missed; use 100, or add a bucket at 50")
	assert.Contains(t, traefik.Caveat(0.5, 80), "the nearest bound, 100, is")
	assert.Contains(t, traefik.Caveat(0.99, 8000), "any p99 beyond 5000 counts as a miss; add a bucket at 8000")
	assert.Contains(t, idle("0.178956969", "0.20132659").Caveat(0.95, 200), "within 1% for a typical service; the nearest bounds, 178.957 and 201.327")
}
