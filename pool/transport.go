package pool

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
)

// maxReplySize is some thirty times a page of 500 pools.
const maxReplySize = 16 << 20

// exchange is one attempt at a request. It is passed in the context, so that strictTransport
// can report the details of a failure, which linodego would drop.
type exchange struct {
	// known is an earlier reply. If the new one is identical, linodego does not have to decode it.
	known []byte

	token     string
	body      []byte
	unchanged bool
	// sent is false if the request certainly never left.
	sent bool
	err  error
}

type exchangeKey struct{}

// strictTransport is linodego's http.RoundTripper. It passes on only complete, successful
// replies, so no redirect is followed and no failure reads as an empty success.
// It also adds the token, so that linodego never has it and cannot log it.
type strictTransport struct {
	next    http.RoundTripper
	token   TokenSource
	clock   clock.PassiveClock
	timeout time.Duration
}

func (g *strictTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	x := req.Context().Value(exchangeKey{}).(*exchange)
	if x.err = g.send(req, x); x.err != nil {
		return nil, x.err
	}
	body := x.body
	if x.unchanged = x.known != nil && bytes.Equal(x.known, body); x.unchanged {
		body = []byte("{}")
	}
	return &http.Response{
		StatusCode:    http.StatusOK,
		Header:        http.Header{"Content-Type": {"application/json"}},
		Body:          io.NopCloser(bytes.NewReader(body)),
		ContentLength: int64(len(body)),
		Request:       req,
	}, nil
}

func (g *strictTransport) send(req *http.Request, x *exchange) (err error) {
	if x.token, err = g.token(); err == nil {
		x.token, err = cleanToken(x.token)
	}
	if err == nil {
		// This comes after every wait, in which a leader may have lost its Lease.
		err = fence.CheckRequest(req)
	}
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return err
	}
	ctx, cancel := context.WithTimeout(req.Context(), g.timeout)
	defer cancel()
	req = req.WithContext(ctx)
	req.Header = req.Header.Clone()
	req.Header.Set("Authorization", "Bearer "+x.token)

	resp, err := g.next.RoundTrip(req)
	if err != nil {
		x.sent = !failedToConnect(err)
		return &transportError{text: printable(err.Error(), x.token), cause: err}
	}
	defer resp.Body.Close()
	x.sent = true
	x.body, err = readBody(resp)
	switch {
	case resp.StatusCode/100 != 2:
		return newAPIError(resp, x.body, x.token, g.clock.Now())
	case err != nil:
		return &transportError{text: ErrBadReply.Error() + ": " + printable(err.Error(), x.token), cause: errors.Join(ErrBadReply, err)}
	case !bytes.HasPrefix(bytes.TrimSpace(x.body), []byte("{")):
		return badReply("%d bytes that are not a JSON object", len(x.body))
	}
	return nil
}

var errReplyTooLarge = errors.New("larger than the limit of 16 MiB")

func readBody(resp *http.Response) ([]byte, error) {
	if resp.ContentLength > maxReplySize {
		return nil, errReplyTooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, max(resp.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(resp.Body, maxReplySize+1)); err != nil {
		return nil, err
	}
	if body.Len() > maxReplySize {
		return nil, errReplyTooLarge
	}
	return body.Bytes(), nil
}

func failedToConnect(err error) bool {
	var op *net.OpError
	var untrusted *tls.CertificateVerificationError
	return errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect") || errors.As(err, &untrusted)
}
