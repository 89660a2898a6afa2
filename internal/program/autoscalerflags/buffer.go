package autoscalerflags

import (
	"errors"
	"flag"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

// registerBuffer leaves it to autoscaler.New to say whether the amounts make sense.
func registerBuffer(set *flag.FlagSet, buffer *autoscaler.BufferOptions) {
	amount := func(into *int64, scale resource.Scale, example string) func(string) error {
		return func(text string) error {
			const largest = 1e15 // A larger one would overflow.
			quantity, err := resource.ParseQuantity(strings.TrimSpace(text))
			if err != nil || quantity.Sign() < 0 || quantity.AsApproximateFloat64() > largest {
				return errors.New("it must be an amount such as " + example)
			}
			*into = quantity.ScaledValue(scale)
			return nil
		}
	}
	set.Func("buffer-cpu", "the CPU to keep free for new pods, a `quantity` such as 2 or 500m", amount(&buffer.MilliCPU, resource.Milli, "2 or 500m"))
	set.Func("buffer-memory", "the memory to keep free for new pods, a `quantity` such as 4Gi", amount(&buffer.Memory, 0, "4Gi"))
	set.IntVar(&buffer.Pods, "buffer-pods", 0, "the `number` of equal pods that the buffer is room for; by default each has at most one core and 2Gi")
}
