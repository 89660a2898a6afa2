package placement

import (
	"iter"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
)

// Workload is a parsed nodegroup.Demand.
type Workload struct {
	Owner    string
	Selector census.Selector
	Template *fit.Shape
	// Containers are the template's, of every kind.
	Containers []Container
	Sized      bool
}

// ReservationSpec is a parsed nodegroup.Reservation.
type ReservationSpec struct {
	Workload
	nodegroup.Claim
	Priority float64
	MinPods  int
	MaySurge bool
	SizeOnly bool
}

// Reservation is a reservation in one scan.
type Reservation struct {
	*ReservationSpec
	// Shape is what each reserved pod counts as.
	Shape *fit.Shape
	// Wanted is the claim's Pods, or fewer if its namespace is at its cap.
	Wanted int
	Grant  Grant
	// Nodes are those where it has placed or spare pods. One may be listed twice.
	Nodes    []*Node
	Released []*Node

	// protected is how many running pods its minimum keeps from a higher priority. It is at most the last
	// scan's grant. Otherwise pods that the scheduler put in a higher priority's room would keep that room.
	protected int
	share     *namespaceShare // nil if namespaces have no cap
	shapes    *fit.Shapes
	running   []runningPods
	waiting   []*census.Cohort
	// draining are the pods that the owner is to replace, on nodes that it has not released.
	draining []runningPods
}

// runningPods is a reservation's pods of one cohort, and how many of them are left without a grant.
type runningPods struct {
	node   *Node
	cohort *census.Cohort
	left   int
}

// Grant is how many of a reservation's pods have room in the layout.
type Grant struct {
	Pods int
	// running is how many of those run there already.
	running int
}

// Add counts so many of the pods in, or out if the count is negative.
func (g *Grant) Add(pods PodSet, count int) {
	if g.Pods += count; pods.Bound() {
		g.running += count
	}
}

func (r *Reservation) noteNode(n *Node) {
	if len(r.Nodes) == 0 || r.Nodes[len(r.Nodes)-1] != n {
		r.Nodes = append(r.Nodes, n)
	}
}

// mayUse reports whether a node's room counts towards the reservation.
func (r *Reservation) mayUse(n *Node) bool { return n.Open() && !slices.Contains(n.ReleasedBy, r) }

// Movable reports whether consolidation may replace the shared nodes that the reservation uses. It then has room on both sides of one.
func (r *Reservation) Movable() bool { return r.Sized && r.Handover > 0 }

func (r *Reservation) milliCPU() int64 { return r.Shape.Requests().MilliCPU }

// claimed is the size that the owner gives each pod. Zero leaves a request as it is.
func (r *ReservationSpec) claimed() fit.Resources { return fit.Requests(r.MilliCPU, r.Memory) }

// least is the size that the reservation's existing pods have, or are about to grow to.
func (r *Reservation) least() fit.Resources {
	least := r.claimed()
	if !r.Sized {
		least.MilliCPU = r.milliCPU()
	}
	return least
}

// shapeOf is what the reservation's existing pods count as: their own shape, with no less than the reserved size.
func (r *Reservation) shapeOf(cohort *census.Cohort) *fit.Shape {
	return withAtLeast(r.shapes, cohort.Class.Shape, r.least())
}

func withAtLeast(shapes *fit.Shapes, shape *fit.Shape, least fit.Resources) *fit.Shape {
	return shapes.WithRequests(shape, shape.Requests().Max(least))
}

// addReservations gives each class of pods to the first reservation that selects it.
func (l *Layout) addReservations(specs []*ReservationSpec, history *History) {
	reservations := make([]Reservation, len(specs))
	l.Reservations = make([]*Reservation, len(specs))
	for i, spec := range specs {
		r := &reservations[i]
		l.Reservations[i] = r
		r.ReservationSpec, r.Wanted, r.protected, r.shapes = spec, spec.Pods, spec.MinPods, l.View.Shapes
		if granted, known := history.granted[r.Owner]; known {
			r.protected = min(r.protected, granted)
		}
		var newest census.Sample
		for class := range l.View.Pods.Select(r.Selector) {
			if info := &l.classes[class.Slot]; info.reservation == nil && !class.Daemon {
				info.reservation, newest = r, Newer(newest, class.Sample())
			}
		}
		r.Shape = withAtLeast(r.shapes, r.Admitted(r.shapes, newest), r.claimed())
		for _, id := range r.Release {
			if machine := l.View.OfInstance(id); machine != nil {
				n := l.Nodes[machine.Index]
				n.ReleasedBy, r.Released = append(n.ReleasedBy, r), append(r.Released, n)
			}
		}
	}
}

// byPriority yields the runs of equal priority in a sorted list.
func byPriority(reservations []*Reservation) iter.Seq[[]*Reservation] {
	return func(yield func([]*Reservation) bool) {
		for start, end := 0, 1; end <= len(reservations); end++ {
			if end < len(reservations) && reservations[end].Priority == reservations[start].Priority {
				continue
			}
			if !yield(reservations[start:end]) {
				return
			}
			start = end
		}
	}
}

// unplacedReserved lists what the reservations still lack, by priority. Among equals, everyone's minimum comes first.
func unplacedReserved(reservations []*Reservation) (unplaced []*Unplaced) {
	var rest []*Unplaced
	for equals := range byPriority(reservations) {
		for _, r := range equals {
			counted := r.Grant.Pods
			add := func(shape *fit.Shape, count int, cohort *census.Cohort) {
				count = min(count, r.Wanted-counted)
				minimum := max(min(count, r.MinPods-counted), 0)
				if minimum > 0 {
					unplaced = append(unplaced, &Unplaced{PodSet: PodSet{shape, minimum, cohort, r}, minimum: true})
				}
				if count > minimum {
					rest = append(rest, &Unplaced{PodSet: PodSet{shape, count - minimum, cohort, r}})
				}
				counted += count
			}
			for _, cohort := range r.waiting {
				add(r.shapeOf(cohort), len(cohort.Pods), cohort)
			}
			add(r.Shape, r.Wanted, nil)
		}
		unplaced, rest = append(unplaced, rest...), rest[:0]
	}
	return unplaced
}

// surge returns the pods that a rollout is waiting for, or nil. One of them gets room above the
// reservation. Otherwise a rollout that allows no pod to be unavailable would never end on full nodes.
func (r *Reservation) surge(now time.Time) *census.Cohort {
	if r.OverCap() {
		return nil // Each pod that got room would be followed by another.
	}
	for _, waiting := range r.waiting {
		// Most rollouts make their own room, by stopping old pods. One that has not within a pod's handover will not.
		if waiting.Stage != census.Unschedulable || r.Handover > 0 && now.Sub(waiting.Pods[0].CreationTimestamp.Time) < r.Handover {
			continue
		}
		began, olderRuns := waiting.Pods[0].CreationTimestamp.Time, false
		for _, pods := range r.running {
			if created := pods.cohort.Pods[0].CreationTimestamp.Time; pods.cohort.Class.Controller == waiting.Class.Controller && created.Before(began) {
				began = created
			}
		}
		for _, pods := range r.running {
			olderRuns = olderRuns || pods.cohort.Class.Controller != waiting.Class.Controller && pods.cohort.Pods[0].CreationTimestamp.Time.Before(began)
		}
		if olderRuns {
			return waiting
		}
	}
	return nil
}

// SharedByPlanners reports whether several owners replace their own pods. None of them can then plan the nodes alone.
func (l *Layout) SharedByPlanners() bool {
	owners := 0
	for _, r := range l.Reservations {
		if r.Handover > 0 {
			owners++
		}
	}
	return owners > 1
}
