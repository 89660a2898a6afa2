package rightsizing

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

const (
	// A refusal stops a size where it is for retryAfter, and then lets it go half way. Nothing signals
	// when a quota, a policy or a node would allow more, so it is forgotten after forgetAfter.
	retryAfter  = 15 * time.Minute
	forgetAfter = 6 * time.Hour
	// shares is how finely the way to a size is divided in search of the furthest that a LimitRange admits.
	shares = 1 << 16
)

// refusal is a change that most of the pods could not make.
type refusal struct {
	from, to podsize.Size
	at       time.Time
	cause    error
}

// followedBy returns the next refusal, with what this one says of a request or a limit that the next left alone.
// Otherwise each would be tried again as soon as the other was refused.
func (r refusal) followedBy(next refusal) refusal {
	if next.at.Sub(r.at) >= forgetAfter {
		return next
	}
	if next.from.Request == next.to.Request {
		next.from.Request, next.to.Request = r.from.Request, r.to.Request
	}
	if next.from.Limit == next.to.Limit {
		next.from.Limit, next.to.Limit = r.from.Limit, r.to.Limit
	}
	return next
}

// bound shortens the wanted change to what the LimitRanges admit and has not been refused. It reports whether a refusal did that.
func (c *choice) bound() (refused bool) {
	current, wanted := c.subject.Current, c.want
	if r, found := c.refusals[c.slot]; found && c.Now.Sub(r.at) < forgetAfter {
		edge := r.from
		if c.Now.Sub(r.at) >= retryAfter {
			edge = c.between(r.from, r.to, shares/2)
		}
		c.want.Request = short(current.Request, wanted.Request, edge.Request, r.to.Request-r.from.Request)
		c.want.Limit = short(current.Limit, wanted.Limit, edge.Limit, r.to.Limit-r.from.Limit)
		if c.want.Limit > 0 {
			c.want.Request = min(c.want.Request, c.want.Limit)
		}
		if refused = c.want != wanted; refused {
			c.reason = "a resize was refused: " + r.cause.Error()
		}
	}
	c.want = c.admitted(c.want)
	worthwhile := func(from, to int64) bool { return c.worthCutting(from, to) || c.worthRaising(from, to) }
	if c.want != wanted && !worthwhile(current.Request, c.want.Request) && !worthwhile(current.Limit, c.want.Limit) {
		c.want = current
	}
	return refused
}

// admitted returns the size that is furthest on the way to another, and that the LimitRanges admit.
func (c *choice) admitted(size podsize.Size) podsize.Size {
	current := c.subject.Current
	breaks := func(size podsize.Size) error { return c.breaks(c.status, c.slot, size) }
	if size == current || breaks(size) == nil || breaks(current) != nil {
		return size
	}
	// Every rule of a LimitRange is linear in the size, so the sizes that pass have no gaps.
	furthest := sort.Search(shares, func(i int) bool { return breaks(c.between(current, size, i+1)) != nil })
	// The whole change may break other rules than the one that stops it.
	c.reason = cmp.Or(breaks(c.between(current, size, furthest+1)), breaks(size)).Error()
	return c.between(current, size, furthest)
}

// short stops a move at the edge if it goes in the direction that was refused.
func short(current, wanted, edge, direction int64) int64 {
	switch {
	case direction > 0:
		return min(wanted, max(edge, current))
	case direction < 0:
		return max(wanted, min(edge, current))
	}
	return wanted
}

// between returns the size that lies so many shares of the way, in whole units.
func (c *choice) between(from, to podsize.Size, share int) podsize.Size {
	along := func(from, to int64) int64 {
		return from + int64(float64(to-from)*float64(share)/shares)/c.pace.unit*c.pace.unit
	}
	return podsize.Size{Request: along(from.Request, to.Request), Limit: along(from.Limit, to.Limit)}
}

// breaks returns the rule of a LimitRange that a new pod would break if the slot had the size.
func (s *Sizer) breaks(status *v1alpha1.SizingStatus, at slot, size podsize.Size) error {
	if len(s.limitRanges) == 0 {
		return nil
	}
	sizes := slices.Clone(status.Containers)
	podsize.Store(&podsize.Find(sizes, at.container).Chosen, at.resource, size)
	pod := podsize.Apply(s.original, sizes, podsize.Names()...)
	for _, limitRange := range s.limitRanges {
		if err := podpolicy.CheckLimitRange(pod, limitRange); err != nil {
			return fmt.Errorf("LimitRange %s (%w) allows no further change", limitRange.Name, err)
		}
	}
	return nil
}

// withLimit returns a size with a higher limit, if the pods may have that without a higher request.
// It is the limit that stops the kills, and that alone takes no room.
func (s *Sizer) withLimit(status *v1alpha1.SizingStatus, at slot, size podsize.Size, limit int64) podsize.Size {
	raised := podsize.Size{Request: size.Request, Limit: max(size.Limit, limit)}
	if podsize.QoS(s.original) == corev1.PodQOSGuaranteed || s.breaks(status, at, raised) != nil {
		return size
	}
	return raised
}

// GiveUp takes back a size that finds no node, or that at least half the pods were refused, so that no new pod is
// given it either. Fewer are no reason to resize all the others. It returns the status unchanged if it takes nothing back.
func (s *Sizer) GiveUp(status *v1alpha1.SizingStatus, pods []*corev1.Pod, now time.Time) (*v1alpha1.SizingStatus, []Change) {
	var changes []Change
	for _, name := range podsize.Names() {
		var unscheduled []Change
		status, unscheduled = s.giveUpUnscheduled(status, name, pods, now)
		changes = append(changes, unscheduled...)
		refused := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
			failure := s.pods[pod.UID].failure(status, name, now)
			return failure == nil || failure.deferred
		})
		if len(refused) == 0 || 2*len(refused) < len(pods) {
			continue
		}
		pod, cause := refused[0], s.pods[refused[0].UID].failure(status, name, now).cause
		status = clone(status)
		for container := range podsize.Containers(&pod.Spec) {
			entry := podsize.Find(status.Containers, container.Name)
			if entry == nil || podsize.Stored(entry.Chosen, name).Request == 0 {
				continue
			}
			if change := s.takeBack(status, slot{entry.Name, name}, inForce(pod, container, name), cause, now); change.To != change.From {
				changes = append(changes, change)
			}
		}
	}
	return status, changes
}

func (s *Sizer) takeBack(status *v1alpha1.SizingStatus, at slot, had podsize.Size, cause error, now time.Time) Change {
	entry, name := podsize.Find(status.Containers, at.container), at.resource
	chosen, progress := Current(entry, name), progressOf(entry, name)
	switch {
	case podsize.Stored(entry.Chosen, name).Limit == 0:
		had.Limit = chosen.Limit
	case chosen.Request > had.Request:
		had = s.withLimit(status, at, had, chosen.Limit)
	}
	if chosen.Limit > had.Limit {
		progress.KillsUntil = nil
	}
	if had != chosen {
		if s.refusals == nil {
			s.refusals = map[slot]refusal{}
		}
		s.refusals[at] = s.refusals[at].followedBy(refusal{had, chosen, now, cause})
		store(&entry.Chosen, entry, name, had)
		if progress.Reason = "a resize was refused: " + cause.Error(); had == podsize.Stored(entry.Original, name) {
			progress.Changed = nil
		}
	}
	return Change{entry.Name, name, chosen, had, cause.Error()}
}
