package schedule

import (
	"container/list"
	"sync"
)

// urgentFirst orders the workqueue: urgent tasks first, and otherwise first come, first served.
type urgentFirst struct {
	mu            sync.Mutex
	fast, routine list.List
	// places finds the tasks that wait in routine.
	places map[Task]*list.Element
	urgent map[Task]bool
}

// markUrgent makes a task urgent when it is next added.
func (u *urgentFirst) markUrgent(next Task) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.urgent[next] = true
}

func (u *urgentFirst) Push(next Task) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.urgent[next] {
		u.fast.PushBack(next)
	} else {
		u.places[next] = u.routine.PushBack(next)
	}
}

func (u *urgentFirst) Touch(next Task) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if place := u.places[next]; place != nil && u.urgent[next] {
		delete(u.places, next)
		u.fast.PushBack(u.routine.Remove(place))
	}
}

func (u *urgentFirst) Len() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.fast.Len() + u.routine.Len()
}

func (u *urgentFirst) Pop() Task {
	u.mu.Lock()
	defer u.mu.Unlock()
	from := &u.fast
	if from.Len() == 0 {
		from = &u.routine
	}
	next := from.Remove(from.Front()).(Task)
	delete(u.places, next)
	delete(u.urgent, next)
	return next
}
