package reconcile

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent/controller/internal/events"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// Profile writes the status of a profile that is in the watched namespace, or that a served intent uses.
func (r *Reconciler) Profile(ctx context.Context, name types.NamespacedName) {
	caches, profiles := r.parts.Caches, r.parts.Measurer.Profiles
	object, ok := caches.Profile(name)
	if !ok || (!caches.Watches(name.Namespace) && len(caches.ServedUsing(name)) == 0) {
		profiles.Forget(name)
		return
	}
	profile := profiles.Resolve(object)
	next := v1alpha1.KPIProfileStatus{Resolved: true, Reason: profile.Metric.Reason}
	if profile.Err != nil {
		next = v1alpha1.KPIProfileStatus{Reason: status.Clip(profile.Err.Error())}
	}
	if next != object.Status {
		logger := klog.FromContext(ctx)
		logger.V(1).Info("Profile examined", "profile", name, "resolved", next.Resolved, "reason", next.Reason)
		var err error
		if !r.parts.DryRun {
			within(ctx, func(ctx context.Context) { err = r.parts.Statuses.WriteProfile(ctx, object, next) })
		}
		switch {
		case err != nil:
			if !apierrors.IsConflict(err) && ctx.Err() == nil {
				logger.Error(err, "Cannot write a profile's status", "profile", name)
			}
			return
		case !next.Resolved:
			r.parts.Events.Record("KPIProfile", object, events.Warning("NotResolved", next.Reason))
		case profile.Metric.Overruled:
			r.parts.Events.Record("KPIProfile", object, events.Warning("Overruled", next.Reason))
		}
	}
	profiles.Reported(profile)
}
