package status

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// limitsReached says what keeps a workload from moving, as it was measured.
type limitsReached struct {
	// obstacles are what stands in the way of more capacity.
	obstacles []string
	// exhausted is true if the workload has settled with all the capacity that it may have.
	exhausted bool
	// belowMinimum says why minReplicas cannot be met, or is "".
	belowMinimum string
	// condition is Limited, without a status if it is absent.
	condition metav1.Condition
}

func findLimits(result *Result) limitsReached {
	reached := limitsReached{condition: metav1.Condition{Type: v1alpha1.ConditionLimited}}
	if !result.Measured {
		return reached
	}
	seen, limits, bounds := result.Snapshot.Observation, result.Snapshot.Subject.Limits, result.Bounds
	asked := result.Stated.Limits
	var limited []string
	byAdmission := func(cause admission.Cause, effect string) string {
		reached.condition.Reason = cmp.Or(reached.condition.Reason, cause.Reason)
		limited = append(limited, cause.Name+effect)
		return cause.Name + effect
	}
	atMostReplicas, atMostCPU := seen.Settings.Replicas >= limits.MaxReplicas, seen.Resizable && seen.Settings.CPU >= limits.MaxCPU
	switch none := (admission.Cause{}); {
	case bounds.MaxReplicas != none && limits.MinReplicas < asked.MinReplicas && !atMostReplicas:
		byAdmission(bounds.MaxReplicas, " allows fewer pods than minReplicas")
	case bounds.MaxReplicas != none && atMostReplicas:
		reached.obstacles = append(reached.obstacles, byAdmission(bounds.MaxReplicas, " allows no more pods"))
	case atMostReplicas && result.Stated.ScheduledMax:
		reached.obstacles = append(reached.obstacles, fmt.Sprintf("%s allows %d replicas", result.Stated.Ceiling, limits.MaxReplicas))
	case atMostReplicas:
		reached.obstacles = append(reached.obstacles, fmt.Sprintf("maxReplicas is %d", limits.MaxReplicas))
	}
	if limits.MinReplicas < asked.MinReplicas {
		reached.belowMinimum = fmt.Sprintf("minReplicas is %d, but %s allows fewer pods", asked.MinReplicas, bounds.MaxReplicas.Name)
	} else if result.Stated.Raised && result.Unschedulable != "" && seen.Ready < limits.MinReplicas {
		reached.belowMinimum = fmt.Sprintf("fewer than the %d pods of %s are ready, as some fit no node", limits.MinReplicas, result.Stated.Floor)
	}
	switch {
	case atMostCPU && bounds.MaxCPU != admission.Cause{}:
		reached.obstacles = append(reached.obstacles, byAdmission(bounds.MaxCPU, " allows no larger pods"))
	case atMostCPU && atMostReplicas && limits.MaxCPU >= asked.MaxCPU:
		reached.obstacles = append(reached.obstacles, fmt.Sprintf("maxCPU is %v", limits.MaxCPU))
	case seen.Resizable && seen.Settings.CPU <= limits.MinCPU && bounds.MinCPU != admission.Cause{}:
		byAdmission(bounds.MinCPU, " allows no smaller pods")
	}
	if result.Unschedulable != "" {
		reached.obstacles = append(reached.obstacles, "pods are unschedulable ("+result.Unschedulable+")")
	}
	reached.exhausted = seen.Settled && atMostReplicas && (atMostCPU || !seen.Resizable) && seen.Ready >= seen.Settings.Replicas
	if len(limited) > 0 {
		reached.condition.Status, reached.condition.Message = metav1.ConditionTrue, strings.Join(limited, "; ")
	}
	return reached
}
