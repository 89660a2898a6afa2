// Package prices holds Linode's plans as of a date, and turns the lives of machines into a monthly bill.
package prices

import (
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/pool"
)

// Table is a catalogue of plans.
type Table struct {
	// Source says where the prices come from, as the end of a sentence.
	Source string
	Plans  []pool.Plan
}

// Find returns the plan with an ID.
func (t Table) Find(id string) (pool.Plan, bool) {
	at := slices.IndexFunc(t.Plans, func(plan pool.Plan) bool { return plan.ID == id })
	if at < 0 {
		return pool.Plan{}, false
	}
	return t.Plans[at], true
}

// Cheapest returns the cheapest plan whose node has so many cores, and about so many bytes of memory.
func (t Table) Cheapest(cores, memory float64) (best pool.Plan, found bool) {
	for _, plan := range t.Plans {
		// The kernel keeps a few percent of the memory.
		share := memory / float64(plan.MemoryMiB<<20)
		if float64(plan.CPUs) == cores && share > 0.85 && share <= 1 && (!found || plan.Price.Hourly < best.Price.Hourly) {
			best, found = plan, true
		}
	}
	return best, found
}

// BuiltIn returns the prices of July 2024.
func BuiltIn() Table {
	table := Table{Source: "the built-in table of July 2024"}
	add := func(family, class string, sizes []size) {
		for _, s := range sizes {
			table.Plans = append(table.Plans, s.plan(family, class))
		}
	}
	add("g6-nanode", "nanode", []size{{"1", 1, 1, 25, 5}})
	add("g6-standard", "standard", []size{
		{"1", 1, 2, 50, 12}, {"2", 2, 4, 80, 24}, {"4", 4, 8, 160, 48}, {"6", 6, 16, 320, 96}, {"8", 8, 32, 640, 192},
		{"16", 16, 64, 1280, 384}, {"20", 20, 96, 1920, 576}, {"24", 24, 128, 2560, 768}, {"32", 32, 192, 3840, 1152},
	})
	add("g7-highmem", "highmem", []size{{"1", 2, 24, 20, 60}, {"2", 2, 48, 40, 120}, {"4", 4, 90, 90, 240}, {"8", 8, 150, 200, 480}, {"16", 16, 300, 340, 960}})
	dedicated := []size{
		{"2", 2, 4, 80, 36}, {"4", 4, 8, 160, 72}, {"8", 8, 16, 320, 144}, {"16", 16, 32, 640, 288}, {"32", 32, 64, 1280, 576},
		{"48", 48, 96, 1920, 864}, {"50", 50, 128, 2500, 1152}, {"56", 56, 256, 5000, 2304}, {"64", 64, 512, 7200, 4608},
	}
	add("g6-dedicated", "dedicated", dedicated)
	for i := range dedicated {
		// A premium plan is a dedicated one that costs a fifth more, in whole dollars.
		dedicated[i].monthly = math.Round(1.2 * dedicated[i].monthly)
	}
	add("g7-premium", "premium", dedicated)
	add("g1-gpu-rtx6000", "gpu", []size{{"1", 8, 32, 640, 1000}, {"2", 16, 64, 1280, 2000}, {"3", 20, 96, 1920, 3000}, {"4", 24, 128, 2560, 4000}})
	return table
}

type size struct {
	suffix                   string
	cpus, memoryGiB, diskGiB int
	monthly                  float64
}

func (s size) plan(family, class string) pool.Plan {
	// In every one of these plans, an hour costs 0.15% of the monthly cap.
	price := func(factor float64) pool.Price {
		return pool.Price{Hourly: math.Round(s.monthly*factor*15) / 1e4, Monthly: math.Round(s.monthly*factor*100) / 100}
	}
	plan := pool.Plan{ID: family + "-" + s.suffix, Class: class, CPUs: s.cpus, MemoryMiB: s.memoryGiB << 10, DiskMiB: s.diskGiB << 10, Price: price(1)}
	if class == "gpu" {
		plan.GPUs = s.memoryGiB / 32
	} else {
		plan.RegionPrices = map[string]pool.Price{"id-cgk": price(1.2), "br-gru": price(1.4)}
	}
	return plan
}
