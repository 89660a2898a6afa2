package recommend

import (
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// The quantile of CPU is that of the whole history or of its last day, whichever is higher.
	// A release that needs more then shows within about an hour.
	cpuQuantile = 0.95
	lastDay     = int(24 * time.Hour / kpi.HistoryRange)
	// mostThrottled bounds the allowance for throttling at twice the use.
	mostThrottled = 0.5

	// Memory leaks if its hourly peak rose in leakShare of the last leakHours, of which there must be leastLeakHours.
	// Noise rises in about half of them. So does use that follows the day, if only whole days are counted.
	leakShare      = 0.7
	leakHours      = 48
	leastLeakHours = 4
)

// Use sums up the history of one container.
type Use struct {
	// CPUHistory and MemoryHistory are the time that the samples cover, without their gaps.
	CPUHistory, MemoryHistory time.Duration
	// CPU is a high quantile of the cores that the busiest pod wanted, and TotalCPU the same of all the pods together.
	CPU, TotalCPU float64
	// PeakCPU is the most cores that a pod wanted.
	PeakCPU float64
	// StartCPU is the most CPU seconds that a pod needed to start.
	StartCPU float64
	// PeakMemory is in bytes, and Leak in bytes an hour.
	PeakMemory, Leak float64
	// Restarts is true if what had leaked was lately given back, as by a release. The peak then shows how far it gets.
	Restarts bool
}

// Summarize takes a container's samples, oldest first.
func Summarize(samples []kpi.UseSample) (use Use) {
	busiest, total := make([]float64, 0, len(samples)), make([]float64, 0, len(samples))
	for i := range samples {
		sample := &samples[i]
		var covered time.Duration
		if i > 0 {
			covered = min(sample.Time.Sub(samples[i-1].Time), kpi.HistoryRange)
		}
		if cores, known := sample.CPU.Get(); known {
			// A pod that is throttled in a third of its periods would have used about half as much again.
			wanted := 1 / (1 - min(sample.Throttled, mostThrottled))
			all, _ := sample.TotalCPU.Get()
			busiest, total = append(busiest, wanted*cores), append(total, wanted*max(all, cores))
			use.CPUHistory, use.PeakCPU = use.CPUHistory+covered, max(use.PeakCPU, wanted*cores)
		}
		if bytes, known := sample.Memory.Get(); known && bytes > 0 {
			use.MemoryHistory, use.PeakMemory = use.MemoryHistory+covered, max(use.PeakMemory, bytes)
		}
		use.StartCPU = max(use.StartCPU, sample.StartCPU)
	}
	use.CPU, use.TotalCPU = highUse(busiest), highUse(total)
	use.Leak, use.Restarts = leak(samples)
	return use
}

func highUse(cores []float64) float64 {
	recent := quantile(cores[max(len(cores)-lastDay, 0):], cpuQuantile)
	return max(recent, quantile(cores, cpuQuantile))
}

// quantile sorts the values.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(math.Ceil(q*float64(len(values)-1)))]
}

// leak returns the median growth from hour to hour, which a restart now and then does not move, or 0 if memory does not keep rising.
func leak(samples []kpi.UseSample) (perHour float64, restarts bool) {
	var peaks [leakHours + 1]float64
	for _, sample := range slices.Backward(samples) {
		hoursAgo := int(samples[len(samples)-1].Time.Sub(sample.Time) / time.Hour)
		if hoursAgo < 0 || hoursAgo > leakHours {
			break
		}
		bytes, _ := sample.Memory.Get()
		peaks[hoursAgo] = max(peaks[hoursAgo], bytes)
	}
	var growth []float64
	for i, later := range peaks[:leakHours] {
		if earlier := peaks[i+1]; earlier > 0 && later > 0 {
			growth = append(growth, later-earlier)
		}
	}
	if len(growth) > 24 {
		growth = growth[:len(growth)/24*24]
	}
	if len(growth) < leastLeakHours || quantile(growth, 1-leakShare) <= 0 {
		return 0, false
	}
	perHour = quantile(growth, 0.5)
	return perHour, slices.Min(growth) < -leastLeakHours*perHour
}
