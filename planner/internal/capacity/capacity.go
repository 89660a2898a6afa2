// Package capacity learns how much demand one pod can take while latency stays within its bound.
//
// Latency only nudges that figure. Much else moves latency too, such as a slow database,
// so a miss counts only if the pods were busy enough to have caused it.
package capacity

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

// ModestUtilization is the share of its CPU below which a pod's own queue is not what makes it slow.
const ModestUtilization = 0.5

const (
	// firstUtilization is assumed until latency has been seen, and mostUtilization is never passed.
	firstUtilization = 0.7
	mostUtilization  = 0.95
	// mostBurst takes its place for pods that may use more than they request, and so can meet a short peak.
	mostBurst = 1.25
	// goodUtilization is the most that is expected of a size that has not been tried.
	goodUtilization = 0.88

	// Each sample moves the capacity as an average over so many settle times would. It falls fast, as misses must be
	// few. Once a miss has bounded it, it rises over four hours to a day, unless latency proves plainlyLow times as much.
	fallWeight    = 6.0
	riseWeight    = 20.0
	mostWeight    = 1440.0
	boundedWeight = 240.0
	plainlyLow    = 1.05
	// matureWeight is how long a size is watched before it is compared with others.
	matureWeight = 270.0
	// firstWeight is that of a guess.
	firstWeight = 3.0

	// elasticity is the exponent of latency in demand, for a queue that is four fifths busy. Below
	// that latency rises more slowly, so an estimate from a lightly loaded pod errs on the low side.
	elasticity = 4.0
	// lowestMemory lets the lowest latency drift up, in settle times, so that one fluke does not last.
	lowestMemory = 1440.0
	// margin keeps a pod at capacity clear of the bound, at which half of all minutes would miss.
	margin = 0.95
	// mostStretch bounds what is made of a latency that has hardly risen from its lowest. A knee may lie just beyond.
	mostStretch = 1.3
	// searchStretch takes its place until a miss has been seen. It must exceed the headroom, or the pods would never be tested.
	searchStretch = 1.6

	// A miss tells of capacity from nearCapacity of it, if the miss is at most narrowMiss. A wider one
	// is an overload or has another cause, unless it follows at once on the loss of pods.
	nearCapacity = 0.8
	narrowMiss   = 1.5
	// farBeyond is the multiple of its capacity at which a met latency overturns it at once.
	farBeyond = 1.5

	// mostGain is the power of its size that bounds what a larger size is expected to give beyond its share, and leastGain is the part
	// of its share that it must have given for a yet larger one to be tried.
	mostGain  = 1.5
	leastGain = 0.5
	// maxSizes bounds the sizes that are remembered.
	maxSizes = 8
)

// Model is what is known of one workload's capacity. The zero value is ready, and its exported fields are its stored form.
type Model struct {
	// Sizes are in order of CPU.
	Sizes []Size `json:"sizes,omitempty"`
	// InCores is true if demand is, so that a pod's request bounds its capacity.
	InCores bool `json:"inCores"`
	// Tested is true once latency has been met, or a trial has helped it, under the present release and targets.
	Tested bool `json:"tested"`
	// TooSmall is the largest size that was too slow at any load.
	TooSmall intent.MilliCPU `json:"tooSmall,omitempty"`

	// demand and latency are smoothed over a settle time.
	demand, latency float64
	ready           int32
	unlimited       bool
	// unsized is the size that every smaller one counts as, since sizing has left the pods their limit.
	unsized intent.MilliCPU
}

// Size is what is known of pods of one size.
type Size struct {
	CPU intent.MilliCPU `json:"cpu"`
	// Capacity is the demand that one can take, and Weight the settle times of samples behind it.
	Capacity float64 `json:"capacity"`
	Weight   float64 `json:"weight"`
	// Lowest is the lowest latency seen, as a ratio to the bound, or 0.
	Lowest float64 `json:"lowest"`
	// Bounded is true once a miss has shown where the capacity ends.
	Bounded bool `json:"bounded"`
}

