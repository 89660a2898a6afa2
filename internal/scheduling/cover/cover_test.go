package cover

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func bruteForce(options []Option, pods int) float64 {
	if pods <= 0 {
		return 0
	}
	best := math.Inf(1)
	if len(options) > 0 {
		for count := range options[0].Count + 1 {
			best = min(best, float64(count)*options[0].Cost+bruteForce(options[1:], pods-count*options[0].Pods))
		}
	}
	return best
}

func TestCheapestMatchesBruteForce(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		options := make([]Option, 1+random.IntN(4))
		for i := range options {
			options[i] = Option{Pods: random.IntN(7), Cost: 0.018 * float64(random.IntN(9)), Count: random.IntN(12)}
		}
		pods := random.IntN(90)
		taken, short := Cheapest(options, pods)
		room := 0
		for i, count := range taken {
			require.LessOrEqual(t, count, options[i].Count, "seed %d", seed)
			room += count * options[i].Pods
		}
		require.Equal(t, max(pods-room, 0), short, "seed %d", seed)
		require.InDelta(t, bruteForce(options, pods-short), Cost(options, taken), 1e-9, "seed %d", seed)
		require.Equal(t, short > 0, math.IsInf(bruteForce(options, pods), 1), "seed %d", seed)
	}
}

func TestTieGoesToMoreRoom(t *testing.T) {
	taken, _ := Cheapest([]Option{{Pods: 1, Cost: 0.036, Count: 9}, {Pods: 3, Cost: 0.072, Count: 9}}, 2)
	assert.Equal(t, []int{0, 1}, taken)
}
