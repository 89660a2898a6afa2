package prometheus

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// turns limits the concurrent queries to one server. The queries of one name may use at most
// half of the limit, so that a slow one cannot hold up all the others.
type turns struct {
	all     *semaphore.Weighted
	perName int64

	mu     sync.Mutex
	byName map[string]*nameLimit
}

// nameLimit is the semaphore of one name. It exists only while a query of that name runs or waits.
type nameLimit struct {
	*semaphore.Weighted
	users int
}

func newTurns(limit int) *turns {
	return &turns{all: semaphore.NewWeighted(int64(limit)), perName: int64(limit+1) / 2, byName: map[string]*nameLimit{}}
}

func (t *turns) take(ctx context.Context, name string) (release func(), err error) {
	own := t.addUsers(name, +1)
	if err = own.Acquire(ctx, 1); err == nil {
		if err = t.all.Acquire(ctx, 1); err == nil {
			return func() {
				t.all.Release(1)
				own.Release(1)
				t.addUsers(name, -1)
			}, nil
		}
		own.Release(1)
	}
	t.addUsers(name, -1)
	return nil, err
}

// addUsers adjusts the reference count of a name's semaphore, and deletes the semaphore at zero.
func (t *turns) addUsers(name string, users int) *nameLimit {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.byName[name]
	if own == nil {
		own = &nameLimit{Weighted: semaphore.NewWeighted(t.perName)}
		t.byName[name] = own
	}
	if own.users += users; own.users == 0 {
		delete(t.byName, name)
	}
	return own
}
