package lke_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func TestOrderTagsAreFewAndNeverShared(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	w.add(large)
	seen := map[string]bool{}
	for round := range 12 {
		if round%2 == 0 {
			w.restart(emptyGroup)
		}
		for range 2 {
			_, err := w.group(small).Grow(w.ctx, 1+round*2)
			require.NoError(t, err)
		}
		live := map[string]bool{}
		for _, p := range w.Pools()[1:] {
			live[p.Tags[1]], seen[p.Tags[1]] = true, true
		}
		require.Len(t, live, len(w.Pools())-1)
		require.NoError(t, w.group(small).Remove(w.ctx, members(w.group(small))...))
	}
	require.Len(t, seen, 46, "as many as the most pools at one time, for 288 orders")
}

func TestAnOldPoolInAStaleListIsNotTakenForALostOrder(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	w.add(large)
	group := w.group(small)
	_, err := group.Grow(w.ctx, 32)
	require.NoError(t, err)
	w.FreezeLists(time.Minute)
	require.NoError(t, group.Remove(w.ctx, members(group)...))
	w.Fail(fake.LKECreatePool, 1, fake.LKELostRequest())
	made, err := group.Grow(w.ctx, 1)
	require.ErrorIs(t, err, pool.ErrUncertain)
	require.Empty(t, made)
}
