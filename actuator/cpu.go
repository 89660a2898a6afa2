package actuator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-go/trimtab/intent"
)

// What the CPU actuator's Maintain reports of a pod that keeps running at its old size.
var (
	// ErrInfeasible means that the pod's node could never hold the size.
	ErrInfeasible = errors.New("the size does not fit the node")
	// ErrDeferred means that the node has had no room for the size for longer than the settle time.
	ErrDeferred = errors.New("the node has no room for the size")
)

const resizeDisruption = 0.004

var (
	roundSizes = [...]intent.MilliCPU{
		10, 20, 30, 50, 75, 100, 150, 200, 250, 300, 400, 500, 600, 750, 1000, 1250, 1500,
		2000, 2500, 3000, 4000, 5000, 6000, 8000, 12000, 16000, 24000, 32000, 48000, 64000,
	}
	// strides are how many round sizes away from the present one a step may lead.
	strides = [...]int{1, 2, 3, 5, 8}
)

// NewCPU returns the actuator that resizes the planned container's CPU in place.
// It never writes the pod template. A CPU limit keeps its ratio to the request, so
// the QoS class stays. It proposes a ladder of round sizes, both limits and the
// goal's CPUSizes.
//
// It is a Maintainer: each pass brings new pods to the chosen size.
func NewCPU(client kubernetes.Interface) Actuator { return &cpu{client: client} }

type cpu struct {
	client kubernetes.Interface
	perIntent[resizes]
}

// resizes holds the sizes that were asked for since the cache last saw each pod.
// A pod that changes is a new object in the cache, and so drops out.
type resizes map[*corev1.Pod]intent.MilliCPU

func (*cpu) Name() string { return CPUName }

func (*cpu) Next(_ context.Context, from intent.State, goal Goal) ([]Step, error) {
	if !from.Observation().Resizable {
		return nil, nil
	}
	limits, now := from.Subject().Limits, from.Settings()
	var buffer [32]intent.MilliCPU
	sizes := append(ladder(buffer[:0], now.CPU, limits), goal.CPUSizes...)
	sizes = slices.DeleteFunc(sizes, func(size intent.MilliCPU) bool {
		return size == now.CPU || size < max(limits.MinCPU, 1) || size > limits.MaxCPU
	})
	slices.Sort(sizes)
	sizes = slices.Compact(sizes)
	steps := make([]Step, len(sizes))
	for i, size := range sizes {
		steps[i] = Step{Action: Action{Actuator: CPUName, Settings: now}, Disruption: resizeDisruption}
		steps[i].Settings.CPU = size
	}
	return steps, nil
}

// ladder appends both limits and some round sizes, which lie closer together near the present one.
func ladder(sizes []intent.MilliCPU, present intent.MilliCPU, limits intent.Limits) []intent.MilliCPU {
	above, isRound := slices.BinarySearch(roundSizes[:], min(max(present, limits.MinCPU), limits.MaxCPU))
	below := above - 1
	if isRound {
		above++
	}
	for _, stride := range strides {
		if i := below + 1 - stride; i >= 0 {
			sizes = append(sizes, roundSizes[i])
		}
		if i := above - 1 + stride; i < len(roundSizes) {
			sizes = append(sizes, roundSizes[i])
		}
	}
	return append(sizes, limits.MinCPU, limits.MaxCPU)
}

func (c *cpu) Perform(ctx context.Context, state intent.State, action Action) error {
	subject, size := state.Subject(), action.Settings.CPU
	if !state.Observation().Resizable {
		return fmt.Errorf("the pods of %s cannot be resized in place", subject.Workload)
	}
	if err := checkLimits("CPU", state.Settings().CPU, size, subject.Limits.MinCPU, subject.Limits.MaxCPU); err != nil {
		return err
	}
	return c.resizeAll(ctx, state, size, true)
}

func (c *cpu) Maintain(ctx context.Context, state intent.State) error {
	observation, size := state.Observation(), state.Settings().CPU
	if !observation.Resizable || size <= 0 {
		return nil
	}
	if err := c.resizeAll(ctx, state, size, observation.MayShrink); err != nil {
		return err
	}
	return stuck(state, size)
}

// resizeAll carries on past a pod that fails, so that one odd pod does not hold up the rest.
func (c *cpu) resizeAll(ctx context.Context, state intent.State, size intent.MilliCPU, mayShrink bool) error {
	subject := state.Subject()
	// The pods that a rollout has yet to replace may be larger than any plan knows.
	mayShrink = mayShrink && !state.Observation().RollingOut
	earlier, _ := c.take(subject)
	var (
		sent     resizes
		firstErr error
		failures int
	)
	for _, pod := range state.Pods() {
		container := requesting(pod.Pod, subject.Container)
		if container == nil {
			continue
		}
		inSpec := requestOf(container)
		asked := cmp.Or(earlier[pod.Pod], inSpec)
		if asked != size && (mayShrink || !pod.Ready || size >= PodCPU(pod.Pod, container.Name)) {
			if err := c.resize(ctx, pod.Pod, resizePatch(container, subject.Template, size)); err != nil {
				firstErr, failures = cmp.Or(firstErr, err), failures+1
			} else {
				asked = size
			}
		}
		if asked != inSpec {
			if sent == nil {
				sent = resizes{}
			}
			sent[pod.Pod] = asked
		}
	}
	if sent != nil {
		c.put(subject, sent)
	}
	if firstErr != nil {
		return fmt.Errorf("%d of the pods could not be resized to %s: %w", failures, size, firstErr)
	}
	return nil
}

func (c *cpu) resize(ctx context.Context, pod *corev1.Pod, patch []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err := c.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch,
		metav1.PatchOptions{FieldManager: fieldManager}, "resize")
	if err == nil || isGone(err, pod) {
		return nil
	}
	return fmt.Errorf("pod %q: %w", pod.Name, err)
}

// isGone tells a pod that is not found from a resize subresource that is not found.
func isGone(err error, pod *corev1.Pod) bool {
	var status apierrors.APIStatus
	if !apierrors.IsNotFound(err) || !errors.As(err, &status) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name == pod.Name && !apierrors.IsUnexpectedServerError(err)
}

// stuck reports a pod whose kubelet will not give it the size. Asking again would
// not help: the kubelet retries a deferred resize itself, and any other size replaces it.
func stuck(state intent.State, size intent.MilliCPU) error {
	observation, name := state.Observation(), state.Subject().Container
	var deferred error
	for podName, pod := range state.Pods() {
		pending := resizePending(pod.Pod)
		if container := requesting(pod.Pod, name); pending == nil || container == nil || requestOf(container) != size {
			continue
		}
		switch {
		case pending.Reason == corev1.PodReasonInfeasible:
			return fmt.Errorf("resize pod %q to %s: %w", podName, size, ErrInfeasible)
		case deferred == nil && observation.Time.Sub(pending.LastTransitionTime.Time) > observation.SettleTime:
			deferred = fmt.Errorf("resize pod %q to %s: %w", podName, size, ErrDeferred)
		}
	}
	return deferred
}
