package autoscaler

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaleup"
)

const (
	// By default a buffer is held as pods of at most this size.
	bufferPodMilliCPU = 1000
	bufferPodMemory   = 2 << 30
	// Free CPU with no memory beside it is of no use to a pod, nor the reverse. So each pod has at least this size.
	leastBufferPodMilliCPU = 100
	leastBufferPodMemory   = 128 << 20

	// These are above what any LKE cluster has, so they catch a slip such as 500M for 500m.
	maxBufferMilliCPU = 100_000_000
	maxBufferMemory   = 1 << 48
	maxBufferPods     = 150_000
)

// BufferOptions keep room free, so that new pods need not wait for a node. The zero value keeps none.
//
// The buffer is room for a number of equal pods that tolerate no taint and select no node. Real pods
// and reservations take that room at once, and it is then bought again, within what they leave of the limits.
type BufferOptions struct {
	// MilliCPU and Memory, in bytes, are what those pods request together.
	MilliCPU, Memory int64
	// Pods is their number. Room too small for one of them does not count. The default
	// is the fewest that have at most one core and 2 GiB each.
	Pods int
}

func (b BufferOptions) validate() error {
	var problems []error
	if b.MilliCPU < 0 || b.MilliCPU > maxBufferMilliCPU {
		problems = append(problems, fmt.Errorf("the buffer's CPU is %v; it must be from 0 to %d cores, such as 2 or 500m",
			resource.NewMilliQuantity(b.MilliCPU, resource.DecimalSI), maxBufferMilliCPU/1000))
	}
	if b.Memory != 0 && b.Memory < 1<<20 || b.Memory > maxBufferMemory {
		problems = append(problems, fmt.Errorf("the buffer's memory is %d bytes; it must be 0, or from 1Mi to 256Ti, such as 4Gi", b.Memory))
	}
	if b.Pods < 0 || b.Pods > maxBufferPods {
		problems = append(problems, fmt.Errorf("the buffer has %d pods; it must have from 0 to %d", b.Pods, maxBufferPods))
	}
	if b.Pods > 0 && b.MilliCPU == 0 && b.Memory == 0 {
		problems = append(problems, fmt.Errorf("the buffer has %d pods but neither CPU nor memory", b.Pods))
	}
	return errors.Join(problems...)
}

// pods splits a valid buffer into the pods that it is room for.
func (b BufferOptions) pods(shapes *fit.Shapes) fit.Batch {
	divide := func(total, by int64) int64 { return (total + by - 1) / by }
	count := cmp.Or(int64(b.Pods), max(divide(b.MilliCPU, bufferPodMilliCPU), divide(b.Memory, bufferPodMemory)))
	if count == 0 {
		return fit.Batch{}
	}
	requests := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(max(divide(b.MilliCPU, count), leastBufferPodMilliCPU), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(max(divide(b.Memory, count), leastBufferPodMemory), resource.BinarySI),
	}
	// The label keeps real pods from sharing its shape, and so the record of what a node was bought for.
	return fit.Batch{Count: int(count), Shape: shapes.OfTemplate(metav1.NamespaceDefault, &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"trimtab.dev/buffer": "true"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}},
	})}
}

// writeBufferStatus adds nothing if no buffer is wanted.
func writeBufferStatus(b *strings.Builder, buffer scaleup.Buffer) {
	if buffer.Wanted.Count == 0 {
		return
	}
	each := buffer.Wanted.Shape.Requests()
	fmt.Fprintf(b, "buffer:\n  pods: %d\n  podCPU: %q\n  podMemory: %q\n  free: %d\n  onItsWay: %d\n", buffer.Wanted.Count,
		resource.NewMilliQuantity(each.MilliCPU, resource.DecimalSI), resource.NewQuantity(each.Memory, resource.BinarySI), buffer.Free, buffer.OnItsWay)
	if buffer.Problem != "" {
		fmt.Fprintf(b, "  problem: %q\n", buffer.Problem)
	}
}
