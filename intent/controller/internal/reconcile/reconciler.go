// Package reconcile runs the passes. It holds what is remembered of each intent, hands that
// and the caches' objects to the packages that decide, and carries out what they return.
//
// A pass is observe, measure, bound, choose the mode, plan, perform, maintain, size and report: see pass.go.
package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/cluster"
	"github.com/trimtab-go/trimtab/intent/controller/internal/cost"
	"github.com/trimtab-go/trimtab/intent/controller/internal/decisions"
	"github.com/trimtab-go/trimtab/intent/controller/internal/events"
	"github.com/trimtab-go/trimtab/intent/controller/internal/measure"
	"github.com/trimtab-go/trimtab/intent/controller/internal/memorystore"
	"github.com/trimtab-go/trimtab/intent/controller/internal/metrics"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/intent/controller/internal/plugin"
	"github.com/trimtab-go/trimtab/intent/controller/internal/schedule"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/objective/availability"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// stageTime bounds each stage of a pass: measuring, planning and acting, writing the status, and saving.
	stageTime = time.Minute
	// cleanupTime is how long the controller keeps trying to clean up after an intent.
	cleanupTime = time.Hour

	thePlanner = "the planner"
)

// Parts are what a Reconciler reads from and writes to.
type Parts struct {
	Caches    *cluster.Caches
	Health    *availability.Tracker
	Measurer  *measure.Measurer
	Planners  plugin.Planners
	Actuators *plugin.Actuators
	Store     *memorystore.Store
	Decisions *decisions.Store
	Statuses  status.Writer
	Events    *events.Sender
	Metrics   *metrics.Metrics
	Queue     *schedule.Queue
	// Pods are resized through it for spec.sizing. Historian is nil if the KPI source keeps no history.
	Pods            corev1client.PodsGetter
	Historian       kpi.Historian
	HistoryEndpoint string
	Costs           *cost.Ledger
	// Webhook says why a namespace's new pods with these labels would not be sized, or returns nil.
	Webhook func(namespace string, pod labels.Set) error
	// Trace is given each pass that measured a workload.
	Trace func(ctx context.Context, current, desired intent.State, result *status.Result)
	Guard plugin.Guard
	Clock clock.PassiveClock

	Policy spec.Policy
	Settle time.Duration
	// Interval is the longest time between an intent's passes.
	Interval time.Duration
	DryRun   bool
}

// Reconciler keeps what is remembered of each intent. It is safe for concurrent use, for different intents.
type Reconciler struct {
	parts Parts
	// swept is true after the first sweep, and searched once a sweep has listed all that is stored. Sweeps do not overlap.
	swept, searched bool

	mu      sync.Mutex
	intents map[types.NamespacedName]*tracked
}

// New returns a Reconciler that tracks no intent yet.
func New(parts Parts) *Reconciler {
	return &Reconciler{parts: parts, intents: map[types.NamespacedName]*tracked{}}
}

// Intent brings one intent up to date, with a whole pass or only with upkeep.
func (r *Reconciler) Intent(ctx context.Context, name types.NamespacedName, wholePass bool) {
	ctx = klog.NewContext(ctx, klog.LoggerWithValues(klog.FromContext(ctx), "intent", name))
	object, exists := r.parts.Caches.Intent(name)
	served := exists && r.parts.Caches.Serves(object)
	t := r.tracking(name)
	if t != nil && (!served || t.object.UID != object.UID || !t.removedAt.IsZero()) {
		handedOver := exists && t.object.UID == object.UID && object.DeletionTimestamp == nil
		// A new intent of the same name cannot wait for the old one's cleanup to succeed.
		if done := t.cleanUp(ctx, handedOver); done || served {
			r.mu.Lock()
			delete(r.intents, name)
			r.mu.Unlock()
		}
		t = nil
	}
	if !served {
		return
	}
	if t == nil {
		t, wholePass = r.track(object), true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if wholePass {
		t.pass(ctx, object)
	} else if spec.Same(t.object, object) {
		t.upkeep(ctx)
	}
}

func (r *Reconciler) tracking(name types.NamespacedName) *tracked {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.intents[name]
}

func (r *Reconciler) track(object *v1alpha1.Intent) *tracked {
	t := newTracked(&r.parts, object)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intents[t.name] = t
	return t
}

func (r *Reconciler) all() []*tracked {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.intents), func(a, b *tracked) int { return names.Compare(a.name, b.name) })
}

// Sweep names the intents that are due in a sweep: first those that are no longer served but
// have yet to be cleaned up after, and then the served ones.
func (r *Reconciler) Sweep(ctx context.Context) (due []types.NamespacedName) {
	caches := r.parts.Caches
	served := caches.Served()
	if !r.searched {
		within(ctx, func(ctx context.Context) { r.preload(ctx, served) })
	}
	r.trackFinalizing()
	for _, t := range r.all() {
		if object, ok := caches.Intent(t.name); !ok || !caches.Serves(object) {
			due = append(due, t.name)
		}
	}
	return append(due, served...)
}

// preload also tracks the intents that were deleted while no controller ran, so that they are cleaned up like any other.
// If a list fails for a cause that may pass, the next sweep tries again.
func (r *Reconciler) preload(ctx context.Context, served []types.NamespacedName) {
	unread := served
	if r.swept {
		unread = nil // Their passes have read it since.
	}
	owners, memoryErr := r.parts.Store.Preload(ctx, unread)
	if memoryErr != nil {
		klog.FromContext(ctx).Error(memoryErr, "Cannot list what the planner has learned; reading it for each intent instead")
	}
	for _, owner := range owners {
		if r.isOrphan(names.Of(owner)) && !r.parts.DryRun {
			r.track(owner).assumeHeld()
		}
	}
	recordsErr := r.trackRecorded(ctx, served)
	final := func(err error) bool { return err == nil || apierrors.IsForbidden(err) }
	r.swept, r.searched = true, final(memoryErr) && final(recordsErr)
}

// isOrphan reports whether an intent that has stored something is gone, and is not being cleaned up after.
func (r *Reconciler) isOrphan(name types.NamespacedName) bool {
	_, exists := r.parts.Caches.Intent(name)
	return !exists && r.parts.Caches.Watches(name.Namespace) && r.tracking(name) == nil
}

// SaveAll saves what the planner has learned, and the latest decisions. It skips an intent whose pass is stuck, since the planner may be in the middle of it.
func (r *Reconciler) SaveAll(ctx context.Context, workers int) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for _, t := range r.all() {
		group.Go(func() error {
			if !t.mu.TryLock() {
				return fmt.Errorf("the pass for %s has not ended", t.name)
			}
			defer t.mu.Unlock()
			if err := errors.Join(t.saveDecisions(ctx), t.save(ctx)); err != nil {
				return fmt.Errorf("save what is known of %s: %w", t.name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func within(ctx context.Context, stage func(context.Context)) {
	ctx, cancel := context.WithTimeout(ctx, stageTime)
	defer cancel()
	stage(ctx)
}
