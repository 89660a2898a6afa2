package controller

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const (
	// revertLimit reverts within revertWindow are a conflict. One is a person with kubectl.
	revertLimit  = 3
	revertWindow = time.Hour
	// cacheLag is how long our own write is believed over a cache that does not show it.
	cacheLag = 2 * time.Minute
)

// rival says what else scales the workload, or returns "".
func (c *Controller) rival(t *tracked, e *evaluation) string {
	w, key := e.workload, e.workload.String()
	if owner := metav1.GetControllerOfNoCopy(w.meta); owner != nil && w.Kind == intent.ReplicaSet {
		return fmt.Sprintf("%s %s manages %s", owner.Kind, owner.Name, key)
	}
	if name := firstName(indexed[*autoscalingv2.HorizontalPodAutoscaler](c.caches.horizontals, byWorkload, key)); name != "" {
		return fmt.Sprintf("HorizontalPodAutoscaler %s scales %s", name, key)
	}
	name, watched := c.caches.verticalOf(key)
	if name != "" {
		return fmt.Sprintf("VerticalPodAutoscaler %s resizes %s", name, key)
	}
	if !watched && e.verticalPod != "" {
		return "a VerticalPodAutoscaler has resized pod " + e.verticalPod
	}
	if senior := c.seniorIntent(t.object, key); senior != nil {
		return fmt.Sprintf("Intent %s was first to target %s", nameOf(senior), key)
	}
	if ledger := &t.target.replicas; ledger.contested(e.now) {
		return fmt.Sprintf("another writer keeps setting the replicas of %s back to %d", key, ledger.revertedTo)
	}
	return ""
}

func firstName[T metav1.Object](objects []T) string {
	if len(objects) == 0 {
		return ""
	}
	return slices.MinFunc(objects, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) }).GetName()
}

// seniorIntent returns the intent that owns the workload instead of ours, if any:
// the oldest that is valid and active, whichever controller serves it.
func (c *Controller) seniorIntent(ours *v1alpha1.Intent, workload string) *v1alpha1.Intent {
	owner := ours
	for _, other := range indexed[*v1alpha1.Intent](c.caches.intents, byWorkload, workload) {
		order := cmp.Or(other.CreationTimestamp.Compare(owner.CreationTimestamp.Time), compareNames(nameOf(other), nameOf(owner)))
		if order >= 0 || other.DeletionTimestamp != nil {
			continue
		}
		if parsed, err := parseSpec(other, c.options); err == nil && parsed.active {
			owner = other
		}
	}
	if owner == ours {
		return nil
	}
	return owner
}

// replicaLedger follows our writes to a workload's replicas. It covers for a cache
// that has not seen them yet, and notices when someone undoes them.
type replicaLedger struct {
	// last is our latest write, until someone else's replaces it.
	last       *replicaWrite
	reverts    []time.Time
	revertedTo int32
}

type replicaWrite struct {
	uid      types.UID
	from, to int32
	// generation is the workload's first that includes the write.
	generation int64
	at         time.Time
}

func (l *replicaLedger) wrote(w workload, from, to int32, now time.Time, err error) {
	if err != nil {
		// The write may have happened all the same, and must not pass for someone else's.
		l.last = nil
		return
	}
	generation := w.meta.Generation
	if l.last != nil {
		generation = max(generation, l.last.generation)
	}
	l.last = &replicaWrite{uid: w.meta.UID, from: from, to: to, generation: generation + 1, at: now}
}

// read returns the workload's replicas as they stand on the API server, so far as we can know.
func (l *replicaLedger) read(w workload, now time.Time) int32 {
	last := l.last
	switch {
	case last == nil:
	case last.uid != w.meta.UID:
		l.last = nil
	case w.meta.Generation < last.generation && now.Sub(last.at) < cacheLag:
		return last.to
	case w.replicas != last.to:
		undone := (w.replicas < last.to) == (last.from < last.to)
		if undone && w.meta.Generation >= last.generation {
			l.reverts, l.revertedTo = append(l.reverts, now), w.replicas
		}
		l.last = nil
	default:
		// A write that changed nothing did not raise the generation.
		last.generation = min(last.generation, w.meta.Generation)
	}
	return w.replicas
}

// contested is true while enough reverts are recent. As they age the intent tries again.
func (l *replicaLedger) contested(now time.Time) bool {
	l.reverts = slices.DeleteFunc(l.reverts, func(at time.Time) bool { return now.Sub(at) >= revertWindow })
	return len(l.reverts) >= revertLimit
}

func (l *replicaLedger) forgive() { l.reverts = nil }
