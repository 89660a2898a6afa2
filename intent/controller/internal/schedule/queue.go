// Package schedule decides when each intent gets a pass, in what order, and on which worker.
package schedule

import (
	"container/list"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
)

// debounceTime is how long further events are gathered after one has been acted on.
const debounceTime = time.Second

// Task is an intent to reconcile, or a profile to report on.
type Task struct {
	Name    types.NamespacedName
	Profile bool
}

// Queue holds the tasks that wait, and knows when more fall due. A sweep is a pass for every intent.
type Queue struct {
	tasks    workqueue.TypedInterface[Task]
	order    *urgentFirst
	interval time.Duration
	// changed signals that nextDue may have come forward.
	changed chan struct{}

	mu                   sync.Mutex
	lastSweep, nextSweep time.Time
	// passes are the queued intents that need a whole pass. The rest need only upkeep.
	passes    map[Task]bool
	slow      map[Task]bool
	debounced map[types.NamespacedName]debounce
}

// debounce gathers the errors that follow the one for which an intent last got a pass.
type debounce struct {
	ends    time.Time
	pending bool
}

// New returns a queue that sweeps at the interval.
func New(interval time.Duration) *Queue {
	order := &urgentFirst{places: map[Task]*list.Element{}, urgent: map[Task]bool{}}
	return &Queue{
		tasks: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[Task]{Queue: order}),
		order: order, interval: interval, changed: make(chan struct{}, 1),
		passes: map[Task]bool{}, slow: map[Task]bool{}, debounced: map[types.NamespacedName]debounce{},
	}
}

// Now queues a task ahead of any sweep. For an intent, that alone asks only for upkeep.
func (q *Queue) Now(next Task) {
	q.order.markUrgent(next)
	q.tasks.Add(next)
}

// PassNow queues a whole pass ahead of any sweep.
func (q *Queue) PassNow(name types.NamespacedName) { q.Now(q.wantPass(name)) }

// PassForError is PassNow, but at most once in debounceTime for each intent.
func (q *Queue) PassForError(name types.NamespacedName, now time.Time) {
	q.mu.Lock()
	current, recent := q.debounced[name]
	if recent {
		current.pending = true
	} else {
		current.ends = now.Add(debounceTime)
	}
	q.debounced[name] = current
	q.mu.Unlock()
	if !recent {
		q.PassNow(name)
		q.signal()
	}
}

// SweepSoon brings the next sweep forward. However many events there are, sweeps
// stay a third of the interval apart.
func (q *Queue) SweepSoon(now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	soon := slices.MaxFunc([]time.Time{now.Add(debounceTime), q.lastSweep.Add(q.interval / 3)}, time.Time.Compare)
	if soon.Before(q.nextSweep) {
		q.nextSweep = soon
		q.signal()
	}
}

func (q *Queue) signal() {
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

func (q *Queue) nextDue() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	due := q.nextSweep
	for _, each := range q.debounced {
		if each.ends.Before(due) {
			due = each.ends
		}
	}
	return due
}

// Advance queues the passes that debouncing held back, and reports whether a sweep is due.
func (q *Queue) Advance(now time.Time) (sweep bool) {
	var held []types.NamespacedName
	q.mu.Lock()
	for name, each := range q.debounced {
		if !now.Before(each.ends) {
			delete(q.debounced, name)
			if each.pending {
				held = append(held, name)
			}
		}
	}
	if sweep = !now.Before(q.nextSweep); sweep {
		q.lastSweep, q.nextSweep = now, now.Add(q.interval)
	}
	q.mu.Unlock()
	slices.SortFunc(held, names.Compare)
	for _, name := range held {
		q.PassForError(name, now)
	}
	return sweep
}

// Sweep queues passes and reports in the given order.
func (q *Queue) Sweep(intents, profiles []types.NamespacedName) {
	for _, name := range intents {
		q.tasks.Add(q.wantPass(name))
	}
	for _, name := range profiles {
		q.tasks.Add(Task{Name: name, Profile: true})
	}
}

func (q *Queue) wantPass(name types.NamespacedName) Task {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.passes[Task{Name: name}] = true
	return Task{Name: name}
}

// takePass reports whether a whole pass has been asked for since it was last called.
func (q *Queue) takePass(next Task) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	wanted := q.passes[next]
	delete(q.passes, next)
	return wanted
}

func (q *Queue) wasSlow(next Task) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.slow[next]
}

func (q *Queue) setSlow(done Task, slow bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if slow {
		q.slow[done] = true
	} else {
		delete(q.slow, done)
	}
}

// Len returns how many tasks wait for a worker.
func (q *Queue) Len() int { return q.tasks.Len() }

// ShutDown makes the queue ignore further tasks.
func (q *Queue) ShutDown() { q.tasks.ShutDown() }
