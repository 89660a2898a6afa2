package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	// guessedLead stands in until a node has been seen to arrive.
	guessedLead    = 5 * time.Minute
	keptLeads      = 12
	maxLeadSeconds = 24 * 60 * 60
	// lostReplyPause lets the cloud's lists show an order whose reply was lost.
	lostReplyPause = 15 * time.Second
	// listLag is the longest that those lists are expected to lag.
	listLag = 2 * time.Minute
)

// History is what one scan's view passes on to the next.
type History struct {
	StoredMachines
	// Unsaved is set when StoredMachines changes.
	Unsaved bool

	scans     uint64
	machines  map[nodegroup.InstanceID]*Machine
	templates map[string]*observedTemplate // by group

	// lastOrder is when this process or the one before began its latest order.
	lastOrder time.Time
	// inheritedOrder is Ordering as an earlier process left it.
	inheritedOrder time.Time
	// awaited are the machines that an earlier process ordered, until the cloud lists them.
	awaited map[nodegroup.InstanceID]Boot
	// uncertain is true if the latest order may have made machines although it failed.
	uncertain   bool
	pausedUntil time.Time
}

// StoredMachines is the part of History that outlives the process.
type StoredMachines struct {
	// Booting are the machines that were seen new, and not yet usable.
	Booting map[nodegroup.InstanceID]Boot `json:"booting,omitempty"`
	// Ordering is when an order was begun whose outcome is not known.
	Ordering time.Time `json:"ordering,omitzero"`
	// LeadSeconds are the latest times from order to usable node.
	LeadSeconds []int `json:"leadSeconds,omitempty"`
}

// Boot is a machine on its way.
type Boot struct {
	Since time.Time `json:"since"`
	// Ordered is true if the autoscaler bought it, and so knows that it has never been a working node.
	Ordered bool `json:"ordered,omitempty"`
}

// NewHistory begins from what an earlier process stored, which is zero on a first start.
func NewHistory(stored StoredMachines) *History {
	stored.LeadSeconds = slices.DeleteFunc(stored.LeadSeconds, func(seconds int) bool { return seconds < 0 || seconds > maxLeadSeconds })
	if stored.Booting == nil {
		stored.Booting = map[nodegroup.InstanceID]Boot{}
	}
	return &History{
		StoredMachines: stored,
		machines:       map[nodegroup.InstanceID]*Machine{},
		templates:      map[string]*observedTemplate{},
		lastOrder:      stored.Ordering,
		inheritedOrder: stored.Ordering,
		awaited:        maps.Clone(stored.Booting),
	}
}

// Machine returns what is remembered of an instance, or nil.
func (h *History) Machine(id nodegroup.InstanceID) *Machine { return h.machines[id] }

// track returns an instance's record, and keeps it from being forgotten in this scan.
func (h *History) track(id nodegroup.InstanceID) *Machine {
	machine := h.machines[id]
	if machine == nil {
		machine = &Machine{}
		h.machines[id] = machine
	}
	machine.lastScan = h.scans
	return machine
}

// Forget drops what no longer matters, so that the history does not grow with time.
func (h *History) Forget(now time.Time) {
	booting := len(h.Booting)
	maps.DeleteFunc(h.machines, func(_ nodegroup.InstanceID, m *Machine) bool { return m.lastScan != h.scans })
	maps.DeleteFunc(h.Booting, func(id nodegroup.InstanceID, _ Boot) bool {
		return h.machines[id] == nil && h.awaited[id].Since.IsZero()
	})
	maps.DeleteFunc(h.templates, func(_ string, t *observedTemplate) bool {
		return min(now.Sub(t.seenAt), now.Sub(t.mismatch.Until)) > LongestMismatch
	})
	h.Unsaved = h.Unsaved || booting != len(h.Booting)
}

// noteBooting records a new machine. One that appears just after an order counts as ordered, as the reply may have been lost.
func (h *History) noteBooting(id nodegroup.InstanceID, since time.Time) {
	if _, known := h.Booting[id]; !known {
		h.Booting[id] = Boot{since.UTC(), since.Sub(h.lastOrder).Abs() < listLag}
		h.Unsaved = true
	}
}

func (h *History) noteLead(lead time.Duration) {
	h.LeadSeconds = append(h.LeadSeconds, max(int(lead.Round(time.Second).Seconds()), 0))
	h.LeadSeconds = slices.Delete(h.LeadSeconds, 0, max(len(h.LeadSeconds)-keptLeads, 0))
	h.Unsaved = true
}

// Lead is how long a node takes from order to usable. It is the upper quartile of
// the latest arrivals, since a late node costs more than an early one.
func (h *History) Lead() time.Duration {
	if len(h.LeadSeconds) == 0 {
		return guessedLead
	}
	var buffer [keptLeads]int
	sorted := append(buffer[:0], h.LeadSeconds...)
	slices.Sort(sorted)
	return time.Duration(sorted[len(sorted)*3/4]) * time.Second
}

// BeginOrders notes that machines are about to be ordered. If the history is saved before
// they are, the next leader will not order them again while the cloud's lists lag behind.
func (h *History) BeginOrders(now time.Time) {
	h.Ordering, h.lastOrder, h.uncertain, h.Unsaved = now.UTC(), now, false, true
}

// Ordered records a machine that an order made.
func (h *History) Ordered(now time.Time, id nodegroup.InstanceID) *Machine {
	h.Booting[id] = Boot{now.UTC(), true}
	return h.track(id)
}

// OrderFailed records an order that failed. Unless the cloud plainly refused it, it may still have made machines.
func (h *History) OrderFailed(now time.Time, err error) {
	switch h.Unsaved = true; {
	case errors.Is(err, context.Canceled):
		h.uncertain = true
	case !errors.Is(err, nodegroup.ErrOverQuota) && !errors.Is(err, nodegroup.ErrSoldOut):
		h.uncertain, h.pausedUntil = true, now.Add(lostReplyPause)
	}
}

// EndOrders notes that every order since BeginOrders has been recorded, or was never sent.
func (h *History) EndOrders() {
	if !h.uncertain {
		h.Ordering, h.Unsaved = time.Time{}, true
	}
}

// inDoubt reports whether machines may exist that the view does not have.
func (h *History) inDoubt(v *View) bool {
	lag := min(listLag, v.ProvisionTime)
	maps.DeleteFunc(h.awaited, func(id nodegroup.InstanceID, b Boot) bool {
		return v.byInstance[id] != nil || v.Now.Sub(b.Since) >= lag
	})
	return len(h.awaited) > 0 || v.Now.Sub(h.inheritedOrder) < lag || v.Now.Before(h.pausedUntil)
}
