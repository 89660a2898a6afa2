package status

import (
	"fmt"
	"math"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/newpods"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// NewPods says how the new pods of an intent that sizes them start.
type NewPods struct {
	Obstacle newpods.Obstacle
	// Excess is how much more the replicas request at the template's size than at the chosen one.
	Excess nodegroup.Amounts
}

// newPodsCondition has no status if it is absent.
func newPodsCondition(result *Result) metav1.Condition {
	condition, pods := metav1.Condition{Type: v1alpha1.ConditionNewPodsSized}, result.NewPods
	switch {
	case pods == nil:
	case pods.Obstacle == newpods.Obstacle{}:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, v1alpha1.ReasonWebhook, "new pods start at the chosen size"
	default:
		condition.Status, condition.Reason = metav1.ConditionFalse, pods.Obstacle.Reason
		condition.Message = "pods count at the template's size, since " + pods.Obstacle.Message + saving(pods.Excess, result.Cost.Bill)
	}
	return condition
}

func saving(excess nodegroup.Amounts, bill *nodegroup.Bill) string {
	if excess == (nodegroup.Amounts{}) {
		return ""
	}
	text := fmt.Sprintf("; the webhook would free %dm of CPU and %.0fMi of memory", excess.MilliCPU, math.Round(float64(excess.Memory)/(1<<20)))
	if bill != nil && bill.HourlyCost > 0 {
		text += fmt.Sprintf(", worth $%.4f an hour", bill.Share(excess))
	}
	return text
}
