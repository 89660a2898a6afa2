package rightsizing

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/rightsize/recommend"
)

const (
	// killHold is how long a kill counts, and how long memory is not cut after it. The history misses the peak that caused it.
	killHold = 7 * 24 * time.Hour
	// leastCPUHistory keeps the start of a new service from passing for its use.
	leastCPUHistory = time.Hour
)

// pace says how readily a resource's size moves.
type pace struct {
	// riseShare is the least share of the size that is worth a rise, and leastCut the least amount that is worth a cut.
	// Half of that amount is worth a rise.
	riseShare float64
	leastCut  int64
	// After the first, a cut comes cutEvery after the last change, and keeps at least the share keeps.
	cutEvery time.Duration
	keeps    float64
	unit     int64
}

func paceOf(name corev1.ResourceName) pace {
	if name == corev1.ResourceCPU {
		return pace{riseShare: 0.1, leastCut: 10, cutEvery: time.Hour, unit: 1}
	}
	return pace{riseShare: 0.05, leastCut: 16 * podsize.Mi, cutEvery: 24 * time.Hour, keeps: 0.8, unit: podsize.Mi}
}

// Facts are what a choice depends on, beside what Track was given.
type Facts struct {
	Now time.Time
	// Limits bound the CPU.
	Limits intent.Limits
	Use    func(container string) recommend.Use
	// HistoryErr is why Use may be missing something.
	HistoryErr error
	Kills      []workload.Kill
	// Acting is false if nothing is to be chosen. NoCuts says why nothing may shrink now, or is "".
	Acting bool
	NoCuts string
	// Plan is nil for an intent that has no objectives.
	Plan *Plan
}

// Choose returns the status with fresh recommendations and the sizes to have now, and what has changed.
// An intent that is not acting gets the changes that it would make, and keeps its sizes.
func (s *Sizer) Choose(tracked *v1alpha1.SizingStatus, facts *Facts) (*v1alpha1.SizingStatus, []Change) {
	if tracked.Message != "" {
		return tracked, nil
	}
	status, guaranteed := clone(tracked), podsize.QoS(s.original) == corev1.PodQOSGuaranteed
	// The history says nothing of a new image's peak, so it runs under the template's limit wherever that takes no room.
	lowerLimits := s.spec.LowerLimits && (guaranteed || facts.Now.Sub(s.released) >= s.spec.MinHistory)
	var changes []Change
	for container := range podsize.Containers(s.original) {
		entry := podsize.Find(status.Containers, container.Name)
		for _, name := range podsize.Names() {
			if !s.spec.Sizes(name) {
				continue
			}
			c := choice{
				Sizer: s, Facts: facts, slot: slot{container.Name, name}, status: status, entry: entry,
				progress: progressOf(entry, name), pace: paceOf(name), use: facts.Use(container.Name),
				subject: recommend.Container{
					Original: podsize.Stored(entry.Original, name), Current: Current(entry, name),
					Guaranteed: guaranteed, LowerLimits: lowerLimits, StartTime: recommend.StartTime(container),
				},
			}
			if change := c.make(); change.To != change.From {
				changes = append(changes, change)
			}
		}
	}
	return status, changes
}

// choice is the choosing of one slot's size.
type choice struct {
	*Sizer
	*Facts
	slot
	status   *v1alpha1.SizingStatus
	entry    *v1alpha1.ContainerSizing
	progress *v1alpha1.SizingProgress
	pace     pace
	use      recommend.Use
	subject  recommend.Container

	// history is how much there is of this resource, and recommended is zero while there is none.
	history     time.Duration
	recommended podsize.Size
	// want is the size that is arrived at. cause says why it changes, and reason why it falls short.
	want          podsize.Size
	cause, reason string
}

func (c *choice) make() Change {
	c.want, c.cause = c.subject.Current, "follows use"
	var kill *workload.Kill
	switch {
	case c.resource == corev1.ResourceMemory:
		kill = c.wantMemory()
	case c.Plan != nil && c.Plan.Container == c.container:
		c.wantPlannedCPU()
	case c.Plan != nil && c.subject.Guaranteed && c.spec.LowerLimits:
		c.recommendCPU(c.use)
		c.reason = "with objectives, only the planned container's CPU limit falls"
	default:
		c.recommendCPU(c.use)
		c.followUse()
	}
	refused := c.bound()
	store(&c.entry.Recommended, c.entry, c.resource, c.recommended)
	c.progress.Reason = c.reason
	change := Change{c.container, c.resource, c.subject.Current, c.want, c.cause}
	if !c.Acting {
		return change
	}
	// A higher request does not answer a kill at a limit, so one whose limit was refused is tried again.
	answered := change.To.Limit > change.From.Limit || change.To.Limit == 0 && change.To != change.From
	if kill != nil && (!refused || answered) {
		c.progress.KillsUntil = stamp(slices.MaxFunc([]time.Time{c.Now, kill.Time}, time.Time.Compare))
	}
	if change.To != change.From {
		store(&c.entry.Chosen, c.entry, c.resource, c.want)
		c.progress.Changed = stamp(c.Now)
		c.notePlanned(change)
	}
	return change
}

