package prometheus

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/kpi"
)

type question struct{ endpoint, expr string }

type reply struct {
	done chan struct{}
	// The rest is set, under the lock, before done closes.
	arrived time.Time
	valid   bool
	series  []kpi.Series
	err     error
}

// replies lets identical queries share one request, while it is in flight and for maxAge after.
type replies struct {
	clock  clock.PassiveClock
	maxAge time.Duration

	mu    sync.Mutex
	known map[question]*reply
	swept time.Time
}

func newReplies(clock clock.PassiveClock, maxAge time.Duration) *replies {
	return &replies{clock: clock, maxAge: maxAge, known: map[question]*reply{}}
}

func (r *replies) get(ctx context.Context, q question, ask func() ([]kpi.Series, error)) ([]kpi.Series, error) {
	for {
		shared, mine := r.claim(q)
		if mine {
			return r.fill(ctx, q, shared, ask)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-shared.done:
			if shared.valid {
				return shared.series, shared.err
			}
		}
	}
}

// claim returns the reply to wait for, or a new one that the caller must fill.
func (r *replies) claim(q question) (shared *reply, mine bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock.Now()
	expired := func(_ question, each *reply) bool { return each.valid && now.Sub(each.arrived) >= r.maxAge }
	if now.Sub(r.swept) >= max(r.maxAge, time.Second) {
		maps.DeleteFunc(r.known, expired)
		r.swept = now
	}
	if shared = r.known[q]; shared != nil && !expired(q, shared) {
		return shared, false
	}
	r.known[q] = &reply{done: make(chan struct{})}
	return r.known[q], true
}

// fill sends the query on the caller's goroutine. If the caller is cancelled or panics, a
// caller that waits for the same reply sends it again, and so does not fail with the first.
func (r *replies) fill(ctx context.Context, q question, shared *reply, ask func() ([]kpi.Series, error)) (series []kpi.Series, err error) {
	valid := false
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		shared.arrived, shared.valid, shared.series, shared.err = r.clock.Now(), valid, series, err
		if !valid {
			delete(r.known, q)
		}
		close(shared.done)
	}()
	series, err = ask()
	valid = err == nil || ctx.Err() == nil
	return series, err
}
