package scale

import (
	"fmt"
	"math"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// share is a reservation's part of its namespace's cap.
type share struct {
	// podCPU is what each of its pods is charged. A waiting pod may be larger than the reservation says.
	podCPU int64
	// bound is how many of its pods have a node, and ceiling the most pods that the cap leaves it.
	bound, ceiling int
}

// capNamespaces lowers each reservation's pods to what its namespace may reserve. Higher priorities
// come first. Among equals, pods that run come before pods that are only asked for.
func (s *scan) capNamespaces() {
	if s.NamespaceMilliCPU == 0 {
		return
	}
	used := map[string]int64{}
	affordable := func(h *holder) int {
		return int(min((s.NamespaceMilliCPU-used[h.Selector.Namespace()])/h.share.podCPU, math.MaxInt32))
	}
	raise := func(h *holder, pods int) {
		more := min(pods-h.pods, affordable(h))
		h.pods += more
		used[h.Selector.Namespace()] += int64(more) * h.share.podCPU
	}
	for equals := range byPriority(s.holders) {
		for _, h := range equals {
			h.pods, h.share = 0, s.newShare(h)
			raise(h, min(h.Pods, h.share.bound))
		}
		for _, h := range equals {
			raise(h, h.Pods)
		}
	}
	for _, h := range s.holders {
		h.share.ceiling = h.pods + affordable(h)
	}
}

func (s *scan) newShare(h *holder) *share {
	share := &share{podCPU: max(h.milliCPU(), 1)}
	for class := range s.Pods.Select(h.Selector) {
		if s.notes[class.Slot].holder != h || class.Leaving {
			continue
		}
		for _, cohort := range class.Cohorts {
			if cohort.Stage == census.Bound {
				share.bound += len(cohort.Pods)
			} else {
				share.podCPU = max(share.podCPU, class.Shape.Requests().MilliCPU)
			}
		}
	}
	return share
}

// overCap reports whether more of the workload's pods run than its namespace's cap leaves it.
func (h *holder) overCap() bool { return h.share != nil && h.share.bound > h.share.ceiling }

func (s *scan) capReason(namespace string) string {
	return fmt.Sprintf("namespace %s may reserve at most %g cores", namespace, float64(s.NamespaceMilliCPU)/1000)
}

// notifyCapped tells the waiting pods that the cap leaves without room.
func (s *scan) notifyCapped(h *holder) {
	if h.share == nil {
		return
	}
	left := h.share.ceiling - h.share.bound
	for _, cohort := range h.waiting {
		if covered := max(left, 0); covered < len(cohort.Pods) && cohort.Stage == census.Unschedulable {
			s.out.Notices = append(s.out.Notices, Notice{Pods: cohort.Pods[covered:], Message: s.capReason(h.Selector.Namespace())})
		}
		left -= len(cohort.Pods)
	}
}

// cap is what the asker's namespace has left, with what lower priorities would have to give up. It is nil if there is no cap.
func (b *Book) cap(namespace string, a *asker) *nodegroup.Cap {
	if b.NamespaceMilliCPU == 0 {
		return nil
	}
	left := b.NamespaceMilliCPU
	for _, h := range b.byNamespace[namespace] {
		if h != a.holder && (a.holder == nil || h.Priority >= a.holder.Priority) {
			left -= int64(h.pods) * h.share.podCPU
		}
	}
	return &nodegroup.Cap{MilliCPU: left, Reason: b.capReason(namespace)}
}
