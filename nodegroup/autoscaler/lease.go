package autoscaler

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

// repeatForeignHolder is how often it is said that another program holds the Lease.
const repeatForeignHolder = 5 * time.Minute

// reportForeignHolder returns what tells the operator that another program holds the Lease.
// Without it, an autoscaler that will never act would look like any healthy standby.
func (a *Autoscaler) reportForeignHolder(ctx context.Context) func(holder string) {
	lease := &corev1.ObjectReference{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: a.lease.Namespace, Name: a.lease.Name}
	var reported string
	var reportedAt time.Time
	return func(holder string) {
		a.metrics.foreignHolder.Set(oneIf(holder != ""))
		now := a.options.Clock.Now()
		if holder == reported && now.Sub(reportedAt) < repeatForeignHolder {
			return
		}
		if reported, reportedAt = holder, now; holder == "" {
			return
		}
		message := fmt.Sprintf("Another program, %q, holds the Lease %s/%s, so Trimtab adds and removes no nodes. "+
			"If it is a cluster-autoscaler that you run, stop it. If it is LKE's own, turn that off for every pool, "+
			"or give Trimtab another Lease with --leader-elect-resource-name", holder, lease.Namespace, lease.Name)
		klog.FromContext(ctx).Error(nil, message)
		a.reporter.event(lease, corev1.EventTypeWarning, "LeaseHeldByAnotherProgram", message)
	}
}