// Known reports whether there is a capacity to plan with.
func (m *Model) Known() bool { return m.InCores || len(m.Sizes) > 0 }

// Learn takes the next sample.
func (m *Model) Learn(s *sample.Sample) {
	m.unlimited, m.unsized = s.Unlimited, s.UnsizedCPU
	if s.InCores && !m.InCores {
		m.InCores = true
		m.Scale(s.Rescale)
	}
	demand := s.PerPod()
	if basis := m.adopt(s.PodCPU(), demand); s.Changed {
		m.doubt(basis)
	}
	if demand <= 0 || s.Latency == 0 || s.Ready == 0 || s.Guard.Alarm != "" {
		return
	}
	m.Tested = m.Tested || s.Latency <= 1 && s.Weight() > 0
	if proven := demand * float64(s.Ready) / float64(s.MostReady); s.Latency <= 1 && s.Trust > 0 && m.Tested {
		m.raiseTo(s.Settings.CPU, proven)
	}
	if m.demand == 0 || m.ready != s.Ready {
		m.demand, m.latency, m.ready = demand, s.Latency, s.Ready
	}
	m.demand += (demand - m.demand) * s.Elapsed
	m.latency += (min(s.Latency, 2*narrowMiss) - m.latency) * s.Elapsed
	switch {
	case max(m.latency, s.Latency) <= 1 && s.Weight() > 0:
		m.learnFromMet(m.size(s.Settings.CPU), s.Weight())
	case min(m.latency, s.Latency) > 1 && m.Known() && !s.Starting && s.Impaired == 0:
		// This needs no settling after pods have gone: what lags is the better past.
		m.learnFromMiss(m.size(s.Settings.CPU), s)
	}
}

// adopt starts the record of a smaller size that no plan would have chosen for the demand, as when a release cuts the request.
// resized may predict no capacity for it. That keeps plans from choosing a size, but would call for endless pods of one in force.
// It returns the size on which the record rests, which is cpu if none was needed.
func (m *Model) adopt(cpu intent.MilliCPU, demand float64) (basis intent.MilliCPU) {
	if len(m.Sizes) == 0 || cpu == 0 || cpu >= m.Sizes[0].CPU || demand < farBeyond*m.Proven(cpu) {
		return cpu
	}
	smallest := m.Sizes[0]
	m.size(cpu).Capacity = smallest.Capacity * cores(cpu) / cores(smallest.CPU)
	return smallest.CPU
}

func (m *Model) raiseTo(cpu intent.MilliCPU, proven float64) {
	if proven > farBeyond*m.Proven(cpu) {
		size := m.size(cpu)
		size.Capacity = max(size.Capacity, min(proven, m.ceiling(size.CPU)))
	}
}

func (m *Model) learnFromMet(size *Size, weight float64) {
	size.Weight = min(size.Weight+weight, mostWeight)
	size.Lowest = min(cmp.Or(size.Lowest, 1)*(1+weight/lowestMemory), m.latency)
	sure := min(margin*m.demand*Gain(m.latency), m.ceiling(size.CPU))
	memory := max(size.Weight, boundedWeight)
	if size.Bounded = size.Bounded && sure <= plainlyLow*size.Capacity; !size.Bounded {
		size.Capacity, memory = max(size.Capacity, sure), min(size.Weight, riseWeight)
	}
	// Far from the bound the estimate errs on the low side, so it never lowers the capacity.
	size.Capacity += max(m.estimate(size)-size.Capacity, 0) * weight / memory
}

func (m *Model) learnFromMiss(size *Size, s *sample.Sample) {
	// A larger size's trial ends at its first miss beyond what the smaller one could take, however idle its pods look.
	if at, _ := m.find(size.CPU); at > 0 && !size.Bounded && m.Mature(m.Sizes[at-1].CPU) && m.demand >= nearCapacity*m.Sizes[at-1].Capacity {
		m.bound(size, max(min(size.Capacity, m.estimate(size)), m.Sizes[at-1].Capacity))
		return
	}
	busy := m.Busy(m.demand, size.CPU) && (!m.InCores || m.demand >= ModestUtilization*cores(size.CPU))
	justShrunk := s.MostReady > s.Ready
	if estimate := m.estimate(size); busy && estimate < size.Capacity && (max(m.latency, s.Latency) <= narrowMiss || justShrunk) {
		m.bound(size, size.Capacity+(estimate-size.Capacity)*s.Trust*s.Elapsed/fallWeight)
	}
}

