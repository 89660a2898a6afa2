// Package fence stops writes that were decided on a right which has since ended, such as a
// leader's Lease. Cancelling a context is not enough for that: when a frozen process resumes,
// the goroutine that writes may run before the one that would cancel it.
//
// The check travels in the context, so that it can be made just before a request is sent.
package fence

import (
	"context"
	"net/http"
)

type key struct{}

// With returns a context whose writes must pass check, as well as the checks that ctx has.
func With(ctx context.Context, check func() error) context.Context {
	outer := Of(ctx)
	return context.WithValue(ctx, key{}, func() error {
		if err := outer(); err != nil {
			return err
		}
		return check()
	})
}

// Of returns the checks of a context as one. With none, it always passes.
func Of(ctx context.Context) func() error {
	if check, ok := ctx.Value(key{}).(func() error); ok {
		return check
	}
	return func() error { return nil }
}

// Check returns why nothing may be written under ctx now, or nil.
func Check(ctx context.Context) error { return Of(ctx)() }

// CheckRequest is Check for a request that writes. Any other passes.
func CheckRequest(req *http.Request) error {
	if req.Method == http.MethodGet {
		return nil
	}
	return Check(req.Context())
}

// Transport checks each request as it is sent, which is after any wait in a client's rate limiter or retries.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := CheckRequest(req); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	return t.next.RoundTrip(req)
}

// WrappedRoundTripper lets client-go reach the transport below, to close its idle connections.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }
