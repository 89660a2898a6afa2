package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent/controller/internal/cluster"
	"github.com/trimtab-go/trimtab/intent/controller/internal/cost"
	"github.com/trimtab-go/trimtab/intent/controller/internal/decisions"
	"github.com/trimtab-go/trimtab/intent/controller/internal/events"
	"github.com/trimtab-go/trimtab/intent/controller/internal/measure"
	"github.com/trimtab-go/trimtab/intent/controller/internal/memorystore"
	"github.com/trimtab-go/trimtab/intent/controller/internal/metrics"
	"github.com/trimtab-go/trimtab/intent/controller/internal/plugin"
	"github.com/trimtab-go/trimtab/intent/controller/internal/podmetrics"
	"github.com/trimtab-go/trimtab/intent/controller/internal/reconcile"
	"github.com/trimtab-go/trimtab/intent/controller/internal/safety"
	"github.com/trimtab-go/trimtab/intent/controller/internal/schedule"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/controller/internal/webhook"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/objective/availability"
	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// component names the controller in its Lease, its Events and its writes.
const component = "trimtab-intent-controller"

// ErrRefused is wrapped by the Outcome's error when the controller, and not an actuator, stopped a plan.
var ErrRefused = safety.ErrRefused

// Controller keeps workloads at the objectives of their intents. Run it once, with
// Start, or drive it from a test with Step and Stop.
type Controller struct {
	client  kubernetes.Interface
	options Options

	caches     *cluster.Caches
	queue      *schedule.Queue
	reconciler *reconcile.Reconciler
	profiles   *measure.Profiles
	events     *events.Sender
	metrics    *metrics.Metrics
	guard      plugin.Guard
	admitter   webhook.Admitter
	// server is nil unless the controller serves its webhook itself.
	server *webhook.Server

	started, detached atomic.Bool
	stepped           sync.Once
	elected           chan struct{}
	// heartbeat is when Start last looked for work, and nil unless it is leading.
	heartbeat atomic.Pointer[time.Time]
	// pausedBy is what paused the last sweep, or empty.
	pausedBy string
}

// New returns a controller that measures through source, plans with plan and acts
// through actuators. It does no I/O.
func New(client kubernetes.Interface, intents v1alpha1.Interface, source kpi.Source,
	plan planner.Planner, actuators []actuator.Actuator, options Options,
) (*Controller, error) {
	if client == nil || intents == nil || plan == nil {
		return nil, errors.New("a Kubernetes client, an intent client and a planner are required")
	}
	fixedSettle := options.Settle != 0
	options = options.withDefaults()
	meter, err := kpi.NewMeter(source, options.KPI)
	planners, plannersErr := plugin.NewPlanners(plan, options.Planners)
	if err := errors.Join(err, plannersErr, options.validate(), plugin.Validate(actuators)); err != nil {
		return nil, err
	}
	c := &Controller{
		client: client, options: options, elected: make(chan struct{}),
		queue: schedule.New(options.Interval), profiles: measure.NewProfiles(meter),
		events: &events.Sender{Recorder: options.Recorder, DryRun: options.DryRun},
	}
	ledger := &cost.Ledger{}
	c.metrics = metrics.New(c.queue.Len, ledger)
	for _, each := range actuators {
		c.metrics.ExpectActions(each.Name())
	}
	c.guard = plugin.Guard{OnPanic: c.metrics.CountPanic}
	if c.caches, err = cluster.New(client, intents, options.cluster()); err != nil {
		return nil, err
	}
	c.admitter = webhook.Admitter{Caches: c.caches, Policy: spec.Policy{Planners: planners.Names(), Limits: options.Limits, MaxMemory: options.MaxMemory, AllowCrossNamespace: options.AllowCrossNamespace}}
	c.server = c.newServer()
	health := &availability.Tracker{}
	historian, _ := kpi.As[kpi.Historian](source)
	c.reconciler = reconcile.New(reconcile.Parts{
		Caches: c.caches, Health: health, Planners: planners, Actuators: plugin.NewActuators(actuators, c.guard),
		Measurer: &measure.Measurer{
			// Sweeps are at least a third of the interval apart, so the intents of one share a list.
			PodMetrics: podmetrics.NewLister(client, options.Clock, options.Interval/3),
			Meter:      meter, Profiles: c.profiles, Lookup: c.caches.Profile, HasTelemetry: len(options.KPI.Telemetry.Queries) > 0, Guard: c.guard,
			Source: source, Locator: preset.Locator{Client: client, Dynamic: options.Dynamic}, FixedSettle: fixedSettle,
		},
		Store: &memorystore.Store{
			Enabled: planners.Learn(), ConfigMaps: client.CoreV1().ConfigMaps(options.Namespace), Namespace: options.Namespace,
			FieldManager: component, DryRun: options.DryRun, Guard: c.guard,
		},
		Decisions: &decisions.Store{
			Enabled: !options.DisableDecisionRecord && !options.DryRun, ConfigMaps: client.CoreV1().ConfigMaps(options.Namespace), FieldManager: component,
		},
		Statuses: status.Writer{Client: intents, FieldManager: component},
		Events:   c.events, Metrics: c.metrics, Queue: c.queue, Trace: c.trace, Guard: c.guard, Clock: options.Clock,
		Pods: client.CoreV1(), Historian: historian, HistoryEndpoint: options.KPI.Telemetry.Endpoint,
		Policy: c.admitter.Policy, Costs: ledger, Webhook: c.reachesWebhook,
		Settle: options.Settle, Interval: options.Interval, DryRun: options.DryRun,
	})
	if options.Registerer != nil {
		if err := options.Registerer.Register(c.metrics); err != nil {
			return nil, fmt.Errorf("register the intent controller's metrics: %w", err)
		}
	}
	if err := c.caches.AddHandlers(monitors{c.caches, c.queue, health, options.Clock}.handlers()); err != nil {
		return nil, err
	}
	return c, nil
}

