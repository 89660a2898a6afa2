// Package billing works out what Linode charges for a machine: every started hour, up to a cap in each calendar month.
package billing

import "time"

// Price is in dollars. A Monthly of 0 is no cap.
type Price struct{ Hourly, Monthly float64 }

// MonthEnd is when the month of a time ends. Linode does not publish the time zone of its months, so they are taken in UTC.
func MonthEnd(t time.Time) time.Time {
	year, month, _ := t.UTC().Date()
	return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
}

// Between is the charge for those hours of a machine that start at or after from, and before to.
func (p Price) Between(created, from, to time.Time) (dollars float64) {
	hoursBefore := func(t time.Time) float64 { return float64((max(t.Sub(created), 0) + time.Hour - 1) / time.Hour) }
	if from.Before(created) {
		from = created
	}
	for from.Before(to) {
		end := MonthEnd(from)
		earlier := hoursBefore(end.AddDate(0, -1, 0))
		if to.Before(end) {
			end = to
		}
		dollars += p.ofMonth(hoursBefore(end)-earlier) - p.ofMonth(hoursBefore(from)-earlier)
		from = end
	}
	return dollars
}

// Waived is what the cap takes off the price of those hours. It is exactly 0 unless they reach the cap.
func (p Price) Waived(created, from, to time.Time) float64 {
	return Price{Hourly: p.Hourly}.Between(created, from, to) - p.Between(created, from, to)
}

// ofMonth is the charge for so many hours in one month.
func (p Price) ofMonth(hours float64) float64 {
	if p.Monthly > 0 {
		return min(hours*p.Hourly, p.Monthly)
	}
	return hours * p.Hourly
}
