package pool_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func everyCall(ctx context.Context, client *pool.Client) map[string]error {
	errs := map[string]error{"Delete": client.Delete(ctx, 1)}
	_, errs["List"] = client.List(ctx)
	_, errs["Get"] = client.Get(ctx, 1)
	_, errs["Create"] = client.Create(ctx, oneNode)
	_, errs["Cluster"] = client.Cluster(ctx)
	_, errs["Plans"] = client.Plans(ctx)
	_, errs["Linode"] = client.Linode(ctx, 1)
	_, errs["Linodes"] = client.Linodes(ctx)
	return errs
}

func TestNoFailureReadsAsSuccess(t *testing.T) {
	for _, status := range []int{200, 204, 302, 400, 401, 404, 408, 429, 500, 503} {
		for _, body := range []string{"", "null", "[]", "{", `{"data":[{"id":1`, "<html>", "{}", `{"errors":[]}`} {
			for _, contentType := range []string{jsonType, "text/html"} {
				client := newClient(t, pool.Options{Transport: always(status, body, "Content-Type", contentType)})
				for call, err := range everyCall(t.Context(), client) {
					if acknowledged := call == "Delete" && status < 300 && strings.HasSuffix(body, "}"); !acknowledged {
						require.Error(t, err, "%s: %d %s %q", call, status, contentType, body)
					}
					require.NotErrorIs(t, err, pool.ErrNotFound, "only Linode's own word means that a thing is gone")
				}
			}
		}
	}
}

func TestNonsenseListsAreRefused(t *testing.T) {
	const good = `{"id":1,"type":"t","count":1}`
	list := func(pages, results int, items string) string {
		return fmt.Sprintf(`{"page":1,"pages":%d,"results":%d,"data":[%s]}`, pages, results, items)
	}
	for name, body := range map[string]string{
		"no data":             `{"page":1,"pages":1,"results":0}`,
		"null data":           `{"page":1,"pages":1,"results":0,"data":null}`,
		"no totals":           `{"data":[]}`,
		"too few":             list(1, 2, good),
		"too many":            list(1, 0, good),
		"duplicate":           list(1, 2, good+","+good),
		"same page for ever":  list(2, 2, good),
		"endless":             list(1e9, 1, good),
		"null pool":           list(1, 1, "null"),
		"no count":            list(1, 1, `{"id":1,"type":"t"}`),
		"count of wrong type": list(1, 1, `{"id":1,"type":"t","count":"1"}`),
		"error with 200":      `{"errors":[{"reason":"oops"}]}`,
		"too large":           list(1, 1, good+strings.Repeat(" ", 16<<20)),
	} {
		_, err := newClient(t, pool.Options{Transport: always(200, body)}).List(t.Context())
		require.ErrorIs(t, err, pool.ErrBadReply, name)
	}
	pools, err := newClient(t, pool.Options{Transport: always(200, list(1, 1, good), "Content-Type", "text/plain")}).List(t.Context())
	require.NoError(t, err)
	require.Len(t, pools, 1)
}

func TestErrorsAreTypedAndKeepLinodesReason(t *testing.T) {
	kinds := []error{pool.ErrNotFound, pool.ErrUnauthorized, pool.ErrSoldOut, pool.ErrOverQuota, pool.ErrRateLimited}
	for _, c := range []struct {
		status int
		reason string
		want   error
	}{
		{404, "Not found", pool.ErrNotFound},
		{401, "Invalid Token", pool.ErrUnauthorized},
		{403, "Unauthorized", pool.ErrUnauthorized},
		{403, "That plan is not currently available in the selected region", pool.ErrSoldOut},
		{400, "Account Limit reached. Please ask.", pool.ErrOverQuota},
		{400, "You have reached a limit on your account", pool.ErrOverQuota},
		{400, "You are at the limit for the number of active services", pool.ErrOverQuota},
		{429, "Too many requests", pool.ErrRateLimited},
		{400, "Must be 1-100", nil},
		{503, "The service is not currently available", nil},
	} {
		body := fmt.Sprintf(`{"errors":[{"reason":%q,"field":"f"}]}`, c.reason)
		client := newClient(t, pool.Options{Transport: always(c.status, body, "Content-Type", jsonType+"; charset=utf-8")})
		_, err := client.Create(t.Context(), oneNode)
		require.ErrorContains(t, err, c.reason)
		var reply *pool.APIError
		require.ErrorAs(t, err, &reply)
		require.Equal(t, c.status, reply.Status)
		for _, kind := range kinds {
			require.Equal(t, errors.Is(c.want, kind), errors.Is(err, kind), "%v is %v", err, kind)
		}
	}
}

