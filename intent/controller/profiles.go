package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
)

// profiles remembers how each KPIProfile resolved.
type profiles struct {
	mu       sync.Mutex
	resolved map[types.NamespacedName]*resolution
	// owed are the profiles whose status has yet to be checked against their resolution.
	owed map[types.NamespacedName]bool
}

type resolution struct {
	object *v1alpha1.KPIProfile
	metric kpi.Metric
	err    error
}

// resolve works each generation of a profile out once, and then owes it a report.
// So controllers that disagree about a profile do not write its status in turns for ever.
func (p *profiles) resolve(meter *kpi.Meter, object *v1alpha1.KPIProfile) *resolution {
	name := nameOf(object)
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.resolved[name]; known != nil && sameSpec(known.object, object) {
		return known
	}
	fresh := &resolution{object: object}
	fresh.metric, fresh.err = meter.Resolve(kpi.Profile{
		Name: name.String(), Type: object.Spec.Type, Minimize: object.Spec.Minimize,
		Query: object.Spec.Query, Endpoint: object.Spec.Props.Endpoint,
	})
	if p.resolved == nil {
		p.resolved, p.owed = map[types.NamespacedName]*resolution{}, map[types.NamespacedName]bool{}
	}
	p.resolved[name], p.owed[name] = fresh, true
	return fresh
}

func (p *profiles) forget(name types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.resolved, name)
	delete(p.owed, name)
}

// reported settles the debt, unless the profile has changed again meanwhile.
func (p *profiles) reported(done *resolution) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if name := nameOf(done.object); p.resolved[name] == done {
		delete(p.owed, name)
	}
}

func (p *profiles) unreported() []types.NamespacedName {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Keys(p.owed), compareNames)
}

// metricFor returns how to measure by a profile, or why that cannot be done.
func (c *Controller) metricFor(name types.NamespacedName) (kpi.Metric, *resolution, error) {
	object, ok := get[*v1alpha1.KPIProfile](c.caches.profiles, name)
	if !ok {
		return kpi.Metric{}, nil, fmt.Errorf("KPIProfile %s does not exist", name)
	}
	resolved := c.profiles.resolve(c.meter, object)
	if resolved.err != nil {
		return kpi.Metric{Type: object.Spec.Type}, resolved, fmt.Errorf("KPIProfile %s is not resolved: %w", name, resolved.err)
	}
	return resolved.metric, resolved, nil
}

// reportProfile writes the status of a profile that is in the watched namespace, or that a served intent uses.
func (c *Controller) reportProfile(ctx context.Context, name types.NamespacedName) {
	object, ok := get[*v1alpha1.KPIProfile](c.caches.profiles, name)
	if !ok || (!c.watches(name.Namespace) && len(c.served(byProfile, name.String())) == 0) {
		c.profiles.forget(name)
		return
	}
	resolved := c.profiles.resolve(c.meter, object)
	status := v1alpha1.KPIProfileStatus{Resolved: true, Reason: resolved.metric.Reason}
	if resolved.err != nil {
		status = v1alpha1.KPIProfileStatus{Reason: clip(resolved.err.Error())}
	}
	logger := klog.FromContext(ctx)
	if status != object.Status {
		logger.V(1).Info("Profile examined", "profile", name, "resolved", status.Resolved, "reason", status.Reason)
		if err := c.writeProfileStatus(ctx, object, status); err != nil {
			if !apierrors.IsConflict(err) && ctx.Err() == nil {
				logger.Error(err, "Cannot write a profile's status", "profile", name)
			}
			return
		}
		if !status.Resolved {
			c.emit(reference("KPIProfile", object), corev1.EventTypeWarning, "NotResolved", status.Reason)
		} else if resolved.metric.Overruled {
			c.emit(reference("KPIProfile", object), corev1.EventTypeWarning, "Overruled", status.Reason)
		}
	}
	c.profiles.reported(resolved)
}

func (c *Controller) writeProfileStatus(ctx context.Context, object *v1alpha1.KPIProfile, status v1alpha1.KPIProfileStatus) error {
	if c.options.DryRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stageTime)
	defer cancel()
	updated := object.DeepCopy()
	updated.Status = status
	_, err := c.intents.KPIProfiles(object.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{FieldManager: component})
	return err
}
