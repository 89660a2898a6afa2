package world

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/input/cronwindow"
)

func TestBaselinesGetTheSchedulesToo(t *testing.T) {
	window := func(start string, least, most *int32) Window {
		times, err := cronwindow.Parse(start, 2*time.Hour, "")
		require.NoError(t, err)
		return Window{v1alpha1.Schedule{MinReplicas: least, MaxReplicas: most}, times}
	}
	s := Service{MinReplicas: 2, MaxReplicas: 20, Windows: []Window{window("0 1 * * *", nil, new(int32(0))), window("0 2 * * *", new(int32(9)), nil)}}
	for minute, want := range map[int][2]int{59: {2, 20}, 60: {0, 0}, 109: {0, 0}, 110: {9, 20}, 239: {9, 20}, 240: {2, 20}} {
		least, most := s.ReplicaBounds(time.Date(2026, 1, 5, 0, minute, 0, 0, time.UTC), 10*time.Minute)
		assert.Equal(t, want, [2]int{least, most}, "minute %d", minute)
	}
}
