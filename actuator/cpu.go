package actuator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/plumbing/podresize"
)

// What the CPU actuator's Maintain reports of a pod that keeps running at its old size.
var (
	// ErrInfeasible means that the pod's node could never hold the size.
	ErrInfeasible = errors.New("the size does not fit the node")
	// ErrDeferred means that the node has had no room for the size for longer than the settle time.
	ErrDeferred = errors.New("the node has no room for the size")
)

// ErrNotAdmitted means that the API server refused a pod's new size, as it does for
// a LimitRange, a ResourceQuota or a webhook. Perform and Maintain both wrap it.
var ErrNotAdmitted = errors.New("the size was not admitted")

const (
	resizeDisruption = 0.004
	// refusalHold is how long Maintain waits before it asks again for a size that a pod was refused.
	refusalHold = 15 * time.Minute
)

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

// resizes is what became of the last requests for one workload.
type resizes struct {
	// sent holds the sizes that were accepted since the cache last saw each pod.
	// A pod that changes is a new object in the cache, and so drops out.
	sent    map[*corev1.Pod]intent.MilliCPU
	refused map[types.UID]refusedResize
}

type refusedResize struct {
	size intent.MilliCPU
	at   time.Time
	err  error
}

func (*cpu) Name() string { return CPUName }

func (*cpu) Apply(from, to intent.Settings) intent.Settings {
	from.CPU = to.CPU
	return from
}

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
	// One refusal fails the action, so the other pods need not be asked.
	return c.resizeAll(ctx, state, resizeOrder{size: size, mayShrink: true, stopAtRefusal: true})
}

func (c *cpu) Maintain(ctx context.Context, state intent.State) error {
	observation, size := state.Observation(), state.Settings().CPU
	if !observation.Resizable || size <= 0 {
		return nil
	}
	if err := c.resizeAll(ctx, state, resizeOrder{size: size, mayShrink: observation.MayShrink}); err != nil {
		return err
	}
	return stuck(state, size)
}

type resizeOrder struct {
	size                     intent.MilliCPU
	mayShrink, stopAtRefusal bool
}

// resizeAll carries on past a pod that fails, so that one odd pod does not hold up the rest.
func (c *cpu) resizeAll(ctx context.Context, state intent.State, order resizeOrder) error {
	subject, now, size := state.Subject(), state.Observation().Time, order.size
	// The pods that a rollout has yet to replace may be larger than any plan knows.
	mayShrink := order.mayShrink && !state.Observation().RollingOut
	earlier, _ := c.take(subject)
	var (
		next     resizes
		failure  error
		failures int
		stopped  bool
	)
	for _, pod := range state.Pods() {
		container := requesting(pod.Pod, subject.Container)
		if container == nil {
			continue
		}
		inSpec := requestOf(container)
		asked := cmp.Or(earlier.sent[pod.Pod], inSpec)
		if asked != size && !stopped && (mayShrink || !pod.Ready || size >= PodCPU(pod.Pod, container.Name)) {
			attempt := earlier.refused[pod.Pod.UID]
			if attempt.size != size || now.Sub(attempt.at) >= refusalHold {
				attempt = refusedResize{size, now, c.resize(ctx, pod.Pod, container, subject.Template, size)}
			}
			if errors.Is(attempt.err, ErrNotAdmitted) {
				next.refused, stopped = withEntry(next.refused, pod.Pod.UID, attempt), order.stopAtRefusal
				failure = attempt.err // A refusal says more than any passing failure.
			}
			if attempt.err != nil {
				failure, failures = cmp.Or(failure, attempt.err), failures+1
			} else {
				asked = size
			}
		}
		if asked != inSpec {
			next.sent = withEntry(next.sent, pod.Pod, asked)
		}
	}
	if next.sent != nil || next.refused != nil {
		c.put(subject, next)
	}
	switch {
	case stopped:
		return failure
	case failure != nil:
		return fmt.Errorf("%d of the pods could not be resized to %s: %w", failures, size, failure)
	}
	return nil
}

// withEntry sets a key, and makes the map if it is nil. Most passes need none.
func withEntry[K comparable, V any](values map[K]V, key K, value V) map[K]V {
	if values == nil {
		values = map[K]V{}
	}
	values[key] = value
	return values
}

func (c *cpu) resize(ctx context.Context, pod *corev1.Pod, container *corev1.Container, template *corev1.PodTemplateSpec, size intent.MilliCPU) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	stored, err := c.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType,
		resizePatch(container, template, size), metav1.PatchOptions{FieldManager: fieldManager}, "resize")
	switch {
	case err == nil:
		if got := requesting(stored, container.Name); got != nil && requestOf(got) != size {
			return fmt.Errorf("%w: admission gave pod %q %s instead", ErrNotAdmitted, pod.Name, requestOf(got))
		}
		klog.FromContext(ctx).Info("Resized a pod", "pod", klog.KObj(pod), "container", container.Name, "cpu", size)
		return nil
	case podresize.IsGone(err, pod):
		return nil
	case podresize.IsRefusal(err):
		return fmt.Errorf("%w: %w", ErrNotAdmitted, err)
	}
	return fmt.Errorf("pod %q: %w", pod.Name, err)
}

// stuck reports a pod whose kubelet will not give it the size. Asking again would
// not help: the kubelet retries a deferred resize itself, and any other size replaces it.
func stuck(state intent.State, size intent.MilliCPU) error {
	observation, name := state.Observation(), state.Subject().Container
	var deferred error
	for podName, pod := range state.Pods() {
		pending := podresize.Condition(pod.Pod, corev1.PodResizePending)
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
