package scaleup

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/backoff"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

const (
	firstBackoff   = 5 * time.Minute
	longestBackoff = 30 * time.Minute
	// backoffKept is how long after its end a back-off still lengthens the next.
	backoffKept = 3 * time.Hour
)

// History is what one scan's scale-up passes on to the next.
type History struct {
	StoredOrders
	// Unsaved is set when StoredOrders changes.
	Unsaved bool
	// futile are the shapes that a node bought for them could not host.
	futile map[*fit.Shape]backoff.Backoff
}

// StoredOrders is the part of History that outlives the process.
type StoredOrders struct {
	// Backoffs are by group, and Account holds back every group.
	Backoffs map[string]backoff.Backoff `json:"backoffs,omitempty"`
	Account  backoff.Backoff            `json:"account,omitzero"`
	// Refill is how many dead machines each group must replace to be at its minimum again.
	Refill map[string]int `json:"refill,omitempty"`
}

// NewHistory begins from what an earlier process stored, which is zero on a first start.
func NewHistory(stored StoredOrders) *History {
	if stored.Backoffs == nil {
		stored.Backoffs = map[string]backoff.Backoff{}
	}
	if stored.Refill == nil {
		stored.Refill = map[string]int{}
	}
	return &History{StoredOrders: stored, futile: map[*fit.Shape]backoff.Backoff{}}
}

// Forget drops what no longer matters, so that the history does not grow with time.
func (h *History) Forget(now time.Time) {
	backoffs := len(h.Backoffs)
	maps.DeleteFunc(h.Backoffs, func(_ string, b backoff.Backoff) bool { return now.Sub(b.Until) > backoffKept })
	maps.DeleteFunc(h.futile, func(_ *fit.Shape, b backoff.Backoff) bool { return now.Sub(b.Until) > cluster.LongestMismatch })
	h.Unsaved = h.Unsaved || backoffs != len(h.Backoffs)
}

// Backoff is what keeps a group from being bought from, or zero.
func (h *History) Backoff(now time.Time, group string) backoff.Backoff {
	if h.Account.Active(now) {
		return h.Account
	}
	if b := h.Backoffs[group]; b.Active(now) {
		return b
	}
	return backoff.Backoff{}
}

// lastResort reports whether a group's machines have lately failed to join.
func (h *History) lastResort(now time.Time, group string) bool {
	return now.Before(h.Backoffs[group].DistrustedUntil)
}

func (h *History) orderSucceeded(group string) {
	if h.Account != (backoff.Backoff{}) {
		h.Account, h.Unsaved = backoff.Backoff{}, true
	}
	if b, failed := h.Backoffs[group]; failed && b.DistrustedUntil.IsZero() {
		delete(h.Backoffs, group)
		h.Unsaved = true
	}
}

func (h *History) orderFailed(now time.Time, group string, err error) {
	h.Unsaved = true
	switch old, failedBefore := h.Backoffs[group]; {
	case errors.Is(err, context.Canceled): // Being shut down is no fault of the group's.
	case errors.Is(err, nodegroup.ErrOverQuota):
		h.Account = h.Account.Extended(now, firstBackoff, longestBackoff, err.Error())
	case errors.Is(err, nodegroup.ErrSoldOut) || failedBefore:
		h.Backoffs[group] = old.Extended(now, firstBackoff, longestBackoff, err.Error())
	default:
		// One unexplained failure is no reason to buy a dearer type, so it is only noted.
		h.Backoffs[group] = backoff.Backoff{Until: now.UTC(), Reason: err.Error()}
	}
}

func (h *History) bootSucceeded(now time.Time, group string) {
	if b, failed := h.Backoffs[group]; failed && !b.DistrustedUntil.IsZero() && !b.Active(now) {
		delete(h.Backoffs, group)
		h.Unsaved = true
	}
}

// bootFailed backs a group off. The groups that failed before it stay a last resort for as long, so that an untried one comes next.
func (h *History) bootFailed(now time.Time, group string, provisionTime time.Duration) {
	failed := h.Backoffs[group].Extended(now, firstBackoff, longestBackoff, "a machine did not become a usable node within "+provisionTime.String())
	failed.BootFailure, failed.DistrustedUntil = true, failed.Until.Add(provisionTime)
	for id, other := range h.Backoffs {
		if now.Before(other.DistrustedUntil) && failed.DistrustedUntil.After(other.DistrustedUntil) {
			other.DistrustedUntil = failed.DistrustedUntil
			h.Backoffs[id] = other
		}
	}
	h.Backoffs[group], h.Unsaved = failed, true
}

// refillDue updates and returns how many replacements a group is due, between two bounds.
func (h *History) refillDue(group string, least, most int) int {
	old := h.Refill[group]
	due := max(min(max(old, least), most), 0)
	if due > 0 {
		h.Refill[group] = due
	} else {
		delete(h.Refill, group)
	}
	h.Unsaved = h.Unsaved || due != old
	return due
}