func (c *choice) recommendCPU(use recommend.Use) {
	c.subject.Min, c.subject.Max, c.history = int64(c.Limits.MinCPU), int64(c.Limits.MaxCPU), use.CPUHistory
	if c.history > 0 {
		c.recommended = recommend.CPU(use, c.subject)
	}
}

// wantMemory returns the latest kill that has not been answered, if there is one.
func (c *choice) wantMemory() (unanswered *workload.Kill) {
	c.subject.Min, c.subject.Max, c.history = c.spec.MinMemory, c.spec.MaxMemory, c.use.MemoryHistory
	if c.use.PeakMemory > 0 {
		c.recommended = recommend.Memory(c.use, c.subject)
	}
	killed := false
	for i := range c.Kills {
		kill := &c.Kills[i]
		if kill.Container != c.container || c.Now.Sub(kill.Time) >= killHold {
			continue
		}
		if killed = true; kill.Time.After(timeOf(c.progress.KillsUntil)) {
			unanswered = kill
			c.hold(kill.Time.Add(killHold))
		}
	}
	c.followUse()
	if unanswered != nil {
		had := podsize.Size{Request: unanswered.Request, Limit: unanswered.Limit}
		raised := recommend.AfterKill(c.use, c.subject, had)
		c.want = podsize.Size{Request: max(c.want.Request, raised.Request), Limit: max(c.want.Limit, raised.Limit)}
		c.recommended, c.cause, c.reason = c.want, "pod "+unanswered.Pod+" was killed for memory", ""
	}
	if killed && c.want.Limit >= c.spec.MaxMemory {
		c.reason = "the container was killed for memory, and maxMemory allows no higher limit"
	}
	return unanswered
}

func (c *choice) hold(until time.Time) {
	if until.After(timeOf(c.progress.HeldUntil)) {
		c.progress.HeldUntil = stamp(until)
	}
}

// followUse moves the request and the limit towards the recommended ones, each as far as is worthwhile and allowed.
func (c *choice) followUse() {
	current, original := c.subject.Current, c.subject.Original
	if c.recommended.Request == 0 {
		c.reason = "there is no history of the container's use"
		if c.HistoryErr != nil {
			c.reason = c.whyNoCut()
		}
		return
	}
	move := func(from, to int64, first bool) int64 {
		switch {
		case to > from && c.resource == corev1.ResourceCPU && c.history < min(leastCPUHistory, c.spec.MinHistory):
			c.reason = "there is too little history to raise CPU by"
		case to > from && (from < c.subject.Min || to == original.Limit || c.worthRaising(from, to)):
			return to
		case c.worthCutting(from, to):
			why := c.whyNoCut()
			if why == "" {
				return c.cut(from, to, first)
			}
			c.reason = why
		}
		return from
	}
	first, target := c.progress.Changed == nil, c.admitted(c.recommended)
	c.want.Limit = move(current.Limit, target.Limit, first || current.Limit == original.Limit)
	if c.subject.Guaranteed {
		if c.want.Request = c.want.Limit; !c.spec.LowerLimits {
			c.reason = "the pods are Guaranteed, so a request cannot fall without its limit: see sizing.lowerLimits"
		}
		return
	}
	if c.want.Request = move(current.Request, target.Request, first); c.want.Limit > 0 {
		c.want.Request = min(c.want.Request, c.want.Limit)
	}
}

func (c *choice) worthRaising(from, to int64) bool {
	return 2*(to-from) >= c.pace.leastCut && float64(to-from) >= c.pace.riseShare*float64(from)
}

func (c *choice) worthCutting(from, to int64) bool {
	return from-to >= c.pace.leastCut && float64(from-to) >= podsize.LeastCut*float64(from)
}

func (c *choice) cut(from, to int64, first bool) int64 {
	if first {
		return to
	}
	if slow := int64(c.pace.keeps*float64(from)) / c.pace.unit * c.pace.unit; slow > to {
		c.reason = "memory falls by at most a fifth a day"
		return slow
	}
	return to
}

func (c *choice) whyNoCut() string {
	held, next := timeOf(c.progress.HeldUntil), timeOf(c.progress.Changed).Add(c.pace.cutEvery)
	switch {
	case c.HistoryErr != nil:
		return "cannot read the history: " + c.HistoryErr.Error()
	case c.history < c.spec.MinHistory:
		return fmt.Sprintf("a cut needs %v of history, and there is %v", c.spec.MinHistory, c.history.Truncate(time.Minute))
	case c.Now.Before(held):
		return "cuts are held until " + held.UTC().Format(time.RFC3339)
	case c.Now.Before(next):
		return "the next cut may come at " + next.UTC().Format(time.RFC3339)
	}
	return c.NoCuts
}