var ambiguousFaults = map[string]fake.LKEFault{
	"408":        fake.LKEStatus(408).Applied(),
	"500":        fake.LKEStatus(500).Applied(),
	"503":        fake.LKEStatus(503).Applied(),
	"HTML 502":   fake.LKEReply(502, "text/html", "<html>").Applied(),
	"empty 200":  fake.LKEEmptyReply(200).Applied(),
	"{} for 200": fake.LKEReply(200, jsonType, "{}").Applied(),
	"cut off":    fake.LKECutOffReply(),
	"lost":       fake.LKELostReply(),
}

func TestACreateThatMayHaveWorkedIsNeverRepeated(t *testing.T) {
	for name, fault := range ambiguousFaults {
		cloud := newCloud(fake.LKEOptions{})
		cloud.Fail(fake.LKECreatePool, 1, fault)
		_, err := cloud.Client().Create(t.Context(), oneNode)
		require.ErrorIs(t, err, pool.ErrUncertain, name)
		require.Len(t, cloud.Pools(), 1, name)
	}
}

func TestARejectedCreateIsRetried(t *testing.T) {
	cloud := newCloud(fake.LKEOptions{})
	cloud.Fail(fake.LKECreatePool, 1, fake.LKEStatus(429))
	cloud.Fail(fake.LKECreatePool, 1, fake.LKEError(400, "Linode busy."))
	unreachable := true
	client := newClient(t, pool.Options{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
		if unreachable {
			unreachable = false
			return nil, &net.OpError{Op: "dial", Err: errors.New("refused")}
		}
		return cloud.RoundTrip(r)
	})})
	_, err := client.Create(t.Context(), oneNode)
	require.NoError(t, err)
	require.Len(t, cloud.Pools(), 1)
}

func TestReadsAreTriedFourTimes(t *testing.T) {
	for name, fault := range ambiguousFaults {
		cloud, clock := newCloud(fake.LKEOptions{}), newAutoStepClock()
		cloud.AddPool(oneNode)
		client := newClient(t, pool.Options{Transport: cloud, Clock: clock})
		cloud.Fail(fake.LKEListPools, 3, fault)
		pools, err := client.List(t.Context())
		require.NoError(t, err, name)
		require.Len(t, pools, 1)
		require.Equal(t, 3500*time.Millisecond, clock.waited())

		cloud.Fail(fake.LKEListPools, -1, fault)
		_, err = client.List(t.Context())
		require.Error(t, err, "%s: the last good list must not stand in", name)
		require.Equal(t, 8, cloud.Requests(fake.LKEListPools), name)
	}
}

func TestPermanentFailuresAreNotRetried(t *testing.T) {
	for _, reply := range []transportFunc{always(401, ""), always(503, "", "X-Maintenance-Mode", "all"), always(429, "", "Retry-After", "60")} {
		clock := newAutoStepClock()
		_, err := newClient(t, pool.Options{Transport: reply, Clock: clock}).List(t.Context())
		require.Error(t, err)
		require.Zero(t, clock.waited(), err)
	}
}

func TestRetryAfterIsObeyedInEveryForm(t *testing.T) {
	then := newAutoStepClock().start.Add(20 * time.Second)
	for _, header := range [][]string{{"Retry-After", "20"}, {"Retry-After", then.Format(http.TimeFormat)}, {"X-RateLimit-Reset", fmt.Sprint(then.Unix())}} {
		cloud, clock := newCloud(fake.LKEOptions{}), newAutoStepClock()
		client := newClient(t, pool.Options{Clock: clock, Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
			if clock.waited() == 0 {
				return always(429, "", header...)(r)
			}
			return cloud.RoundTrip(r)
		})})
		_, err := client.Create(t.Context(), oneNode)
		require.NoError(t, err)
		require.Equal(t, 20*time.Second, clock.waited(), header)
	}
}

func TestALongPauseHoldsEveryCallButNotForEver(t *testing.T) {
	cloud, clock := newCloud(fake.LKEOptions{}), newAutoStepClock()
	client := newClient(t, pool.Options{Transport: cloud, Clock: clock})
	cloud.Fail(fake.LKEAnyCall, 1, fake.LKEStatus(429).RetryAfter(24*time.Hour))
	for call, err := range everyCall(t.Context(), client) {
		require.ErrorIs(t, err, pool.ErrRateLimited, call)
		require.NotErrorIs(t, err, pool.ErrUncertain, call)
	}
	require.Equal(t, 1, cloud.Requests(fake.LKEAnyCall))
	clock.Step(5 * time.Minute)
	_, err := client.List(t.Context())
	require.NoError(t, err)
}

func TestCallsStayUnderLinodesRateLimits(t *testing.T) {
	for limit, call := range map[int]func(*pool.Client) error{
		200:  func(c *pool.Client) error { _, err := c.List(t.Context()); return err },
		1600: func(c *pool.Client) error { return c.Delete(t.Context(), 1) },
	} {
		cloud, clock := newCloud(fake.LKEOptions{}), newAutoStepClock()
		client := newClient(t, pool.Options{Transport: cloud, Clock: clock})
		for range limit {
			require.NoError(t, call(client))
		}
		require.Greater(t, clock.waited(), time.Minute)
		require.Less(t, clock.waited(), 2*time.Minute)
	}
}

func TestCancellingEndsAWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	clock := clocktesting.NewFakeClock(time.Now())
	client := newClient(t, pool.Options{Transport: always(503, ""), Clock: clock})
	done := make(chan error)
	go func() { _, err := client.List(ctx); done <- err }()
	require.Eventually(t, clock.HasWaiters, time.Minute, time.Millisecond)
	cancel()
	require.ErrorIs(t, <-done, context.Canceled)
}

func TestASilentServerTimesOut(t *testing.T) {
	silent := transportFunc(func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return nil, r.Context().Err()
	})
	_, err := newClient(t, pool.Options{Transport: silent, Timeout: time.Millisecond}).Create(t.Context(), oneNode)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, pool.ErrUncertain)
}

func FuzzReplies(f *testing.F) {
	f.Add(200, `{"page":1,"pages":1,"results":1,"data":[{"id":1,"type":"t","count":1,"nodes":[{"id":"1-a","instance_id":null}],"locks":[]}]}`)
	f.Add(200, `{"page":1,"pages":1,"results":1,"data":[{"id":"t","vcpus":1,"memory":1,"price":{"hourly":1,"monthly":null},"region_prices":[{}]}]}`)
	f.Add(200, `{"id":1,"created":"2026-01-01T00:00:00","region":"r"}`)
	f.Add(400, `{"errors":[{"reason":"`+token+`\n"}]}`)
	f.Fuzz(func(t *testing.T, status int, body string) {
		client := newClient(t, pool.Options{Transport: always(status, body)})
		for call, err := range everyCall(t.Context(), client) {
			if err == nil {
				require.True(t, status/100 == 2 || call == "Delete" && status == 404, call)
				continue
			}
			require.NotContains(t, err.Error(), token)
			require.NotContains(t, err.Error(), "\n")
		}
	})
}
