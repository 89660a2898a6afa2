package lke_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func TestTheTiersNodeLimit(t *testing.T) {
	for enterprise, most := range map[bool]int{false: 250, true: 500} {
		w := newWorld(t, fake.LKEOptions{Enterprise: enterprise}, emptyGroup)
		require.Zero(t, w.provider.MaxNodes())
		w.AddPool(pool.Spec{Type: large, Count: most - 1})
		w.grow()
		require.Equal(t, most, w.provider.MaxNodes())
		_, err := w.group(small).Grow(w.ctx, 1)
		require.ErrorContains(t, err, fmt.Sprintf("at most %d nodes", most))
	}
}
