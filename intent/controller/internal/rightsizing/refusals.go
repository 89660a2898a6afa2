package rightsizing

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

const (
	// A refusal stops a size where it is for retryAfter, and then lets it go half way. Nothing signals
	// when a quota, a policy or a node would allow more, so it is forgotten after forgetAfter.
	retryAfter  = 15 * time.Minute
	forgetAfter = 6 * time.Hour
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