// bound records where a size's capacity ends. Smaller pods would have missed too, whatever was seen of them earlier.
func (m *Model) bound(size *Size, capacity float64) {
	size.Capacity, size.Bounded = capacity, true
	at, _ := m.find(size.CPU)
	for i := range m.Sizes[:at] {
		m.Sizes[i].Capacity = min(m.Sizes[i].Capacity, capacity)
	}
}

// estimate is the demand that would bring the recent latency to its bound. Only what lies above
// the lowest latency depends on the demand; the rest may be I/O, or the edge of a histogram's bucket.
func (m *Model) estimate(size *Size) float64 {
	queued := max(m.latency-size.Lowest, 1e-9) / max(1-size.Lowest, 1e-9)
	stretch := Gain(queued)
	if all := cores(size.CPU); m.InCores && queued < 1 {
		// The time in a queue is in inverse proportion to the CPU that is left.
		stretch = max(stretch, (all-queued*(all-m.demand))/m.demand)
	}
	most := max(Gain(m.latency), mostStretch)
	if !size.Bounded {
		most = max(most, searchStretch)
	}
	stretch = min(max(stretch, 1/mostStretch), most)
	return min(margin*stretch*m.demand, m.ceiling(size.CPU))
}

// doubt keeps what is known as a first guess, and lets larger sizes be tried again.
func (m *Model) doubt(cpu intent.MilliCPU) {
	m.Tested, m.TooSmall = false, 0
	if len(m.Sizes) > 0 {
		m.size(cpu)
	}
	m.Sizes = slices.DeleteFunc(m.Sizes, func(s Size) bool { return s.CPU > cpu })
	for i := range m.Sizes {
		m.Sizes[i].Weight = min(m.Sizes[i].Weight, riseWeight)
	}
}

// Confirm records that a trial showed the sample's demand to be about all that a pod can take.
func (m *Model) Confirm(s *sample.Sample) {
	if demand := s.PerPod(); demand > 0 && s.Guard.Alarm == "" {
		size := m.size(s.Settings.CPU)
		m.bound(size, min(demand*Gain(max(s.Latency, 1)), m.ceiling(size.CPU)))
		m.Tested = true
	}
}

// Scale multiplies every capacity. A factor of 0 forgets them.
func (m *Model) Scale(factor float64) {
	for i := range m.Sizes {
		m.Sizes[i].Capacity = min(m.Sizes[i].Capacity*factor, m.ceiling(m.Sizes[i].CPU))
	}
	m.Sizes, m.demand = slices.DeleteFunc(m.Sizes, func(s Size) bool { return !(s.Capacity > 0) }), 0
}

// Gain is the factor on capacity that a factor on latency is worth.
func Gain(latencyFactor float64) float64 { return math.Pow(latencyFactor, -1/elasticity) }

// Proven is the capacity of a pod if CPU beyond what has been tried does not help. It is for sizing.
func (m *Model) Proven(cpu intent.MilliCPU) (capacity float64) {
	cpu = max(cpu, m.unsized)
	at, found := m.find(cpu)
	switch {
	case !m.Known():
	case len(m.Sizes) == 0:
		capacity = firstUtilization * cores(cpu)
	case found:
		capacity = m.Sizes[at].Capacity
	case at == 0:
		capacity = m.Sizes[0].resized(cpu)
	case at == len(m.Sizes):
		capacity = m.Sizes[at-1].Capacity
	default:
		capacity = max(m.Sizes[at-1].Capacity, m.Sizes[at].resized(cpu))
	}
	return capacity
}

