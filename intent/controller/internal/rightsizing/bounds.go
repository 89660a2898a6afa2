package rightsizing

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

// shares is how finely the way to a size is divided in search of the furthest that a LimitRange admits.
const shares = 1 << 16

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
