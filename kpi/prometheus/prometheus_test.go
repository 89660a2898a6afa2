package prometheus_test

import (
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
)

func success(resultType, result string) string {
	return fmt.Sprintf(`{"status":"success","data":{"resultType":%q,"result":%s}}`, resultType, result)
}

var seven = success("scalar", `[1,"7"]`)

func warned(warnings string) string { return `{"warnings":[` + warnings + `],` + seven[1:] }

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// inProcess answers without a socket.
type inProcess http.HandlerFunc

func (handler inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handler(recorder, request)
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func newSource(t *testing.T, options prometheus.Options) *prometheus.Source {
	source, err := prometheus.New(options)
	require.NoError(t, err)
	return source
}

func sourceOn(t *testing.T, options prometheus.Options, handler inProcess) *prometheus.Source {
	options.Endpoint, options.Transport = "http://prometheus.test", handler
	return newSource(t, options)
}

// first asks, and returns the first series' value or why there is none.
func first(ctx context.Context, source kpi.Source, query kpi.Query) kpi.Value {
	series, err := source.Query(ctx, query)
	switch {
	case err != nil:
		return kpi.Unknown(err)
	case len(series) == 0:
		return kpi.Unknown(kpi.ErrNoSeries)
	}
	return series[0].Value
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestTheQueryArrivesAsWritten(t *testing.T) {
	const expr = `sum(m{a=~"x+y&z"}) % 2`
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/team/api/v1/query", r.URL.Path)
		assert.Equal(t, expr, r.FormValue("query"))
		assert.Equal(t, "10s", r.FormValue("timeout"))
		fmt.Fprint(w, seven)
	})
	for _, endpoint := range []string{"/team", "/team/api/v1/query"} {
		source := newSource(t, prometheus.Options{Endpoint: server.URL + endpoint})
		assert.Equal(t, kpi.Known(7), first(t.Context(), source, kpi.Query{Expr: expr}))
	}
}

func TestNoBadReplyReadsAsANumber(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, success("vector", `[]`), "no series"},
		{200, success("vector", `[{"metric":{},"value":[1,"NaN"]}]`), "NaN"},
		{200, success("vector", `[{"metric":{},"value":[1,"+Inf"]}]`), "infinite"},
		{200, success("scalar", `[1,"-Inf"]`), "infinite"},
		{200, success("vector", `[{"metric":{}}]`), "value"},
		{200, success("vector", `[null]`), "value"},
		{200, success("scalar", `null`), ""},
		{200, success("vector", `[{"metric":{},"histogram":[1,{"count":"1","sum":"1"}]}]`), "histogram"},
		{200, success("matrix", `[{"metric":{},"values":[[1,"1"]]}]`), "matrix"},
		{200, success("string", `[1,"1"]`), "string"},
		{200, warned(`"PromQL info: metric might not be a counter", "store eu-1: connection refused"`), "incomplete: store eu-1"},
		{200, `{"isPartial": true,` + seven[1:], "marks it as partial"},
		{200, `{}`, "no result"},
		{200, seven[:len(seven)-5], "bad_response"},
		{200, `<html>Sign in</html>`, "bad_response"},
		{200, ``, "bad_response"},
		{400, `{"status":"error","errorType":"bad_data","error":"1:3: parse\nerror"}`, "1:3: parse error"},
		{401, ``, "401"},
		{503, seven, "503"},
	} {
		source := sourceOn(t, prometheus.Options{}, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		assert.ErrorContains(t, first(t.Context(), source, kpi.Query{Expr: "up"}).Err(), c.want, c.body)
	}
}

