package scale

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/internal/census"
)

const (
	// loopWindow is how soon after a drain a purchase for the same pods counts as its result.
	loopWindow = 5 * time.Minute
	firstLoop  = 6 * time.Hour
	lastLoop   = 7 * 24 * time.Hour
	loopMemory = 7 * 24 * time.Hour
)

// move is a drain's latest eviction of some of a controller's pods.
type move struct {
	at    time.Time
	grace time.Duration
	// replicas and bound are how many pods the controller had then, and how many had a node.
	replicas, bound int
}

// cohortsOf yields a controller's pods that are not being deleted.
func (s *scan) cohortsOf(controller types.UID) func(func(*census.Cohort) bool) {
	return func(yield func(*census.Cohort) bool) {
		for _, class := range s.Pods.Controlled(controller) {
			for _, cohort := range class.Cohorts {
				if !class.Leaving && !yield(cohort) {
					return
				}
			}
		}
	}
}

func (s *scan) replicas(controller types.UID) (count int) {
	for cohort := range s.cohortsOf(controller) {
		count += len(cohort.Pods)
	}
	return count
}

func (s *scan) boundPods(controller types.UID) (count int) {
	for cohort := range s.cohortsOf(controller) {
		if cohort.Stage == census.Bound {
			count += len(cohort.Pods)
		}
	}
	return count
}

func (s *scan) readyPods(controller types.UID) (count int) {
	for cohort := range s.cohortsOf(controller) {
		if n := s.byName[cohort.Node]; n == nil || !n.ready {
			continue
		}
		for _, pod := range cohort.Pods {
			if census.IsReady(pod) {
				count++
			}
		}
	}
	return count
}

func (s *scan) noteMove(class *census.Class) {
	controller := class.Controller
	if last := s.memory.moved[controller]; controller != "" && s.notes[class.Slot].holder == nil && !s.expendable(class) && !last.at.Equal(s.Now) {
		s.memory.moved[controller] = move{s.Now, min(class.Grace, s.MaxGrace), max(s.replicas(controller), last.replicas), s.boundPods(controller)}
	}
}

// noteLoop pins a workload if a node is bought for pods that a drain has just moved:
// the scheduler did not do as the picture said, and would not the next time.
func (s *scan) noteLoop(d *demand) {
	if d.boughtFrom == "" || d.holder != nil {
		return
	}
	controller := d.cohort.Class.Controller
	if moved, ok := s.memory.moved[controller]; ok && s.replicas(controller) <= moved.replicas {
		put(&s.memory.Loops, controller, s.memory.Loops[controller].extended(s.Now, firstLoop, lastLoop, ""))
		s.memory.Unsaved = true
	}
}
