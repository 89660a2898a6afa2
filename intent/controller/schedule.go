package controller

import (
	"container/list"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

// stormWindow is how long further events are gathered after one has been acted on.
const stormWindow = time.Second

// task is an intent to reconcile, or a profile to report on.
type task struct {
	name    types.NamespacedName
	profile bool
}

// schedule decides when each task runs. A sweep is a pass for every intent.
type schedule struct {
	queue    workqueue.TypedInterface[task]
	lanes    *lanes
	interval time.Duration
	// changed signals that nextDue may have come forward.
	changed chan struct{}

	mu                   sync.Mutex
	lastSweep, nextSweep time.Time
	// passes are the queued intents that need a whole pass. The rest need only upkeep.
	passes map[task]bool
	slow   map[task]bool
	storms map[types.NamespacedName]storm
}

// storm gathers the pod errors that follow the one that an intent was last evaluated for.
type storm struct {
	ends    time.Time
	pending bool
}

func newSchedule(interval time.Duration) *schedule {
	order := &lanes{places: map[task]*list.Element{}, urgent: map[task]bool{}}
	return &schedule{
		queue: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[task]{Queue: order}),
		lanes: order, interval: interval, changed: make(chan struct{}, 1),
		passes: map[task]bool{}, slow: map[task]bool{}, storms: map[types.NamespacedName]storm{},
	}
}

// now queues a task ahead of any sweep. For an intent, that alone asks only for upkeep.
func (s *schedule) now(next task) {
	s.lanes.hurry(next)
	s.queue.Add(next)
}

// passNow queues a whole pass ahead of any sweep.
func (s *schedule) passNow(name types.NamespacedName) { s.now(s.wantPass(name)) }

// passForError is passNow, but at most once in stormWindow for each intent.
func (s *schedule) passForError(name types.NamespacedName, now time.Time) {
	s.mu.Lock()
	current, raging := s.storms[name]
	if raging {
		current.pending = true
	} else {
		current.ends = now.Add(stormWindow)
	}
	s.storms[name] = current
	s.mu.Unlock()
	if !raging {
		s.passNow(name)
		s.signal()
	}
}

// sweepSoon brings the next sweep forward. However many events there are, sweeps
// stay a third of the interval apart.
func (s *schedule) sweepSoon(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if soon := latest(now.Add(stormWindow), s.lastSweep.Add(s.interval/3)); soon.Before(s.nextSweep) {
		s.nextSweep = soon
		s.signal()
	}
}

func (s *schedule) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *schedule) nextDue() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := s.nextSweep
	for _, each := range s.storms {
		if each.ends.Before(due) {
			due = each.ends
		}
	}
	return due
}

// advance queues the passes that storms held back, and reports whether a sweep is due.
func (s *schedule) advance(now time.Time) (sweep bool) {
	var held []types.NamespacedName
	s.mu.Lock()
	for name, each := range s.storms {
		if !now.Before(each.ends) {
			delete(s.storms, name)
			if each.pending {
				held = append(held, name)
			}
		}
	}
	if sweep = !now.Before(s.nextSweep); sweep {
		s.lastSweep, s.nextSweep = now, now.Add(s.interval)
	}
	s.mu.Unlock()
	slices.SortFunc(held, compareNames)
	for _, name := range held {
		s.passForError(name, now)
	}
	return sweep
}

// sweep queues passes and reports in the given order.
func (s *schedule) sweep(intents, profiles []types.NamespacedName) {
	for _, name := range intents {
		s.queue.Add(s.wantPass(name))
	}
	for _, name := range profiles {
		s.queue.Add(task{name: name, profile: true})
	}
}

func (s *schedule) wantPass(name types.NamespacedName) task {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passes[task{name: name}] = true
	return task{name: name}
}

// takePass reports whether a whole pass has been asked for since it was last called.
func (s *schedule) takePass(next task) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := s.passes[next]
	delete(s.passes, next)
	return wanted
}

func (s *schedule) wasSlow(next task) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slow[next]
}

func (s *schedule) setSlow(done task, slow bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slow {
		s.slow[done] = true
	} else {
		delete(s.slow, done)
	}
}

// lanes orders the workqueue: urgent tasks first, and otherwise first come, first served.
type lanes struct {
	mu            sync.Mutex
	fast, routine list.List
	// places finds the tasks that wait in routine.
	places map[task]*list.Element
	urgent map[task]bool
}

// hurry makes a task urgent when it is next added.
func (l *lanes) hurry(next task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.urgent[next] = true
}

func (l *lanes) Push(next task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.urgent[next] {
		l.fast.PushBack(next)
	} else {
		l.places[next] = l.routine.PushBack(next)
	}
}

func (l *lanes) Touch(next task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if place := l.places[next]; place != nil && l.urgent[next] {
		delete(l.places, next)
		l.fast.PushBack(l.routine.Remove(place))
	}
}

func (l *lanes) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fast.Len() + l.routine.Len()
}

func (l *lanes) Pop() task {
	l.mu.Lock()
	defer l.mu.Unlock()
	lane := &l.fast
	if lane.Len() == 0 {
		lane = &l.routine
	}
	next := lane.Remove(lane.Front()).(task)
	delete(l.places, next)
	delete(l.urgent, next)
	return next
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