func TestOnlyAFaultOfTheQueryMakesItInvalid(t *testing.T) {
	for _, c := range []struct {
		status  int
		body    string
		invalid bool
	}{
		{400, `{"status":"error","errorType":"bad_data","error":"1:3: parse error"}`, true},
		{200, success("matrix", `[]`), true},
		{422, `{"status":"error","errorType":"execution","error":"too many samples"}`, false},
		{503, ``, false},
	} {
		source := sourceOn(t, prometheus.Options{}, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		err := first(t.Context(), source, kpi.Query{Expr: "up"}).Err()
		require.Error(t, err)
		assert.Equal(t, c.invalid, errors.Is(err, kpi.ErrInvalidQuery), c.body)
	}
}

func TestReplyThatIsMarkedWholeIsBelieved(t *testing.T) {
	source := sourceOn(t, prometheus.Options{}, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"isPartial":false,`+success("vector", `[{"metric":{"isPartial":"true"},"value":[1,"7"]}]`)[1:])
	})
	assert.Equal(t, kpi.Known(7), first(t.Context(), source, kpi.Query{Expr: "up"}))
}

func TestRemarksOnTheQueryLeaveItsValue(t *testing.T) {
	source := sourceOn(t, prometheus.Options{}, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, warned(`"PromQL info: metric might not be a counter", "PromQL warning: a bucket is malformed"`))
	})
	assert.Equal(t, kpi.Known(7), first(t.Context(), source, kpi.Query{Expr: "up"}))
}

func TestTheTokenGoesOnlyToItsEndpoint(t *testing.T) {
	var seen atomic.Value
	record := func(w http.ResponseWriter, r *http.Request) {
		seen.Store(r.Header.Get("Authorization"))
		fmt.Fprint(w, seven)
	}
	home, other := serve(t, record), serve(t, record)
	tokenFile := writeFile(t, "\ufeffsecret\r\n")
	source := newSource(t, prometheus.Options{Endpoint: home.URL + "/a", TokenFile: tokenFile, MaxAge: -1})
	sentTo := func(endpoint string) any {
		require.NoError(t, first(t.Context(), source, kpi.Query{Expr: "up", Endpoint: endpoint}).Err())
		return seen.Load()
	}
	assert.Equal(t, "Bearer secret", sentTo(""))
	assert.Equal(t, "Bearer secret", sentTo(home.URL+"/a/api/v1/query"))
	assert.Empty(t, sentTo(home.URL+"/a/b"))
	assert.Empty(t, sentTo(other.URL+"/a"))

	require.NoError(t, os.WriteFile(tokenFile, []byte("rotated"), 0o600))
	assert.Equal(t, "Bearer rotated", sentTo(""))
}

func TestAnErrorIsShortAndHoldsNoToken(t *testing.T) {
	source := sourceOn(t, prometheus.Options{TokenFile: writeFile(t, "secret")}, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"status":"error","error":%q}`, strings.Repeat(r.Header.Get("Authorization"), 1000))
	})
	err := first(t.Context(), source, kpi.Query{Expr: "up"}).Err()
	require.ErrorContains(t, err, "Bearer [token]")
	assert.NotContains(t, err.Error(), "secret")
	assert.Less(t, len(err.Error()), 400)
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	target := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	for _, status := range []int{301, 302, 303, 307, 308} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, target.URL, status) })
		source := newSource(t, prometheus.Options{Endpoint: server.URL})
		assert.ErrorContains(t, first(t.Context(), source, kpi.Query{Expr: "up"}).Err(), "redirect")
	}
}

func TestTheSizeLimitCountsDecompressedBytes(t *testing.T) {
	body := strings.Repeat(" ", 10_000) + seven
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		compressed := gzip.NewWriter(w)
		fmt.Fprint(compressed, body)
		compressed.Close()
	})
	within := func(limit int) error {
		source := newSource(t, prometheus.Options{Endpoint: server.URL, MaxReplyBytes: int64(limit)})
		return first(t.Context(), source, kpi.Query{Expr: "up"}).Err()
	}
	assert.NoError(t, within(len(body)))
	assert.ErrorContains(t, within(len(body)-1), "larger than")
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, seven) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))

	trusting := newSource(t, prometheus.Options{Endpoint: server.URL, CAFile: ca})
	assert.Equal(t, kpi.Known(7), first(t.Context(), trusting, kpi.Query{Expr: "up"}))
	distrustful := newSource(t, prometheus.Options{Endpoint: server.URL})
	assert.ErrorContains(t, first(t.Context(), distrustful, kpi.Query{Expr: "up"}).Err(), "certificate")
}

