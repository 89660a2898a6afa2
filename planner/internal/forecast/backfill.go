package forecast

import (
	"slices"
	"time"
)

// Backfill gives the daily pattern what the demand was before it was observed. Each measurement
// is the mean of the span that ends at its time, and they are in order. It must follow an Observe.
//
// The errors and the regression learn nothing from it: such means are smoother than the demand, and would leave too little headroom.
func (f *Forecaster) Backfill(past []Measurement, span time.Duration) {
	week := &f.Week
	week.Minutes = slices.Insert(week.Minutes, 0, make([]byte, max(2*minutesKept-len(week.Minutes), 0))...)
	for _, each := range past {
		for minute := minuteOf(each.Time.Add(-span)); minute < minuteOf(each.Time); minute++ {
			if week.at(minute) == 0 {
				week.set(minute, each.Value)
			}
		}
	}
	f.patternMinute = 0
}
