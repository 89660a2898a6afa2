package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/kube"
)

const (
	// patience is how long a pass holds a worker. A slower one carries on beside the
	// workers, so that slow queries and stuck plug-ins cannot starve the other intents.
	patience = time.Second
	// shutdownTime bounds each of the wait for passes under way and the last save.
	shutdownTime = 5 * time.Second
)

// Start runs the controller until ctx ends, and then returns nil. It starts the
// informers at once, and acts only while it holds the Lease. It returns an error if
// it loses the Lease.
func (c *Controller) Start(ctx context.Context) error {
	if c.started.Swap(true) {
		return errors.New("the intent controller has already been started")
	}
	defer c.caches.start(ctx)()
	if c.recorder == nil && !c.options.DryRun {
		recorder, stop := kube.NewRecorder(ctx, c.client, component)
		defer stop()
		c.recorder = recorder
	}
	if c.options.DryRun || c.options.DisableLeaderElection {
		return c.lead(ctx)
	}
	err := kube.Lead(ctx, c.client, kube.Lease{Namespace: c.options.Namespace, Name: c.options.leaseName()}, c.lead)
	return errors.Join(err, c.detach())
}

// Elected is closed when Start begins to lead, which is at once if it needs no Lease.
// A program that also runs the node autoscaler starts it then, so that one process leads both.
func (c *Controller) Elected() <-chan struct{} { return c.elected }

func (c *Controller) lead(ctx context.Context) error {
	close(c.elected)
	logger := klog.FromContext(ctx)
	var running sync.WaitGroup
	if c.caches.waitForSync(ctx) {
		c.watchOptional(ctx, &running)
		logger.V(1).Info("Serving intents", "interval", c.options.Interval, "namespace", c.options.WatchNamespace,
			"selector", c.options.Selector.String(), "dryRun", c.options.DryRun)
		c.enqueueDue(ctx)
		running.Go(func() { c.dispatch(ctx, &running) })
		c.keepTime(ctx)
	}
	c.schedule.queue.ShutDown()
	if !waitAtMost(&running, shutdownTime) {
		logger.Info("Stopping although a pass has not ended")
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTime)
	defer cancel()
	if err := c.Stop(last); err != nil {
		logger.Error(err, "Not all that the planner learned was saved")
	}
	return nil
}

func waitAtMost(group *sync.WaitGroup, limit time.Duration) bool {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// keepTime queues work as it falls due, until ctx ends.
func (c *Controller) keepTime(ctx context.Context) {
	defer c.heartbeat.Store(nil)
	clock := c.options.Clock
	for ctx.Err() == nil {
		c.heartbeat.Store(new(clock.Now()))
		timer := clock.NewTimer(c.schedule.nextDue().Sub(clock.Now()))
		// A virtual clock may have jumped before the timer was set, and would not fire it.
		if c.schedule.nextDue().After(clock.Now()) {
			select {
			case <-ctx.Done():
			case <-c.schedule.changed:
			case <-timer.C():
			}
		}
		timer.Stop()
		c.enqueueDue(ctx)
	}
}

// dispatch hands queued work to workers until the queue shuts down. Tasks that were slow
// last time have workers of their own, and so cannot take all of a KPI source's connections.
func (c *Controller) dispatch(ctx context.Context, running *sync.WaitGroup) {
	workers, slowWorkers := make(chan struct{}, c.options.Workers), make(chan struct{}, c.options.Workers)
	for {
		workers <- struct{}{}
		next, shutDown := c.schedule.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if !c.schedule.wasSlow(next) {
			running.Go(func() { c.workOn(ctx, next, workers, patience) })
			continue
		}
		<-workers
		running.Go(func() {
			select {
			case slowWorkers <- struct{}{}:
				c.workOn(ctx, next, slowWorkers, stageTime)
			case <-ctx.Done():
			}
		})
	}
}

// workOn does a task on a worker that has been taken from the pool, and gives the worker back by the limit.
func (c *Controller) workOn(ctx context.Context, next task, pool <-chan struct{}, limit time.Duration) {
	began, overdue := time.Now(), time.AfterFunc(limit, func() { <-pool })
	c.work(ctx, next)
	c.schedule.setSlow(next, time.Since(began) >= patience)
	if overdue.Stop() {
		<-pool
	}
}

// work does one task that was taken from the queue.
func (c *Controller) work(ctx context.Context, next task) {
	defer c.schedule.queue.Done(next)
	err := c.guard(ctx, "controller", func() error {
		if next.profile {
			c.reportProfile(ctx, next.name)
		} else {
			c.reconcile(ctx, next.name, c.schedule.takePass(next))
		}
		return nil
	})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Task abandoned", "name", next.name)
	}
}

// enqueueDue queues a pass for every intent if the interval is over or events have asked for it.
func (c *Controller) enqueueDue(ctx context.Context) {
	if ctx.Err() != nil || !c.schedule.advance(c.options.Clock.Now()) {
		return
	}
	served := slices.DeleteFunc(all[*v1alpha1.Intent](c.caches.intents), func(each *v1alpha1.Intent) bool { return !c.serves(each) })
	slices.SortFunc(served, func(a, b *v1alpha1.Intent) int {
		return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), compareNames(nameOf(a), nameOf(b)))
	})
	names := make([]types.NamespacedName, len(served))
	for i, each := range served {
		names[i] = nameOf(each)
	}
	c.loadMemories(ctx, names)
	c.schedule.sweep(append(c.departed(), names...), c.profiles.unreported())
}

// departed lists the intents that are no longer served but not yet cleaned up after.
func (c *Controller) departed() []types.NamespacedName {
	var names []types.NamespacedName
	for _, t := range c.allTracked() {
		if object, ok := get[*v1alpha1.Intent](c.caches.intents, t.name); !ok || !c.serves(object) {
			names = append(names, t.name)
		}
	}
	return names
}

func compareNames(a, b types.NamespacedName) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// waitForSync reports whether the caches filled before ctx ended, and says meanwhile what it waits for.
func (c *caches) waitForSync(ctx context.Context) bool {
	for ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(ctx, 30*time.Second)
		synced := cache.WaitForCacheSync(attempt.Done(), c.synced, c.handlersSynced)
		cancel()
		if synced {
			return true
		}
		if ctx.Err() == nil {
			klog.FromContext(ctx).Info("Still waiting for the API server. Are the CRDs installed, and may the controller list and watch?")
		}
	}
	return false
}