func TestBadOptions(t *testing.T) {
	const endpoint = "http://prometheus.test"
	for want, options := range map[string]prometheus.Options{
		"not a URL":           {Endpoint: "prometheus:9090"},
		"needs the endpoint":  {TokenFile: writeFile(t, "secret")},
		"nothing else":        {Endpoint: endpoint, TokenFile: writeFile(t, "Bearer secret")},
		"save as UTF-8":       {Endpoint: endpoint, TokenFile: writeFile(t, "secret\xe9")},
		"absent":              {Endpoint: endpoint, TokenFile: filepath.Join(t.TempDir(), "absent")},
		"no PEM certificate":  {CAFile: writeFile(t, "secret")},
		"cannot be used with": {CAFile: "ca", Transport: inProcess(nil)},
		"negative":            {Timeout: -1},
	} {
		_, err := prometheus.New(options)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
	assert.ErrorContains(t, first(t.Context(), newSource(t, prometheus.Options{}), kpi.Query{Expr: "up"}).Err(), "no default")
}

func TestASlowProfileTimesOutAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := sourceOn(t, prometheus.Options{}, func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("query") != "quick" {
				<-r.Context().Done()
			}
			fmt.Fprint(w, seven)
		})
		slow := make(chan error, 100)
		for workload := range cap(slow) {
			go func() { slow <- first(t.Context(), source, kpi.Query{Name: "slow", Expr: fmt.Sprint(workload)}).Err() }()
		}
		synctest.Wait()
		assert.Equal(t, kpi.Known(7), first(t.Context(), source, kpi.Query{Expr: "quick"}))
		assert.Empty(t, slow)
		for range cap(slow) {
			assert.EqualError(t, <-slow, "http://prometheus.test: no reply within 10s")
		}
	})
}

func TestIdenticalQueriesAreSentOnceWithBoundedConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int32
		release := make(chan struct{})
		clock := clocktesting.NewFakePassiveClock(time.Now())
		source := sourceOn(t, prometheus.Options{MaxConcurrent: 3, MaxAge: 5 * time.Second, Clock: clock}, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			<-release
			fmt.Fprint(w, success("scalar", fmt.Sprintf(`[1,%q]`, r.FormValue("query"))))
		})
		pass := func(midway func()) {
			var intents sync.WaitGroup
			for i := range 100 {
				intents.Go(func() {
					assert.Equal(t, kpi.Known(float64(i%10)), first(t.Context(), source, kpi.Query{Name: fmt.Sprint(i % 5), Expr: fmt.Sprint(i % 10)}))
				})
			}
			synctest.Wait()
			midway()
			intents.Wait()
		}
		pass(func() {
			assert.EqualValues(t, 3, requests.Load())
			close(release)
		})
		pass(func() { assert.EqualValues(t, 10, requests.Load()) })
		clock.SetTime(clock.Now().Add(5 * time.Second))
		pass(func() { assert.EqualValues(t, 20, requests.Load()) })
	})
}

func TestACallerThatGivesUpDoesNotFailThoseWhoShareItsQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int32
		source := sourceOn(t, prometheus.Options{}, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 1 {
				<-r.Context().Done()
			}
			fmt.Fprint(w, seven)
		})
		impatient, giveUp := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		callers.Go(func() { assert.ErrorIs(t, first(impatient, source, kpi.Query{Expr: "up"}).Err(), context.Canceled) })
		synctest.Wait()
		callers.Go(func() { assert.Equal(t, kpi.Known(7), first(t.Context(), source, kpi.Query{Expr: "up"})) })
		synctest.Wait()
		giveUp()
		callers.Wait()
	})
}
