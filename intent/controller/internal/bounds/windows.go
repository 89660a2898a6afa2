package bounds

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/input/cronwindow"
)

const (
	// guessedNodeLead and guessedPodStart stand in for times that have not been measured.
	guessedNodeLead = 5 * time.Minute
	guessedPodStart = time.Minute
	// leastSlack covers a scan of the autoscaler, the pull of an image, and a pod's first slow requests.
	leastSlack = 2 * time.Minute
)

// Lead is how long before a window its pods are asked for. A time that is not known is 0. The measured
// times are usual ones, and the last of many nodes and pods comes later, so they count a quarter more.
func Lead(nodeLead, podStart, interval time.Duration) time.Duration {
	return (cmp.Or(nodeLead, guessedNodeLead)+cmp.Or(podStart, guessedPodStart))*5/4 + max(leastSlack, 2*interval)
}

// bound is a number of replicas, with the schedule that asks for it. The zero bound is none.
type bound struct {
	replicas int32
	schedule string
}

func (b bound) String() string { return fmt.Sprintf("schedule %q", b.schedule) }

// windows sums up an intent's schedules at one time.
type windows struct {
	statuses []v1alpha1.WindowStatus
	// floor is the highest minimum in force, ceiling the lowest maximum above 0, and zero a maximum of 0.
	floor, ceiling, zero bound
	// replacesFloor is true if the floor holds even below spec.limits. That ends a lead before its window does.
	replacesFloor bool
	zeroEndsSoon  bool

	// mostAsked and asksForZero are of all the schedules, open or not.
	mostAsked   int32
	asksForZero bool
}

func findWindows(facts *Facts) (found windows) {
	now := facts.Snapshot.Observation.Time
	var zeros cronwindow.Set
	for _, schedule := range facts.Spec.Timing.Schedules {
		if schedule.Max != nil && *schedule.Max == 0 {
			zeros, found.asksForZero = append(zeros, schedule.Window), true
		}
		if schedule.Min != nil {
			found.mostAsked = max(found.mostAsked, *schedule.Min)
		}
		span := cronwindow.Set{schedule.Window}.Next(now)
		status := windowStatus(schedule, span, facts)
		found.statuses = append(found.statuses, status)
		if status.Phase != v1alpha1.WindowWaiting {
			found.add(schedule, status.Phase == v1alpha1.WindowOpen, span.End.Sub(now) > facts.Lead)
		}
	}
	found.zeroEndsSoon = found.zero.schedule != "" && zeros.Next(now).End.Sub(now) <= facts.Lead
	return found
}

func (w *windows) add(schedule spec.Schedule, open, lasts bool) {
	if least := schedule.Min; least != nil {
		if w.floor.schedule == "" || *least > w.floor.replicas {
			w.floor = bound{*least, schedule.Name}
		}
		w.replacesFloor = w.replacesFloor || open && lasts
	}
	switch most := schedule.Max; {
	case most == nil || !open:
	case *most == 0:
		w.zero.schedule = cmp.Or(w.zero.schedule, schedule.Name)
	case w.ceiling.schedule == "" || *most < w.ceiling.replicas:
		w.ceiling = bound{*most, schedule.Name}
	}
}

func windowStatus(schedule spec.Schedule, span cronwindow.Span, facts *Facts) v1alpha1.WindowStatus {
	now, status := facts.Snapshot.Observation.Time, v1alpha1.WindowStatus{Name: schedule.Name, Phase: v1alpha1.WindowWaiting}
	if span.Start.IsZero() {
		return status
	}
	if status.Closes = new(metav1.NewTime(span.End.UTC())); span.Contains(now) {
		status.Phase = v1alpha1.WindowOpen
		return status
	}
	status.Opens = new(metav1.NewTime(span.Start.UTC()))
	// The nodes that are bought for a window shorten the measured lead, which must not send its pods away again.
	begun := facts.Previous != nil && slices.ContainsFunc(facts.Previous.Windows, func(before v1alpha1.WindowStatus) bool {
		return before.Name == status.Name && before.Phase == v1alpha1.WindowPreparing && before.Opens.Equal(status.Opens)
	})
	if schedule.Min != nil && *schedule.Min > 0 && (begun || span.Start.Sub(now) <= facts.Lead) {
		status.Phase = v1alpha1.WindowPreparing
	}
	return status
}

// describeNext names the window that opens next, if there is one.
func describeNext(all []v1alpha1.WindowStatus) []string {
	coming := slices.DeleteFunc(slices.Clone(all), func(each v1alpha1.WindowStatus) bool { return each.Opens == nil })
	if len(coming) == 0 {
		return nil
	}
	next := slices.MinFunc(coming, func(a, b v1alpha1.WindowStatus) int { return a.Opens.Compare(b.Opens.Time) })
	return []string{fmt.Sprintf("schedule %q opens at %s", next.Name, next.Opens.UTC().Format(time.RFC3339))}
}