// Step does all the work that is due at the clock's time, one intent after another
// in a fixed order, and takes no Lease. Options.Informers must have synced, as those
// of the fake cluster always have. The first Step adds namespaces, ResourceQuotas and LimitRanges to
// them, which run until its ctx ends. What goes wrong with an intent is in its status.
func (c *Controller) Step(ctx context.Context) error {
	if !c.caches.Synced() {
		return errors.New("the informers have not synced: start Options.Informers before Step")
	}
	c.stepped.Do(func() { c.caches.UsePolicies(ctx) })
	c.enqueueDue(ctx)
	c.queue.Drain(ctx, c.work)
	return ctx.Err()
}

// Stop saves what the planner has learned and the latest decisions, and detaches the controller from its
// informers and its Registerer. It ends a controller that was stepped; Start calls it itself.
func (c *Controller) Stop(ctx context.Context) error {
	c.queue.ShutDown()
	return errors.Join(c.detach(), c.reconciler.SaveAll(ctx, c.options.Workers))
}

func (c *Controller) detach() error {
	if c.options.Registerer != nil && !c.detached.Swap(true) {
		c.options.Registerer.Unregister(c.metrics)
	}
	return c.caches.RemoveHandlers()
}

// Healthy returns an error if the controller leads but has stopped handing out work.
func (c *Controller) Healthy() error {
	last := c.heartbeat.Load()
	if last == nil {
		return nil
	}
	if silent := c.options.Clock.Since(*last); silent > max(5*time.Minute, 3*c.options.Interval) {
		return fmt.Errorf("the intent controller has scheduled nothing for %v", silent.Round(time.Second))
	}
	return nil
}

// enqueueDue queues a pass for every intent if the interval is over or events have asked for it.
func (c *Controller) enqueueDue(ctx context.Context) {
	if ctx.Err() == nil && c.queue.Advance(c.options.Clock.Now()) {
		c.metrics.SetSwept(c.options.Clock.Now())
		c.notePause(ctx)
		c.queue.Sweep(c.reconciler.Sweep(ctx), c.profiles.Unreported())
	}
}

func (c *Controller) notePause(ctx context.Context) {
	cause := c.caches.PausedBy()
	if cause == c.pausedBy {
		return
	}
	c.metrics.SetPaused(cause != "")
	if c.pausedBy = cause; cause == "" {
		klog.FromContext(ctx).Info("Resumed")
	} else {
		klog.FromContext(ctx).Info("Paused, so no plan is performed", "because", cause)
	}
}

func (c *Controller) work(ctx context.Context, task schedule.Task, wholePass bool) {
	err := c.guard.Call(ctx, "controller", func() error {
		if task.Profile {
			c.reconciler.Profile(ctx, task.Name)
		} else {
			c.reconciler.Intent(ctx, task.Name, wholePass)
		}
		return nil
	})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Task abandoned", "name", task.Name)
	}
}
