package billing_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/internal/scheduling/billing"
)

func TestBetween(t *testing.T) {
	day := func(month time.Month, day int) time.Time { return time.Date(2026, month, day, 0, 0, 0, 0, time.UTC) }
	jan1, feb1, capped := day(1, 1), day(2, 1), billing.Price{Hourly: 0.072, Monthly: 48}
	for name, test := range map[string]struct {
		price             billing.Price
		created, from, to time.Time
		dollars, waived   float64
	}{
		"a started hour":            {capped, jan1, time.Time{}, jan1.Add(time.Second), 0.072, 0},
		"before it was made":        {capped, feb1, jan1, feb1, 0, 0},
		"a whole month":             {capped, jan1, jan1, feb1, 48, 744*0.072 - 48},
		"the hour that reaches it":  {capped, jan1, jan1.Add(666 * time.Hour), jan1.Add(667 * time.Hour), 0.048, 0.024},
		"the last days":             {capped, day(0, 10), day(1, 29), feb1, 0, 72 * 0.072},
		"the cap starts afresh":     {capped, jan1, day(1, 31), day(2, 2), 24 * 0.072, 24 * 0.072},
		"a month across two":        {capped, day(1, 15), jan1, day(2, 15), 744 * 0.072, 0},
		"a year":                    {capped, jan1, jan1, day(13, 1), 12 * 48, 8760*0.072 - 12*48},
		"a plan that has no cap":    {billing.Price{Hourly: 1}, jan1, jan1, feb1, 744, 0},
		"a clock in any other zone": {capped, jan1, jan1, feb1.In(time.FixedZone("", -5*3600)), 48, 744*0.072 - 48},
	} {
		assert.InDelta(t, test.dollars, test.price.Between(test.created, test.from, test.to), 1e-9, name)
		assert.InDelta(t, test.waived, test.price.Waived(test.created, test.from, test.to), 1e-9, name)
	}
}
