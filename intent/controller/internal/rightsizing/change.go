package rightsizing

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

// Change is a change of one resource of one container.
type Change struct {
	Container string
	Resource  corev1.ResourceName
	From, To  podsize.Size
	Cause     string
}

// String returns the change as "app memory 1Gi→230Mi (follows use)".
func (c Change) String() string {
	amount := func(n int64) string { return new(podsize.Quantity(c.Resource, n)).String() }
	text := fmt.Sprintf("%s %s %s→%s", c.Container, c.Resource, amount(c.From.Request), amount(c.To.Request))
	if c.From.Limit != c.To.Limit {
		text += fmt.Sprintf(", limit %s→%s", amount(c.From.Limit), amount(c.To.Limit))
	}
	return text + " (" + c.Cause + ")"
}
