package schedule

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/clock"
)

const (
	// slowTask is how long a task holds a worker. A slower one carries on beside the
	// workers, so that slow queries and stuck plug-ins cannot starve the other intents.
	slowTask = time.Second
	// stuckTask is how long a task holds one of the workers for slow tasks.
	stuckTask = time.Minute
)

// Work does one task. For an intent, wholePass is false if only upkeep was asked for.
type Work func(ctx context.Context, task Task, wholePass bool)

// Drain does the tasks one after another, until none is left or ctx ends.
func (q *Queue) Drain(ctx context.Context, work Work) {
	for ctx.Err() == nil && q.tasks.Len() > 0 {
		next, _ := q.tasks.Get()
		q.do(ctx, next, work)
	}
}

func (q *Queue) do(ctx context.Context, task Task, work Work) {
	defer q.tasks.Done(task)
	work(ctx, task, q.takePass(task))
}

// Wait returns when more work may be due, or when ctx ends.
func (q *Queue) Wait(ctx context.Context, source clock.Clock) {
	timer := source.NewTimer(q.nextDue().Sub(source.Now()))
	defer timer.Stop()
	// A virtual clock may have jumped before the timer was set, and would not fire it.
	if q.nextDue().After(source.Now()) {
		select {
		case <-ctx.Done():
		case <-q.changed:
		case <-timer.C():
		}
	}
}

// Dispatch hands tasks to workers until the queue shuts down. Tasks that were slow last
// time have workers of their own, and so cannot take all of a KPI source's connections.
func (q *Queue) Dispatch(ctx context.Context, workers int, running *sync.WaitGroup, work Work) {
	fast, slow := semaphore.NewWeighted(int64(workers)), semaphore.NewWeighted(int64(workers))
	// run does a task on a worker that has been acquired, and releases the worker by the limit.
	run := func(task Task, pool *semaphore.Weighted, limit time.Duration) {
		began, overdue := time.Now(), time.AfterFunc(limit, func() { pool.Release(1) })
		q.do(ctx, task, work)
		q.setSlow(task, time.Since(began) >= slowTask)
		if overdue.Stop() {
			pool.Release(1)
		}
	}
	for fast.Acquire(ctx, 1) == nil {
		next, shutDown := q.tasks.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if !q.wasSlow(next) {
			running.Go(func() { run(next, fast, slowTask) })
			continue
		}
		fast.Release(1)
		running.Go(func() {
			if slow.Acquire(ctx, 1) == nil {
				run(next, slow, stuckTask)
			}
		})
	}
}
