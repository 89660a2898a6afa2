package prometheus

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// turns bounds the queries in flight to one server, and gives those of one name at most half.
type turns struct {
	all     *semaphore.Weighted
	perName int64

	mu     sync.Mutex
	shares map[string]*share
}

// share exists only while a query of its name is in flight or waits.
type share struct {
	*semaphore.Weighted
	users int
}

func newTurns(limit int) *turns {
	return &turns{all: semaphore.NewWeighted(int64(limit)), perName: int64(limit+1) / 2, shares: map[string]*share{}}
}

func (t *turns) take(ctx context.Context, name string) (release func(), err error) {
	own := t.join(name, +1)
	if err = own.Acquire(ctx, 1); err == nil {
		if err = t.all.Acquire(ctx, 1); err == nil {
			return func() {
				t.all.Release(1)
				own.Release(1)
				t.join(name, -1)
			}, nil
		}
		own.Release(1)
	}
	t.join(name, -1)
	return nil, err
}

// join changes the number of a share's users.
func (t *turns) join(name string, users int) *share {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.shares[name]
	if own == nil {
		own = &share{Weighted: semaphore.NewWeighted(t.perName)}
		t.shares[name] = own
	}
	if own.users += users; own.users == 0 {
		delete(t.shares, name)
	}
	return own
}
