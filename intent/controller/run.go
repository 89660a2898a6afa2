package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
)

// shutdownTime bounds each of the wait for passes under way and the last save.
const shutdownTime = 5 * time.Second

// Start runs the controller until ctx ends, and then returns nil. It starts the
// informers at once, and acts only while it holds the Lease. It returns an error if
// it loses the Lease.
func (c *Controller) Start(ctx context.Context) error {
	if c.started.Swap(true) {
		return errors.New("the intent controller has already been started")
	}
	defer c.caches.Start(ctx)()
	stopWebhook, err := c.startWebhook(ctx)
	if err != nil {
		return errors.Join(err, c.detach())
	}
	defer stopWebhook()
	if c.events.Recorder == nil && !c.options.DryRun {
		recorder, stop := kube.NewRecorder(ctx, c.client, component)
		defer stop()
		c.events.Recorder = recorder
	}
	if c.options.DryRun || c.options.DisableLeaderElection {
		return c.lead(ctx)
	}
	err = kube.Lead(ctx, c.client, kube.Lease{Namespace: c.options.Namespace, Name: c.options.leaseName()}, c.lead)
	return errors.Join(err, c.detach())
}

// Elected is closed when Start begins to lead, which is at once if it needs no Lease.
// A program that also runs the node autoscaler starts it then, so that one process leads both.
func (c *Controller) Elected() <-chan struct{} { return c.elected }

func (c *Controller) lead(ctx context.Context) error {
	close(c.elected)
	logger := klog.FromContext(ctx)
	var running sync.WaitGroup
	if c.caches.WaitForSync(ctx) {
		c.caches.WatchOptional(ctx, c.options.Clock, c.options.Interval, &running)
		logger.V(1).Info("Serving intents", "interval", c.options.Interval, "namespace", c.options.WatchNamespace,
			"selector", c.options.Selector.String(), "dryRun", c.options.DryRun)
		c.enqueueDue(ctx)
		running.Go(func() { c.queue.Dispatch(ctx, c.options.Workers, &running, c.work) })
		c.enqueueUntilDone(ctx)
	}
	c.queue.ShutDown()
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

// enqueueUntilDone queues work as it falls due, until ctx ends.
func (c *Controller) enqueueUntilDone(ctx context.Context) {
	defer c.heartbeat.Store(nil)
	for ctx.Err() == nil {
		c.heartbeat.Store(new(c.options.Clock.Now()))
		c.queue.Wait(ctx, c.options.Clock)
		c.enqueueDue(ctx)
	}
}
