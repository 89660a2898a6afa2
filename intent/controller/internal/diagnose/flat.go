package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
)

const (
	// A value is flat if it stays within a factor of flatBand for flatSettleTimes, while the
	// pressure on the pods changes by a factor of pressureChange. A queue would show that.
	flatBand        = 1.05
	flatSettleTimes = 5
	pressureChange  = 1.5
)

// boundDigits are the leading digits of the bucket bounds that people and libraries choose.
var boundDigits = []float64{1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 8}

// flatCheck looks for a latency that a histogram's buckets are too coarse to follow. If all
// requests take 100 to 250 ms, their p95 reads 242.5 ms however fast they are.
type flatCheck struct {
	// since is when the value entered its present band.
	since           time.Time
	value, pressure span
	finding         Finding
}

// span is the range of some positive numbers. The zero span is empty.
type span struct{ low, high float64 }

func (s span) with(number float64) span {
	if s.low == 0 {
		return span{number, number}
	}
	return span{min(s.low, number), max(s.high, number)}
}

func (s span) exceeds(factor float64) bool { return s.high > factor*s.low }

func (f *flatCheck) observe(sample Sample, value float64) {
	if !kpitype.Of(sample.Objective.Type).IsLatency {
		return
	}
	if f.value = f.value.with(value); f.since.IsZero() || f.value.exceeds(flatBand) {
		*f = flatCheck{since: sample.Observation.Time, value: span{value, value}}
	}
	if sample.Observation.Settled && sample.Pressure > 0 {
		f.pressure = f.pressure.with(sample.Pressure)
	}
	if f.finding == (Finding{}) && sample.lasted(f.since, flatSettleTimes) {
		f.finding = f.judge(sample, value)
	}
}

// judge lets a flat value pass while it meets the objective: a service that mostly waits has
// one, and is well. A value on a bucket's bound is different, since it may stand for any larger one.
func (f *flatCheck) judge(sample Sample, value float64) Finding {
	missed, moved := sample.Objective.Missed(), f.pressure.exceeds(pressureChange)
	pinned := f.value.low == f.value.high && looksLikeABound(value)
	if suspect := missed && moved || pinned && (missed || moved); !suspect {
		return Finding{}
	}
	isHistogram := sample.Estimated || strings.Contains(sample.Metric.Expr(sample.Workload), "histogram_quantile")
	switch {
	case isHistogram && pinned:
		return Finding{Message: fmt.Sprintf(
			"the quantile is pinned at %g, which looks like a bucket's bound: the real latency may be higher, so add buckets above it", value)}
	case isHistogram:
		return Finding{Message: fmt.Sprintf(
			"the quantile stays flat at about %.4g while load or capacity changes, as it does inside one bucket: put the target on a bucket's bound, or add buckets near it", value)}
	case missed && moved:
		return Finding{Tentative: true, Message: fmt.Sprintf(
			"the value stays flat at about %.4g while load or capacity changes: if it is a histogram's quantile, it may sit inside one bucket", value)}
	}
	return Finding{}
}

func looksLikeABound(value float64) bool {
	digits := value / math.Pow(10, math.Floor(math.Log10(value)+1e-9))
	return slices.ContainsFunc(boundDigits, func(each float64) bool { return math.Abs(digits-each) < 1e-9 })
}
