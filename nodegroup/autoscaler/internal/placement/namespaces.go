package placement

import (
	"fmt"
	"math"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// namespaceShare is a reservation's part of its namespace's cap.
type namespaceShare struct {
	// podCPU is what each of its pods is charged. A waiting pod may be larger than the reservation says.
	podCPU int64
	// bound is how many of its pods have a node, and ceiling the most pods that the cap leaves it.
	bound, ceiling int
}

// capNamespaces lowers each reservation's pods to what its namespace may reserve. Higher priorities
// come first. Among equals, pods that run come before pods that are only asked for.
func (l *Layout) capNamespaces() {
	limit := l.View.NamespaceMilliCPU
	if limit == 0 {
		return
	}
	used := map[string]int64{}
	affordable := func(r *Reservation) int {
		return int(min((limit-used[r.Selector.Namespace()])/r.share.podCPU, math.MaxInt32))
	}
	raise := func(r *Reservation, pods int) {
		more := min(pods-r.Wanted, affordable(r))
		r.Wanted += more
		used[r.Selector.Namespace()] += int64(more) * r.share.podCPU
	}
	for equals := range byPriority(l.Reservations) {
		for _, r := range equals {
			r.Wanted, r.share = 0, newShare(l, r)
			raise(r, min(r.Pods, r.share.bound))
		}
		for _, r := range equals {
			raise(r, r.Pods)
		}
	}
	for _, r := range l.Reservations {
		r.share.ceiling = r.Wanted + affordable(r)
	}
}

func newShare(l *Layout, r *Reservation) *namespaceShare {
	share := &namespaceShare{podCPU: max(r.milliCPU(), 1)}
	for class := range l.View.Pods.Select(r.Selector) {
		if l.ReservationOf(class) != r || class.Leaving {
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

// OverCap reports whether more of the workload's pods run than its namespace's cap leaves it.
func (r *Reservation) OverCap() bool { return r.share != nil && r.share.bound > r.share.ceiling }

// ChargedMilliCPU is what the reservation takes of its namespace's cap. Call it only if there is one.
func (r *Reservation) ChargedMilliCPU() int64 { return int64(r.Wanted) * r.share.podCPU }

// CapReason names a namespace's cap, in words for its users.
func CapReason(view *cluster.View, namespace string) string {
	return fmt.Sprintf("namespace %s may reserve at most %g cores", namespace, float64(view.NamespaceMilliCPU)/1000)
}

// capNotices are for the waiting pods that the cap leaves without room.
func (r *Reservation) capNotices(view *cluster.View) (notices []verdict.Notice) {
	if r.share == nil {
		return nil
	}
	left := r.share.ceiling - r.share.bound
	for _, cohort := range r.waiting {
		if covered := max(left, 0); covered < len(cohort.Pods) && cohort.Stage == census.Unschedulable {
			notices = append(notices, verdict.Notice{Pods: cohort.Pods[covered:], Message: CapReason(view, r.Selector.Namespace())})
		}
		left -= len(cohort.Pods)
	}
	return notices
}
