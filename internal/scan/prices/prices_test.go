package prices

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake/fakelke"
	"github.com/trimtab-go/trimtab/pool"
)

func TestBuiltInAgreesWithTheFake(t *testing.T) {
	for _, want := range fakelke.Plans() {
		got, found := BuiltIn().Find(want.ID)
		require.True(t, found, want.ID)
		assert.InDelta(t, want.PriceIn("br-gru").Hourly, got.PriceIn("br-gru").Hourly, 0.001, want.ID)
		want.RegionPrices, got.RegionPrices = nil, nil
		assert.Equal(t, want, got)
	}
}

func TestBillOf(t *testing.T) {
	const day = 24 * 12
	price := pool.Price{Hourly: 0.072, Monthly: 48}
	for name, c := range map[string]struct {
		lives []Life
		want  float64
	}{
		"always there":       {[]Life{{price, -5, day}}, 48},
		"no cap":             {[]Life{{pool.Price{Hourly: 1}, 0, day}}, 730},
		"replaced":           {[]Life{{price, 0, day / 2}, {price, day / 2, day}}, 48},
		"half of the day":    {[]Life{{price, 0, day / 2}}, 0.072 * 730 / 2},
		"five minutes a day": {[]Life{{price, 7, 8}}, 0.072 * 730 / 24},
	} {
		assert.InDelta(t, c.want, BillOf(c.lives, day, 5*time.Minute).Monthly, 1e-9, name)
	}
}
