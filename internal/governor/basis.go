package governor

import "github.com/trimtab-go/trimtab/intent"

// BrokenPods counts the scheduled pods that should be ready by now, and are not. It counts
// no more than there are ready pods, so that a release whose pods all fail cannot run away.
func BrokenPods(state intent.State) int32 {
	seen := state.Observation()
	if seen.Ready >= seen.Settings.Replicas || seen.RollingOut {
		return 0
	}
	overdue := seen.Time.Add(-2*seen.PodStart - 5*settleTime(seen))
	var broken int32
	for _, pod := range state.Pods() {
		if pod.Ready || pod.Node == "" || pod.Pod == nil {
			continue
		}
		if pod.Pod.Status.StartTime != nil && pod.Pod.Status.StartTime.Time.Before(overdue) {
			broken++
		}
	}
	return min(broken, seen.Ready)
}

// FixedSize returns the state as one whose pods cannot be resized, for a planner
// that will never resize them. Otherwise the governor would wait for it to try.
func FixedSize(state intent.State) intent.State { return fixedSize{state} }

type fixedSize struct{ intent.State }

func (f fixedSize) Observation() intent.Observation {
	seen := f.State.Observation()
	seen.Resizable = false
	return seen
}
