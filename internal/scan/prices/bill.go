package prices

import (
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/pool"
)

// HoursPerMonth is a twelfth of a year.
const HoursPerMonth = 730

// Life is the steps in which a machine existed: from From up to, but not including, To.
type Life struct {
	Price    pool.Price
	From, To int
}

// Bill is what some machines cost.
type Bill struct {
	// Monthly is in dollars, for a month that is like the span.
	Monthly float64
	// Nodes and Hourly are the machines that were billed in each step, and their dollars an hour.
	Nodes, Hourly []float64
}

// BillOf prices the steps from 0 up to steps. Every started hour is billed. As many machines of a price as
// were always there cost their monthly cap, even if one replaced another, and the rest are billed by the hour.
func BillOf(lives []Life, steps int, step time.Duration) Bill {
	perHour := int(time.Hour / step)
	var order []pool.Price
	counts := map[pool.Price][]float64{}
	for _, life := range lives {
		if counts[life.Price] == nil {
			order, counts[life.Price] = append(order, life.Price), make([]float64, steps)
		}
		hours := (max(life.To-life.From, 1) + perHour - 1) / perHour
		for i := max(life.From, 0); i < min(life.From+hours*perHour, steps); i++ {
			counts[life.Price][i]++
		}
	}
	bill := Bill{Nodes: make([]float64, steps), Hourly: make([]float64, steps)}
	for _, price := range order {
		always, whole := slices.Min(counts[price]), price.Hourly*HoursPerMonth
		if price.Monthly > 0 {
			bill.Monthly += always * min(price.Monthly, whole)
		} else {
			bill.Monthly += always * whole
		}
		for i, count := range counts[price] {
			bill.Monthly += (count - always) * whole / float64(steps)
			bill.Nodes[i] += count
			bill.Hourly[i] += count * price.Hourly
		}
	}
	return bill
}
