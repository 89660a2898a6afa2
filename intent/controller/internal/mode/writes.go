package mode

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
)

const (
	// A conflict takes revertLimit reverts within revertWindow, since a single one may be a person with kubectl.
	revertLimit  = 3
	revertWindow = time.Hour
	// cacheLag is how long our own write is believed over a cache that does not show it.
	cacheLag = 2 * time.Minute
)

// ReplicaWrites follows our writes to a workload's replicas. It covers for a cache
// that has not seen them yet, and notices when someone undoes them.
type ReplicaWrites struct {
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

// Wrote notes a write, with the error that it returned.
func (r *ReplicaWrites) Wrote(w workload.Workload, from, to int32, now time.Time, err error) {
	if err != nil {
		// The write may have happened all the same, and must not pass for someone else's.
		r.last = nil
		return
	}
	generation := w.Object.GetGeneration()
	if r.last != nil {
		generation = max(generation, r.last.generation)
	}
	r.last = &replicaWrite{uid: w.Object.GetUID(), from: from, to: to, generation: generation + 1, at: now}
}

// Replicas returns the workload's replicas as they stand on the API server, so far as we can know.
func (r *ReplicaWrites) Replicas(w workload.Workload, now time.Time) int32 {
	last := r.last
	switch {
	case last == nil:
	case last.uid != w.Object.GetUID():
		r.last = nil
	case w.Object.GetGeneration() < last.generation && now.Sub(last.at) < cacheLag:
		return last.to
	case w.Replicas != last.to:
		undone := (w.Replicas < last.to) == (last.from < last.to)
		if undone && w.Object.GetGeneration() >= last.generation {
			r.reverts, r.revertedTo = append(r.reverts, now), w.Replicas
		}
		r.last = nil
	default:
		// A write that changed nothing did not raise the generation.
		last.generation = min(last.generation, w.Object.GetGeneration())
	}
	return w.Replicas
}

// RevertedTo returns the count that another writer keeps restoring, or nil unless enough
// reverts are recent. As they age, the intent tries again.
func (r *ReplicaWrites) RevertedTo(now time.Time) *int32 {
	r.reverts = slices.DeleteFunc(r.reverts, func(at time.Time) bool { return now.Sub(at) >= revertWindow })
	if len(r.reverts) < revertLimit {
		return nil
	}
	return new(r.revertedTo)
}

// ClearReverts ends a conflict.
func (r *ReplicaWrites) ClearReverts() { r.reverts = nil }
