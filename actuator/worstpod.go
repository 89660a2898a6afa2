package actuator

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/objective/availability"
)

// A pod is plainly worse than the rest if it is down this many times as much as
// their mean, and for this much more of its life.
const (
	plainlyWorseFactor = 2
	plainlyWorseMargin = 0.02
)

// turn is when a ReplicaSet that scales down comes to a pod. The deletion cost
// only orders the pods of one turn.
type turn int

const (
	unscheduledTurn turn = iota
	pendingTurn
	unknownTurn
	unreadyTurn
	readyTurn
)

func turnOf(pod *intent.PodState) turn {
	switch {
	case pod.Ready:
		return readyTurn
	case pod.Node == "":
		return unscheduledTurn
	case pod.Phase == corev1.PodPending:
		return pendingTurn
	case pod.Phase == corev1.PodUnknown:
		return unknownTurn
	}
	return unreadyTurn
}

// downtime is the share of its life that a pod has lost. One that is still starting has no record to judge.
func downtime(pod *intent.PodState) (share float64, known bool) {
	if !pod.Ready && pod.Pod != nil && availability.Crashing(pod.Pod) {
		return 1, true
	}
	return 1 - pod.Availability, pod.Ready || pod.Availability > 0
}

// worstPod names the pod that is plainly worse than the rest, among those that
// the ReplicaSet can be steered to. It returns "" if there is none.
func worstPod(state intent.State) string {
	var (
		worst              string
		worstDown, allDown float64
		pods, judged       int32
		first              = readyTurn
	)
	for name, pod := range state.Pods() {
		pods++
		down, known := downtime(&pod)
		if known {
			allDown += down
			judged++
		}
		turn := turnOf(&pod)
		if turn < first {
			first, worst, worstDown = turn, "", 0
		}
		if known && turn == first && down > worstDown {
			worst, worstDown = name, down
		}
	}
	if worst == "" || judged < 2 || pods != state.Settings().Replicas {
		return ""
	}
	rest := (allDown - worstDown) / float64(judged-1)
	if worstDown < rest*plainlyWorseFactor || worstDown < rest+plainlyWorseMargin {
		return ""
	}
	return worst
}

// firstToGo returns the named pod, if it is the one that would go with the lowest
// deletion cost and one replica fewer.
func firstToGo(state intent.State, name string, replicas int32) (*corev1.Pod, error) {
	var (
		chosen    intent.PodState
		pods      int32
		first     = readyTurn
		firstName string
	)
	for each, pod := range state.Pods() {
		pods++
		if each == name {
			chosen = pod
		}
		if turn := turnOf(&pod); turn < first {
			first, firstName = turn, each
		}
	}
	switch {
	case chosen.Pod == nil:
		return nil, fmt.Errorf("it is not a pod of %s", state.Subject().Workload)
	case pods != replicas:
		return nil, fmt.Errorf("%w: it has %d pods for %d replicas", ErrStale, pods, replicas)
	case first < turnOf(&chosen):
		return nil, fmt.Errorf("the ReplicaSet would remove pod %q, which is not ready, in its place", firstName)
	}
	return chosen.Pod, nil
}
