package controller

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/availability"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// component names the controller in its Lease, its Events and its writes.
const component = "trimtab-intent-controller"

// Controller keeps workloads at the objectives of their intents. Run it once, with
// Start, or drive it from a test with Step and Stop.
type Controller struct {
	intents   v1alpha1.Interface
	client    kubernetes.Interface
	meter     *kpi.Meter
	planner   planner.Planner
	actuators []scopedActuator
	options   Options

	caches   *caches
	schedule *schedule
	health   availability.Tracker
	profiles profiles
	// memory is nil unless the planner is a planner.Memory.
	memory   *memoryStore
	metrics  *metrics
	recorder record.EventRecorder
	started  atomic.Bool
	stepped  sync.Once
	detached atomic.Bool
	elected  chan struct{}
	// heartbeat is when Start last looked for work, and nil unless it is leading.
	heartbeat atomic.Pointer[time.Time]

	mu      sync.Mutex
	tracked map[types.NamespacedName]*tracked
}

// New returns a controller that measures through source, plans with plan and acts
// through actuators. It does no I/O.
func New(client kubernetes.Interface, intents v1alpha1.Interface, source kpi.Source,
	plan planner.Planner, actuators []actuator.Actuator, options Options,
) (*Controller, error) {
	if client == nil || intents == nil || plan == nil {
		return nil, errors.New("a Kubernetes client, an intent client and a planner are required")
	}
	options = options.withDefaults()
	meter, err := kpi.NewMeter(source, options.KPI)
	if err := errors.Join(err, options.validate(), validateActuators(actuators)); err != nil {
		return nil, err
	}
	c := &Controller{
		client: client, intents: intents, meter: meter, planner: plan, actuators: withScopes(actuators),
		options: options, recorder: options.Recorder, elected: make(chan struct{}),
		schedule: newSchedule(options.Interval),
		tracked:  map[types.NamespacedName]*tracked{},
	}
	if memory, ok := plan.(planner.Memory); ok {
		c.memory = &memoryStore{planner: memory, configMaps: client.CoreV1().ConfigMaps(options.Namespace)}
	}
	if c.caches, err = newCaches(client, intents, options); err != nil {
		return nil, err
	}
	if c.metrics, err = newMetrics(c); err != nil {
		return nil, err
	}
	if err := c.startMonitors(); err != nil {
		return nil, err
	}
	return c, nil
}

func validateActuators(actuators []actuator.Actuator) error {
	names := map[string]bool{}
	for i, each := range actuators {
		if each == nil {
			return fmt.Errorf("actuator %d is nil", i)
		}
		if names[each.Name()] {
			return fmt.Errorf("two actuators are named %q", each.Name())
		}
		names[each.Name()] = true
	}
	return nil
}

// Step does all the work that is due at the clock's time, one intent after another
// in a fixed order, and takes no Lease. Options.Informers must have synced, as those
// of the fake cluster always have. What goes wrong with an intent is in its status.
func (c *Controller) Step(ctx context.Context) error {
	if !c.caches.synced() {
		return errors.New("the informers have not synced: start Options.Informers before Step")
	}
	c.stepped.Do(func() { c.caches.usePolicies(ctx) })
	c.enqueueDue(ctx)
	for ctx.Err() == nil && c.schedule.queue.Len() > 0 {
		next, _ := c.schedule.queue.Get()
		c.work(ctx, next)
	}
	return ctx.Err()
}

// Stop saves what the planner has learned, and detaches the controller from its
// informers and its Registerer. It ends a controller that was stepped; Start calls it itself.
func (c *Controller) Stop(ctx context.Context) error {
	c.schedule.queue.ShutDown()
	return errors.Join(c.detach(), c.saveAll(ctx))
}

func (c *Controller) detach() error {
	if c.options.Registerer != nil && !c.detached.Swap(true) {
		c.options.Registerer.Unregister(c.metrics)
	}
	return c.caches.removeHandlers()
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

// serves reports whether an intent is in this controller's share of the cluster.
func (c *Controller) serves(object *v1alpha1.Intent) bool {
	return object.DeletionTimestamp == nil && c.watches(object.Namespace) && matches(c.options.Selector, object.Labels)
}

func (c *Controller) watches(namespace string) bool {
	return c.options.WatchNamespace == "" || c.options.WatchNamespace == namespace
}

func (c *Controller) allTracked() []*tracked {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.tracked), func(a, b *tracked) int { return compareNames(a.name, b.name) })
}

// digest is a short name for data, which is valid in an object's name.
func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:10])
}
