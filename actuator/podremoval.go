package actuator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-go/trimtab/intent"
)

const (
	removalDisruption = 0.001
	// lowestCost is the least pod-deletion-cost that Kubernetes documents.
	lowestCost = "-2147483647"
	// removalDeadline is how long a ReplicaSet gets to act on one replica fewer.
	removalDeadline = 2 * time.Minute
)

// NewPodRemoval returns the actuator that gives up one replica by removing a chosen
// pod. It proposes the worst pod, when that is crashing or plainly less available
// than the rest. It obeys disruption budgets, and leaves StatefulSets and rollouts alone.
//
// It is a Maintainer: a later pass reports it if the ReplicaSet removed another pod.
func NewPodRemoval(client kubernetes.Interface) Actuator { return &podRemoval{client: client} }

type podRemoval struct {
	client kubernetes.Interface
	perIntent[removal]
}

// removal is an order that has yet to be checked.
type removal struct {
	// pod is as it was before we marked it.
	pod      *corev1.Pod
	replicas int32
	ordered  time.Time
}

func (*podRemoval) Name() string { return PodRemovalName }

func (*podRemoval) Apply(from, to intent.Settings) intent.Settings {
	from.Replicas = to.Replicas
	return from
}

func (*podRemoval) Next(_ context.Context, from intent.State, _ Goal) ([]Step, error) {
	settings, observation := from.Settings(), from.Observation()
	if settings != observation.Settings || !observation.MayShrink || obstacle(from) != "" {
		return nil, nil
	}
	settings.Replicas--
	if limits := from.Subject().Limits; settings.Replicas < max(limits.MinReplicas, 1) || settings.Replicas > limits.MaxReplicas {
		return nil, nil
	}
	name := worstPod(from)
	if name == "" {
		return nil, nil
	}
	return []Step{{Action: Action{Actuator: PodRemovalName, Settings: settings, Pod: name}, Disruption: removalDisruption}}, nil
}

// obstacle says why no pod can be chosen, or is empty.
func obstacle(state intent.State) string {
	switch {
	case state.Subject().Workload.Kind == intent.StatefulSet:
		return "a StatefulSet always removes its last pod"
	case !state.Subject().ChoosesPods():
		return "only a ReplicaSet heeds a pod's deletion cost"
	case state.Observation().RollingOut:
		return "a rollout is under way"
	}
	return ""
}

func (p *podRemoval) Perform(ctx context.Context, state intent.State, action Action) error {
	if err := p.remove(ctx, state, action.Pod, action.Settings.Replicas); err != nil {
		return fmt.Errorf("remove pod %q: %w", action.Pod, err)
	}
	return nil
}

func (p *podRemoval) remove(ctx context.Context, state intent.State, name string, want int32) error {
	subject := state.Subject()
	if why := obstacle(state); why != "" {
		return errors.New(why)
	}
	if err := checkLimits("replicas", want+1, want, subject.Limits.MinReplicas, subject.Limits.MaxReplicas); err != nil {
		return err
	}
	scale, err := readScale(ctx, p.client, subject.Workload)
	switch {
	case err != nil:
		return err
	case scale.replicas() == want:
		return nil
	case scale.replicas() != want+1:
		return fmt.Errorf("%w: %s has %d replicas, not %d", ErrStale, subject.Workload, scale.replicas(), want+1)
	}
	pod, err := firstToGo(state, name, want+1)
	if err != nil {
		return err
	}
	if err := p.mayEvict(ctx, pod); err != nil {
		return err
	}
	if err := setDeletionCost(ctx, p.client, pod, lowestCost); err != nil {
		return err
	}
	if err := scale.set(ctx, want); err != nil {
		return errors.Join(err, p.unmark(ctx, pod))
	}
	p.put(subject, removal{pod: pod, replicas: want, ordered: state.Observation().Time})
	return nil
}

// mayEvict asks the disruption budgets, which a ReplicaSet that scales down does not.
func (p *podRemoval) mayEvict(ctx context.Context, pod *corev1.Pod) error {
	err := p.client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
	})
	if err != nil {
		return fmt.Errorf("a trial eviction was refused: %w", err)
	}
	return nil
}

// setDeletionCost writes the pod's deletion cost, or removes it if cost is empty.
func setDeletionCost(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, cost string) error {
	value := []byte("null")
	if cost != "" {
		value, _ = json.Marshal(cost) // A string always marshals.
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, corev1.PodDeletionCost, value)
	_, err := client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return fmt.Errorf("write the deletion cost: %w", err)
	}
	return nil
}

// unmark puts back the deletion cost that the pod had.
func (p *podRemoval) unmark(ctx context.Context, before *corev1.Pod) error {
	cost := before.Annotations[corev1.PodDeletionCost]
	if cost == lowestCost {
		cost = "" // An earlier process left it there.
	}
	if err := setDeletionCost(ctx, p.client, before, cost); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// Maintain checks the last removal, since a ReplicaSet takes the deletion cost only as a hint.
func (p *podRemoval) Maintain(ctx context.Context, state intent.State) error {
	order, ok := p.take(state.Subject())
	if !ok {
		return nil
	}
	var pods int32
	stayed := false
	for name := range state.Pods() {
		pods++
		stayed = stayed || name == order.pod.Name
	}
	if !stayed {
		return nil
	}
	if pods > order.replicas && state.Observation().Time.Sub(order.ordered) < removalDeadline {
		p.put(state.Subject(), order)
		return nil
	}
	missed := fmt.Errorf("pod %q was chosen for removal, but its ReplicaSet kept it", order.pod.Name)
	return errors.Join(missed, p.unmark(ctx, order.pod))
}
