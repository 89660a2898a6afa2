package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

const (
	maxAttempts  = 4
	firstBackoff = 500 * time.Millisecond
	// maxWait is the longest Retry-After that a call waits for. It fails at once on a longer one.
	maxWait = 30 * time.Second
	// maxPause caps Retry-After, so that an absurd value cannot stop the client for hours.
	maxPause = 5 * time.Minute
)

// callKind decides how a request is paced and when it may be repeated.
type callKind int

const (
	idempotent callKind = iota
	paginated
	creation
)

// rateLimiter keeps a client's requests inside Linode's limits of 200 paginated and
// 1,600 other calls a minute, with room left for the account's other tools.
type rateLimiter struct {
	clock         clock.Clock
	pages, others *rate.Limiter

	mu          sync.Mutex
	pausedUntil time.Time
}

func newRateLimiter(c clock.Clock) *rateLimiter {
	return &rateLimiter{clock: c, pages: rate.NewLimiter(2, 30), others: rate.NewLimiter(20, 50)}
}

// pause delays every request, because Linode's limit applies to the whole account.
func (p *rateLimiter) pause(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := p.clock.Now().Add(d); until.After(p.pausedUntil) {
		p.pausedUntil = until
	}
}

// wait returns when a request may go, and no sooner than backoff.
func (p *rateLimiter) wait(ctx context.Context, kind callKind, backoff time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	now := p.clock.Now()
	p.mu.Lock()
	paused := p.pausedUntil.Sub(now)
	p.mu.Unlock()
	if paused > maxWait {
		return fmt.Errorf("%w for another %s", ErrRateLimited, paused.Round(time.Second))
	}
	limiter := p.others
	if kind == paginated {
		limiter = p.pages
	}
	reservation := limiter.ReserveN(now, 1)
	delay := max(backoff, paused, reservation.DelayFrom(now))
	if delay <= 0 {
		return nil
	}
	timer := p.clock.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-timer.C():
		return nil
	case <-ctx.Done():
		reservation.CancelAt(now)
		return ctx.Err()
	}
}

// call paces and repeats one request. The request function makes it through
// linodego, with the context that it is given, and checks the result.
func (c *Client) call(ctx context.Context, kind callKind, known []byte, request func(context.Context, *exchange) error) error {
	var backoff time.Duration
	for attempt := 1; ; attempt++ {
		if err := c.rateLimiter.wait(ctx, kind, backoff); err != nil {
			return err
		}
		x := &exchange{known: known}
		err := x.cause(request(context.WithValue(ctx, exchangeKey{}, x), x))
		if err == nil {
			return nil
		}
		var reply *APIError
		if errors.As(err, &reply) {
			c.rateLimiter.pause(reply.RetryAfter)
		}
		if kind == creation && x.sent && (reply == nil || !reply.refused()) {
			return fmt.Errorf("%w: %w", ErrUncertain, err)
		}
		if attempt == maxAttempts || ctx.Err() != nil || !x.retryable(kind, reply) {
			return err
		}
		backoff = firstBackoff << (attempt - 1)
		klog.FromContext(ctx).V(3).Info("Repeating a Linode request", "attempt", attempt, "err", err)
	}
}

// cause replaces linodego's error with the one that strictTransport saw. If that saw none,
// the reply itself did not decode or did not pass its checks.
func (x *exchange) cause(err error) error {
	switch {
	case x.err != nil:
		return x.err
	case err == nil || !x.sent:
		return err
	}
	return badReply("%s", printable(err.Error(), x.token))
}

func (x *exchange) retryable(kind callKind, reply *APIError) bool {
	switch {
	case reply == nil:
		return x.token != "" && !errors.Is(x.err, errReplyTooLarge) && !errors.Is(x.err, context.Canceled)
	case reply.RetryAfter > maxWait:
		return false
	case kind == creation:
		return reply.rejectedForRetry()
	}
	return reply.transient()
}
