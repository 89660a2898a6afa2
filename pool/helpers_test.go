package pool_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	clusterID = 7
	token     = "5ec2e7-70ken"
	small     = "g6-standard-2"
	jsonType  = "application/json"
)

var oneNode = pool.Spec{Type: small, Count: 1}

// autoStepClock jumps to the end of each wait, so that a test can read how long the client waited.
type autoStepClock struct {
	*clocktesting.FakeClock
	start time.Time
}

func newAutoStepClock() autoStepClock {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	return autoStepClock{clocktesting.NewFakeClock(start), start}
}

func (c autoStepClock) NewTimer(d time.Duration) clock.Timer {
	defer c.Step(d)
	return c.FakeClock.NewTimer(d)
}

func (c autoStepClock) waited() time.Duration { return c.Since(c.start) }

func newCloud(opts fake.LKEOptions) *fake.LKE {
	opts.ClusterID, opts.Token = clusterID, token
	return fake.NewLKE(opts)
}

func newClient(t testing.TB, opts pool.Options) *pool.Client {
	t.Helper()
	if opts.Clock == nil {
		opts.Clock = newAutoStepClock()
	}
	client, err := pool.NewClient(clusterID, pool.StaticToken(token), opts)
	require.NoError(t, err)
	return client
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// always answers every request alike. The headers are names and values in turn.
func always(status int, body string, headers ...string) transportFunc {
	return func(*http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), ContentLength: -1}
		for i := 0; i < len(headers); i += 2 {
			resp.Header.Set(headers[i], headers[i+1])
		}
		return resp, nil
	}
}
