package fakelke

import (
	"math"
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/billing"
	"github.com/trimtab-go/trimtab/pool"
)

// Plans returns the default catalogue, at Linode's prices of July 2024:
// g6-standard-1, -2, -4, -6 and -8, g6-dedicated-2 and -4, g7-premium-2, g7-highmem-1
// and g1-gpu-rtx6000-1. All but the last cost more in the regions id-cgk and br-gru.
func Plans() []pool.Plan {
	plan := func(id, class string, cpus, memoryGiB, diskGiB int, monthly, hourly float64) pool.Plan {
		dearer := func(factor float64) pool.Price {
			return pool.Price{Hourly: math.Round(hourly*factor*1000) / 1000, Monthly: math.Round(monthly*factor*100) / 100}
		}
		return pool.Plan{
			ID: id, Class: class, CPUs: cpus, MemoryMiB: memoryGiB << 10, DiskMiB: diskGiB << 10,
			Price:        pool.Price{Hourly: hourly, Monthly: monthly},
			RegionPrices: map[string]pool.Price{"id-cgk": dearer(1.2), "br-gru": dearer(1.4)},
		}
	}
	gpu := plan("g1-gpu-rtx6000-1", "gpu", 8, 32, 640, 1000, 1.5)
	gpu.GPUs, gpu.RegionPrices = 1, nil
	return []pool.Plan{
		plan("g6-standard-1", "standard", 1, 2, 50, 12, 0.018),
		plan("g6-standard-2", "standard", 2, 4, 80, 24, 0.036),
		plan("g6-standard-4", "standard", 4, 8, 160, 48, 0.072),
		plan("g6-standard-6", "standard", 6, 16, 320, 96, 0.144),
		plan("g6-standard-8", "standard", 8, 32, 640, 192, 0.288),
		plan("g6-dedicated-2", "dedicated", 2, 4, 80, 36, 0.054),
		plan("g6-dedicated-4", "dedicated", 4, 8, 160, 72, 0.108),
		plan("g7-premium-2", "premium", 2, 4, 80, 43, 0.0645),
		plan("g7-highmem-1", "highmem", 2, 24, 20, 60, 0.09),
		gpu,
	}
}

// billedPeriod is the period for which a machine is billed, and its price.
type billedPeriod struct {
	from, to time.Time
	price    pool.Price
}

func (l *LKE) usage(p *nodePool, m *machine, now time.Time) billedPeriod {
	return billedPeriod{from: m.created, to: now, price: l.plans[p.spec.Type].PriceIn(p.cluster.region)}
}

// between is the charge for the billed hours that start in a span. The first is billed however soon the machine is deleted.
func (r billedPeriod) between(from, to time.Time) float64 {
	if end := r.from.Add(max(r.to.Sub(r.from), time.Nanosecond)); end.Before(to) {
		to = end
	}
	return billing.Price{Hourly: r.price.Hourly, Monthly: r.price.Monthly}.Between(r.from, from, to)
}

// Bill returns the dollars owed so far: every started hour of every machine, up to
// its plan's monthly price in each calendar month, in UTC. Control planes are not billed.
func (l *LKE) Bill() float64 {
	return l.BillBetween(time.Time{}, l.opts.Clock.Now().Add(time.Hour))
}

// BillBetween returns the part of Bill for the hours that started at or after from, and before to.
func (l *LKE) BillBetween(from, to time.Time) float64 {
	now := l.lock()
	defer l.mu.Unlock()
	var dollars float64
	for _, r := range l.deletedUsage {
		dollars += r.between(from, to)
	}
	for _, p := range l.pools {
		for _, m := range p.machines {
			dollars += l.usage(p, m, now).between(from, to)
		}
	}
	return math.Round(dollars*1e6) / 1e6
}
