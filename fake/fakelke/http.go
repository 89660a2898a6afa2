package fakelke

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	jsonType       = "application/json"
	maxRequestSize = 1 << 20
	// baseURL is never dialled.
	baseURL = "https://lke.invalid"
)

// Client returns a real pool.Client that reaches the fake with no socket. Its pacing
// and retries never wait, so it cannot block on a virtual clock.
func (l *LKE) Client() *pool.Client {
	client, err := l.newClient()
	if err != nil {
		panic(fmt.Sprintf("fakelke: %v", err))
	}
	return client
}

func (l *LKE) newClient() (*pool.Client, error) {
	return pool.NewClient(l.opts.ClusterID, pool.StaticToken(l.opts.Token), pool.Options{
		BaseURL:   baseURL,
		Transport: l,
		Clock:     noWaitClock{PassiveClock: l.opts.Clock},
	})
}

// Provider returns a real lke.Provider on a new Client, as a restarted program would have. The
// config needs no ClusterID or Token. Pools are ordered in turn, so one seed gives one result.
func (l *LKE) Provider(config lke.Config) (*lke.Provider, error) {
	client, err := l.newClient()
	if err != nil {
		return nil, err
	}
	var seed [32]byte
	l.lock()
	l.clients++
	binary.BigEndian.PutUint64(seed[8:], l.clients)
	l.mu.Unlock()
	binary.BigEndian.PutUint64(seed[:], l.opts.Seed)
	return lke.NewProvider(config, lke.Options{Client: client, Clock: l.opts.Clock, Parallelism: 1, Entropy: rand.NewChaCha8(seed)})
}

// CloudConfig returns the [global] section of a cloud-config for this cluster. More keys or sections may be appended.
func (l *LKE) CloudConfig() string {
	return fmt.Sprintf("[global]\nlinode-token = %s\nlke-cluster-id = %d\n", l.opts.Token, l.opts.ClusterID)
}

// noWaitClock tells the fake's time, but its timers fire at once.
type noWaitClock struct{ clock.PassiveClock }

func (c noWaitClock) Sleep(time.Duration)                  {}
func (c noWaitClock) Tick(time.Duration) <-chan time.Time  { return firedTimer{}.C() }
func (c noWaitClock) After(time.Duration) <-chan time.Time { return firedTimer{}.C() }
func (c noWaitClock) NewTimer(time.Duration) clock.Timer   { return firedTimer{} }

type firedTimer struct{}

func (firedTimer) Stop() bool               { return false }
func (firedTimer) Reset(time.Duration) bool { return false }
func (firedTimer) C() <-chan time.Time {
	fired := make(chan time.Time)
	close(fired)
	return fired
}

// ServeHTTP serves the part of Linode's API that concerns pools, under /v4 and /v4beta.
// Only the second knows of tiers, locks, firewalls, isolation and the versions of pools.
func (l *LKE) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, delivered := l.serve(r)
	if !delivered {
		panic(http.ErrAbortHandler)
	}
	reply.writeHeader(w.Header())
	w.WriteHeader(reply.status)
	_, _ = w.Write(reply.body) // A caller that has gone needs no answer.
}

// RoundTrip serves a request in process, whatever its host. It makes the LKE an http.RoundTripper.
func (l *LKE) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	reply, delivered := l.serve(r)
	if !delivered {
		return nil, io.ErrUnexpectedEOF
	}
	// A caller that gave up while it was being served never sees the reply.
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	resp := &http.Response{
		StatusCode: reply.status, Header: http.Header{}, Request: r,
		Body: io.NopCloser(bytes.NewReader(reply.body)), ContentLength: int64(len(reply.body)),
	}
	reply.writeHeader(resp.Header)
	return resp, nil
}

type response struct {
	status      int
	contentType string
	retryAfter  time.Duration
	body        []byte
}

func (r response) writeHeader(header http.Header) {
	header.Set("Content-Type", r.contentType)
	if r.retryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int((r.retryAfter+time.Second-1)/time.Second)))
	}
}

// apiRequest is a routed request.
type apiRequest struct {
	Call
	beta     bool
	linodeID int
	query    url.Values
	change   changeJSON
	// malformed is why the body did not decode.
	malformed error
}

func (l *LKE) serve(r *http.Request) (reply response, delivered bool) {
	req, found := l.route(r)
	if req.Op != ListPlans && r.Header.Get("Authorization") != "Bearer "+l.opts.Token {
		return failure(http.StatusUnauthorized, "Invalid Token", ""), true
	}
	if !found {
		return notFound(), true
	}
	fault := l.nextFault(req.Call)
	if (fault.kind == healthy || fault.applied) && r.Context().Err() == nil {
		now := l.lock()
		reply = l.answer(req, now)
		l.mu.Unlock()
	}
	switch fault.kind {
	case replaced:
		reply = response{status: fault.status, contentType: fault.contentType, retryAfter: fault.retryAfter, body: []byte(fault.body)}
	case cutOff:
		reply.body = reply.body[:len(reply.body)/2]
	}
	return reply, fault.kind != dropped && reply.status != 0
}

// routes is keyed by method and path, with * for each ID.
var routes = map[string]Op{
	"GET linode/types":                    ListPlans,
	"GET linode/instances":                ListLinodes,
	"GET linode/instances/*":              GetLinode,
	"GET lke/clusters/*":                  GetCluster,
	"GET lke/clusters/*/pools":            ListPools,
	"POST lke/clusters/*/pools":           CreatePool,
	"GET lke/clusters/*/pools/*":          GetPool,
	"PUT lke/clusters/*/pools/*":          UpdatePool,
	"DELETE lke/clusters/*/pools/*":       DeletePool,
	"POST lke/clusters/*/pools/*/recycle": RecyclePool,
	"GET lke/clusters/*/nodes/*":          GetNode,
	"DELETE lke/clusters/*/nodes/*":       DeleteNode,
	"POST lke/clusters/*/nodes/*/recycle": RecycleNode,
}

func (l *LKE) route(r *http.Request) (req apiRequest, found bool) {
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	if req.beta = parts[0] == "v4beta"; len(parts) < 3 || parts[0] != "v4" && !req.beta {
		return req, false
	}
	parts = parts[1:]
	var outer, inner string
	if len(parts) > 2 {
		outer, parts[2] = parts[2], "*"
	}
	if len(parts) > 4 {
		inner, parts[4] = parts[4], "*"
	}
	if req.Op, found = routes[r.Method+" "+strings.Join(parts, "/")]; !found || parts[0] == "lke" && outer != strconv.Itoa(l.opts.ClusterID) {
		return req, false
	}
	// An ID that is not a number is left 0, which nothing has.
	switch {
	case req.Op == GetLinode:
		req.linodeID, _ = strconv.Atoi(outer)
	case inner != "" && parts[3] == "pools":
		req.PoolID, _ = strconv.Atoi(inner)
	case inner != "":
		poolID, _, _ := strings.Cut(inner, "-")
		req.PoolID, _ = strconv.Atoi(poolID)
		req.NodeID = inner
	}
	req.query = r.URL.Query()
	if (req.Op == CreatePool || req.Op == UpdatePool) && r.Body != nil {
		req.malformed = json.NewDecoder(io.LimitReader(r.Body, maxRequestSize)).Decode(&req.change)
		req.Type, req.Tags = req.change.Type, req.change.Tags
		if req.change.Count != nil {
			req.Count = *req.change.Count
		}
		if !req.beta {
			req.change.FirewallID, req.change.Isolation, req.change.Version, req.change.UpdateStrategy = nil, isolationJSON{}, "", ""
		}
	}
	return req, true
}
