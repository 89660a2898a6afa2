package rightsizing

import (
	"errors"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/rightsize/recommend"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

// The CPU of the planned container is shared with the planner, whose replicas decide what each pod uses.
// Following one pod's use would feed on that: more replicas, smaller pods, yet more replicas. So sizing
// follows the use of the whole workload, spread over the fewest replicas that it may have. A load that
// outgrows the original request at that number is the planner's to meet.
const (
	// sparePods lets the request fall to this multiple of one pod's use if the objectives need more replicas than their use explains.
	sparePods = 2
	// A miss that begins no later than undoWithin after a cut, and lasts for missFor settle times, undoes it.
	undoWithin = 15 * time.Minute
	missFor    = 2
	// A miss that lasts for lastingMiss undoes every cut. Use does not show a pod that waits for a busy node's CPU, and more replicas do not help it.
	lastingMiss = 15 * time.Minute
	// objectiveHold is how long CPU that an objective needed is not cut.
	objectiveHold = 24 * time.Hour
	// A lower CPU limit slows every request. It is halved only once the objectives have stayed within safeRatio of their bounds for safeFor.
	safeRatio = 1.0 / 3
	safeFor   = time.Hour
	// smoothing is the settle times over which the present use is averaged.
	smoothing = 2
)

// Plan is how an intent with objectives stands.
type Plan struct {
	// Container is the planned one, and NotResizable why its CPU cannot change.
	Container    string
	NotResizable error
	Observation  intent.Observation
	Limits       intent.Limits
	// MinReplicas is the intent's own, which no schedule has raised.
	MinReplicas int32
	// Missed is true while an objective is.
	Missed bool
	// Ratio is the largest share of its bound that an objective has reached, among those in which less is better.
	Ratio float64
}

// planned is what is remembered of the planned container.
type planned struct {
	// cores is the smoothed use of all the pods, as of measured.
	cores    float64
	measured time.Time
	// lastCut is the last change by sizing if that was a cut, and cutAt its time.
	lastCut     Change
	cutAt       time.Time
	missedSince time.Time
	// nearBound is when Ratio was last above safeRatio, or not watched.
	nearBound time.Time
	// base is the request from which the planner began to enlarge the pods, or 0. It may go back to that.
	base intent.MilliCPU
}

func (p *planned) observe(plan *Plan, now time.Time) {
	if cores, known := plan.Observation.CPUUse.Get(); known {
		weight := min(float64(now.Sub(p.measured))/float64(smoothing*plan.Observation.SettleTime), 1)
		p.cores, p.measured = p.cores+weight*(cores-p.cores), now
	} else {
		p.cores = 0
	}
	if p.nearBound.IsZero() || plan.Ratio > safeRatio || !plan.Observation.MayShrink {
		p.nearBound = now
	}
	// A backlog that builds up while the workload is at zero says nothing of its pods' size.
	if !plan.Missed || plan.Observation.Settings.Replicas == 0 {
		p.missedSince = time.Time{}
	} else if p.missedSince.IsZero() {
		p.missedSince = now
	}
}

func (c *choice) wantPlannedCPU() {
	plan, past, current, use := c.Plan, &c.planned, c.subject.Current, c.use
	past.observe(plan, c.Now)
	fewest := float64(max(plan.MinReplicas, 1))
	// The present use counts too, so that pods grow back before replicas are added for want of requests.
	now := past.cores / max(fewest, float64(plan.Observation.Ready)/sparePods)
	if request := float64(current.Request) / 1000; now <= request {
		// A moment in the margin is what the margin is for.
		now = min(now, request/recommend.Margin)
	}
	use.CPU = max(min(use.TotalCPU/fewest, sparePods*use.CPU), now)
	c.recommendCPU(use)
	most := max(c.subject.Original.Request, current.Request)
	if c.recommended.Request = min(c.recommended.Request, most); c.subject.Guaranteed {
		c.recommended.Limit = c.recommended.Request
	}
	if plan.NotResizable != nil {
		c.reason = plan.NotResizable.Error()
		return
	}
	c.followUse()
	switch missed, original := past.missedSince, c.subject.Original; {
	case !missed.IsZero() && c.Now.Sub(missed) >= lastingMiss && current.Request < min(original.Request, c.subject.Max):
		request := min(original.Request, c.subject.Max)
		c.want, c.cause, c.reason = podsize.Size{Request: request, Limit: max(current.Limit, original.Limit)}, "an objective stays missed", ""
		if c.subject.Guaranteed {
			c.want.Limit = request
		}
		c.hold(c.Now.Add(objectiveHold))
	case !missed.IsZero() && !missed.Before(past.cutAt) && missed.Sub(past.cutAt) <= undoWithin && c.Now.Sub(missed) >= missFor*plan.Observation.SettleTime:
		c.want, c.cause, c.reason = past.lastCut.From, "an objective was missed after the cut", ""
		c.hold(c.Now.Add(objectiveHold))
	case c.subject.Guaranteed && c.want.Request < current.Request && c.Now.Sub(past.nearBound) < safeFor:
		c.want, c.reason = current, "a CPU limit falls only once the objectives have stayed within a third of their bounds for an hour"
	case c.subject.Guaranteed && 2*c.want.Request < current.Request:
		half := int64(math.Ceil(float64(current.Request) / 2))
		c.want, c.reason = podsize.Size{Request: half, Limit: half}, "with objectives, a CPU limit falls by at most half at a time"
	case c.want.Request > current.Request && !c.subject.Guaranteed:
		// A rising load would otherwise cost a resize for every tenth.
		c.want.Request = max(c.want.Request, min(int64(1000*recommend.Margin*recommend.Margin*now), most, c.subject.Max))
	}
}

func (c *choice) notePlanned(change Change) {
	if c.Plan == nil || c.slot != (slot{c.Plan.Container, corev1.ResourceCPU}) {
		return
	}
	c.planned.lastCut, c.planned.cutAt, c.planned.base = Change{}, time.Time{}, 0
	if change.To.Request < change.From.Request {
		c.planned.lastCut, c.planned.cutAt = change, c.Now
	}
}

// PlanLimits returns the plan's limits with the CPU that is open to the planner. Cuts are sizing's alone, apart from undoing the
// planner's own rise. Pods that do not use their original request may grow only for an objective, or they would
// grow into the room that sizing frees.
func (s *Sizer) PlanLimits(status *v1alpha1.SizingStatus, plan *Plan) intent.Limits {
	limits, entry := plan.Limits, podsize.Find(status.Containers, plan.Container)
	size := intent.MilliCPU(Current(entry, corev1.ResourceCPU).Request)
	least := size
	if s.planned.base > 0 && !plan.Missed {
		least = min(size, s.planned.base)
	}
	if s.keepsLimit() {
		least, limits.MaxCPU = size, max(limits.MaxCPU, size)
	}
	limits.MinCPU = min(max(limits.MinCPU, least), limits.MaxCPU)
	needed := min(int64(size), podsize.Stored(entry.Recommended, corev1.ResourceCPU).Request)
	if needed < podsize.Stored(entry.Original, corev1.ResourceCPU).Request && !plan.Missed && plan.Observation.Settings.Replicas < limits.MaxReplicas {
		limits.MaxCPU = min(limits.MaxCPU, max(size, limits.MinCPU))
	}
	if r, found := s.refusals[slot{plan.Container, corev1.ResourceCPU}]; found && plan.Observation.Time.Sub(r.at) < retryAfter {
		limits.MinCPU, limits.MaxCPU = size, size
	}
	return limits
}

// keepsLimit is true if no request can fall, because its limit would have to.
func (s *Sizer) keepsLimit() bool {
	return !s.spec.LowerLimits && podsize.QoS(s.original) == corev1.PodQOSGuaranteed
}

// UnsizedCPU is the field of that name in intent.Subject.
func (s *Sizer) UnsizedCPU(status *v1alpha1.SizingStatus, container string) intent.MilliCPU {
	if podsize.QoS(s.original) == corev1.PodQOSGuaranteed {
		return 0
	}
	return intent.MilliCPU(podsize.Stored(podsize.Find(status.Containers, container).Original, corev1.ResourceCPU).Request)
}

// SetPlanned returns the status with the request that a plan chose. Beyond the original request, the limit keeps its ratio to it.
func (s *Sizer) SetPlanned(status *v1alpha1.SizingStatus, container string, request intent.MilliCPU) (*v1alpha1.SizingStatus, error) {
	status = clone(status)
	entry := podsize.Find(status.Containers, container)
	current, original := Current(entry, corev1.ResourceCPU), podsize.Stored(entry.Original, corev1.ResourceCPU)
	size := podsize.Size{Request: int64(request), Limit: podpolicy.ScaledLimit(original.Request, original.Limit, int64(request))}
	switch {
	case s.keepsLimit() && size.Request < current.Request:
		return nil, errors.New("the pods are Guaranteed, and sizing.lowerLimits is not set")
	case podsize.QoS(s.original) != corev1.PodQOSGuaranteed:
		size.Limit = max(size.Limit, current.Limit)
	}
	store(&entry.Chosen, entry, corev1.ResourceCPU, size)
	return status, nil
}

// Enlarged keeps sizing from undoing a rise that a plan has made. It modifies the status, which must be the result of SetPlanned.
func (s *Sizer) Enlarged(status *v1alpha1.SizingStatus, container string, from intent.MilliCPU, now time.Time) {
	if s.planned.base == 0 {
		s.planned.base = from
	}
	podsize.Find(status.Containers, container).CPU.HeldUntil = stamp(now.Add(objectiveHold))
}
