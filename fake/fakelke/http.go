package fakelke

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

const jsonType = "application/json"

// ServeHTTP serves the part of Linode's API that concerns LKE, under /v4 and /v4beta. Only the
// second knows of tiers, locks, firewalls, isolation and the versions of pools. Any other
// route gets a 501 that names it, so that a caller cannot take it for a missing object.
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

func (l *LKE) serve(r *http.Request) (reply response, delivered bool) {
	req, found := parseRequest(r)
	if !found {
		return failure(http.StatusNotImplemented, fmt.Sprintf("The fake LKE does not serve %s %s", r.Method, r.URL.Path), ""), true
	}
	if !req.route.public && r.Header.Get("Authorization") != "Bearer "+l.opts.Token {
		return failure(http.StatusUnauthorized, "Invalid Token", ""), true
	}
	fault := l.nextFault(req.Call)
	if (fault.kind == healthy || fault.applied) && r.Context().Err() == nil {
		req.now = l.lock()
		reply = l.answer(req)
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

// answer must be called with the lock held.
func (l *LKE) answer(req apiRequest) response {
	if req.namesCluster {
		if req.cluster = l.findCluster(req.ClusterID); req.cluster == nil {
			return notFound()
		}
	}
	return req.route.serve(l, req)
}