// Likely is the capacity of a pod if more CPU helps as it does in a queue. It is for choosing
// a size to try, and for staying with it until its capacity is known.
func (m *Model) Likely(cpu intent.MilliCPU) float64 {
	cpu = max(cpu, m.unsized)
	at, found := m.find(cpu)
	onTrial := found && at == len(m.Sizes)-1 && !m.Sizes[at].Bounded && m.Sizes[at].Weight < matureWeight
	if at == 0 || at < len(m.Sizes) && !onTrial || at > 1 && !m.Sizes[at-1].gainedOn(m.Sizes[at-2]) {
		return m.Proven(cpu)
	}
	largest := m.Sizes[at-1]
	likely := largest.resized(cpu)
	if m.InCores {
		likely = min(likely, max(goodUtilization, largest.Capacity/cores(largest.CPU))*cores(cpu))
	}
	return max(likely, m.Proven(cpu))
}

// Mature reports whether pods of the size have been watched for long enough to be compared with others.
func (m *Model) Mature(cpu intent.MilliCPU) bool {
	at, found := m.find(max(cpu, m.unsized))
	return found && m.Sizes[at].Weight >= matureWeight
}

// resized follows a queue in which every request runs faster in proportion to the CPU.
func (s Size) resized(cpu intent.MilliCPU) float64 {
	speed, lowest := cores(cpu)/cores(s.CPU), min(cmp.Or(s.Lowest, 0.5), 0.99)
	return s.Capacity * speed * min(max((1-lowest/speed)/(1-lowest), 0), math.Pow(max(speed, 1), mostGain))
}

func (s Size) gainedOn(smaller Size) bool {
	return s.Capacity/smaller.Capacity-1 >= leastGain*(cores(s.CPU)/cores(smaller.CPU)-1)
}

// Busy reports whether the demand on a pod is near enough to its capacity, or to its request, to cause a miss.
func (m *Model) Busy(demand float64, cpu intent.MilliCPU) bool {
	return m.Known() && demand >= nearCapacity*m.Proven(cpu) || m.InCores && demand >= nearCapacity*cores(max(cpu, m.unsized))
}

// Explains reports whether the sample's demand is enough to have caused a missed latency.
func (m *Model) Explains(s *sample.Sample) bool {
	return s.Latency > 1 && (s.Saturated() || m.Known() && s.PerPod() >= m.Proven(s.Settings.CPU))
}

// size returns the size's record, which it starts from what the others prove.
func (m *Model) size(cpu intent.MilliCPU) *Size {
	cpu = max(cpu, m.unsized)
	at, found := m.find(cpu)
	if !found {
		m.Sizes = slices.Insert(m.Sizes, at, Size{CPU: cpu, Capacity: max(m.Proven(cpu), 1e-9), Weight: firstWeight})
		if len(m.Sizes) > maxSizes {
			m.Sizes = slices.Clone(m.Sizes[min(at, 1):][:maxSizes])
			at, _ = m.find(cpu)
		}
	}
	return &m.Sizes[at]
}

func (m *Model) find(cpu intent.MilliCPU) (int, bool) {
	return slices.BinarySearchFunc(m.Sizes, cpu, func(s Size, cpu intent.MilliCPU) int { return cmp.Compare(s.CPU, cpu) })
}

func (m *Model) ceiling(cpu intent.MilliCPU) float64 {
	switch {
	case !m.InCores:
		return math.MaxFloat64
	case m.unlimited:
		return mostBurst * cores(cpu)
	}
	return mostUtilization * cores(cpu)
}

// cores takes a pod with no request for one of a core.
func cores(cpu intent.MilliCPU) float64 { return float64(cmp.Or(cpu, 1000)) / 1000 }

// Validate rejects a stored model that Learn could not have made.
func (m *Model) Validate() error {
	for i, size := range m.Sizes {
		if size.CPU < 0 || size.Capacity <= 0 || size.Weight <= 0 || size.Lowest < 0 || size.Lowest > 1 || i > 0 && size.CPU <= m.Sizes[i-1].CPU {
			return errors.New("the pod sizes are out of order, or one has no capacity")
		}
	}
	return nil
}
