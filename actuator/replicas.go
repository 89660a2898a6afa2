package actuator

import (
	"context"
	"fmt"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent"
)

const (
	scaleUpDisruption   = 0.001
	scaleDownDisruption = 0.002
)

// NewReplicas returns the actuator that sets the number of replicas, through the
// scale subresource. It proposes the fewest that meet the goal, one more and one
// fewer than now, and both limits. It steers a ReplicaSet to an action's Leaving pods by their deletion cost.
func NewReplicas(client kubernetes.Interface) Actuator { return replicas{client} }

type replicas struct{ client kubernetes.Interface }

func (replicas) Name() string { return ReplicasName }

func (replicas) Apply(from, to intent.Settings) intent.Settings {
	from.Replicas = to.Replicas
	return from
}

func (replicas) Next(_ context.Context, from intent.State, goal Goal) ([]Step, error) {
	limits, now := from.Subject().Limits, from.Settings()
	lowest, highest := max(limits.MinReplicas, 1), limits.MaxReplicas
	counts := [...]int32{lowest, now.Replicas - 1, now.Replicas + 1, highest, fewestMeeting(goal, now, lowest, highest)}
	slices.Sort(counts[:])
	others := slices.DeleteFunc(slices.Compact(counts[:]), func(count int32) bool {
		return count == now.Replicas || count < lowest || count > highest
	})
	steps := make([]Step, len(others))
	for i, count := range others {
		steps[i] = Step{Action: Action{Actuator: ReplicasName, Settings: now}, Disruption: scaleUpDisruption}
		if steps[i].Settings.Replicas = count; count < now.Replicas {
			steps[i].Disruption = scaleDownDisruption
		}
	}
	return steps, nil
}

// fewestMeeting bisects, as more replicas never hurt. It returns highest if no count meets the goal.
func fewestMeeting(goal Goal, settings intent.Settings, lowest, highest int32) int32 {
	return lowest + int32(sort.Search(int(highest-lowest), func(above int) bool {
		settings.Replicas = lowest + int32(above)
		return goal.Met(settings)
	}))
}

func (r replicas) Perform(ctx context.Context, state intent.State, action Action) error {
	subject, measured, want := state.Subject(), state.Settings().Replicas, action.Settings.Replicas
	// The controller sets a maximum of 0 when the intent asks for zero. No other limits allow it.
	stops := want == 0 && subject.Limits.MaxReplicas == 0
	if err := checkLimits("replicas", measured, want, subject.Limits.MinReplicas, subject.Limits.MaxReplicas); err != nil && !stops {
		return err
	}
	if action.Leaving != nil && want < measured {
		r.mark(ctx, state, action.Leaving.Pods)
	}
	// Each change of a workload's status conflicts with a write to its scale.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.scale(ctx, subject.Workload, measured, want) })
}

// mark gives the pods the lowest deletion cost, and takes it from those that an earlier call marked in vain.
// It leaves a cost that the user has set. The cost is only a hint, so a failure is no reason not to scale.
func (r replicas) mark(ctx context.Context, state intent.State, leaving []string) {
	if obstacle(state) != "" {
		return
	}
	for name, pod := range state.Pods() {
		if pod.Pod == nil {
			continue
		}
		var err error
		switch cost, goes := pod.Pod.Annotations[corev1.PodDeletionCost], slices.Contains(leaving, name); {
		case goes && cost == "":
			err = setDeletionCost(ctx, r.client, pod.Pod, lowestCost)
		case !goes && cost == lowestCost:
			err = setDeletionCost(ctx, r.client, pod.Pod, "")
		}
		if err != nil && !apierrors.IsNotFound(err) {
			klog.FromContext(ctx).Error(err, "Cannot choose the pods that go; the ReplicaSet will", "pod", name)
			return
		}
	}
}

func (r replicas) scale(ctx context.Context, workload intent.Workload, measured, want int32) error {
	scale, err := readScale(ctx, r.client, workload)
	if err != nil {
		return err
	}
	switch live := scale.replicas(); {
	case live == want:
		return nil
	case live > max(measured, want), live == 0 && measured != 0:
		// We would take away pods that no plan has weighed, or wake a workload that someone has stopped.
		return fmt.Errorf("%w: %s has %d replicas, not %d", ErrStale, workload, live, measured)
	}
	return scale.set(ctx, want)
}
