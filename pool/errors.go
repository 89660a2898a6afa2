package pool

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/linode/linodego"
)

// Errors that callers branch on, with errors.Is. The wrapping error carries Linode's own reason.
var (
	// ErrNotFound means that Linode itself, not a proxy, said that there is no such thing.
	ErrNotFound = errors.New("not found")
	// ErrUnauthorized means that the token is invalid or lacks a scope.
	ErrUnauthorized = errors.New("not authorized")
	// ErrSoldOut means that the region has no machines of the plan for now.
	ErrSoldOut = errors.New("sold out")
	// ErrOverQuota means that the account may have no more machines.
	ErrOverQuota = errors.New("account limit reached")
	// ErrRateLimited means that Linode was still limiting requests when the client stopped retrying.
	ErrRateLimited = errors.New("rate limited")
	// ErrBadReply means that a reply was empty, cut off, too large or made no sense.
	ErrBadReply = errors.New("unusable reply")
	// ErrUncertain means that a Create or Grow failed in such a way that it may have taken effect all the same.
	ErrUncertain = errors.New("the order may have taken effect")
)

// APIError is a reply with a status other than success.
type APIError struct {
	Status int
	// Reason is Linode's explanation, or empty if the reply held none.
	Reason string
	// RetryAfter is how long Linode asked callers to wait, or 0.
	RetryAfter time.Duration

	maintenance bool
}

func (e *APIError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status)))
	switch {
	case e.Reason != "":
		return text + ": " + e.Reason
	case e.maintenance:
		return text + ": the API is under maintenance"
	case e.Status/100 == 3:
		return text + ": redirects are not followed"
	}
	return text
}

// Is matches the one of this package's errors that describes the reply.
func (e *APIError) Is(target error) bool { return target != nil && target == e.kind() }

// kind classifies the reply by its wording as well as its status, because Linode has no error codes.
func (e *APIError) kind() error {
	switch {
	case e.Status == http.StatusTooManyRequests:
		return ErrRateLimited
	case e.Status/100 != 4:
		return nil
	case e.says("not currently available", "sold out"):
		return ErrSoldOut
	case e.says("account limit", "limit on your account", "limit for the number of active"):
		return ErrOverQuota
	case e.Status == http.StatusUnauthorized, e.Status == http.StatusForbidden && e.Reason != "":
		return ErrUnauthorized
	case e.Status == http.StatusNotFound && e.Reason != "":
		return ErrNotFound
	}
	return nil
}

func (e *APIError) says(phrases ...string) bool {
	reason := strings.ToLower(e.Reason)
	for _, phrase := range phrases {
		if strings.Contains(reason, phrase) {
			return true
		}
	}
	return false
}

// rejectedForRetry reports that Linode did not start on the request and asks for a retry.
func (e *APIError) rejectedForRetry() bool {
	return e.Status == http.StatusTooManyRequests || e.Status == http.StatusBadRequest && e.says("linode busy")
}

// transient reports that the same request may well succeed in a moment.
func (e *APIError) transient() bool {
	fromGateway := e.Status == http.StatusBadRequest && e.Reason == ""
	return e.rejectedForRetry() || fromGateway || e.Status == http.StatusRequestTimeout || e.Status >= 500 && !e.maintenance
}

// refused reports that the request certainly had no effect.
func (e *APIError) refused() bool {
	return e.Status/100 == 4 && e.Status != http.StatusRequestTimeout
}

// newAPIError reads an error reply whatever its content type. Any body but Linode's
// own form is dropped, because a proxy's error page may echo the request.
func newAPIError(resp *http.Response, body []byte, token string, now time.Time) *APIError {
	e := &APIError{
		Status:      resp.StatusCode,
		RetryAfter:  retryAfter(resp, now),
		maintenance: resp.Header.Get("X-Maintenance-Mode") != "",
	}
	var reply linodego.APIError
	if json.Unmarshal(body, &reply) == nil {
		e.Reason = printable(reply.Error(), token)
	}
	return e
}

func retryAfter(resp *http.Response, now time.Time) time.Duration {
	var wait time.Duration
	header := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		wait = at.Sub(now)
	} else if epoch, err := strconv.ParseInt(resp.Header.Get("X-RateLimit-Reset"), 10, 64); err == nil && resp.StatusCode == http.StatusTooManyRequests {
		wait = time.Unix(epoch, 0).Sub(now)
	}
	return min(max(wait, 0), maxPause)
}

// printable makes a server's text safe for a log line or an Event.
func printable(text, token string) string {
	const longest = 400
	runes := []rune(strings.ReplaceAll(text, token, "[token]"))
	if len(runes) > longest {
		runes = append(runes[:longest], '…')
	}
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = ' '
		}
	}
	return strings.TrimSpace(string(runes))
}

// transportError keeps a failure's cause for errors.Is, but not its text, which may quote the server.
type transportError struct {
	text  string
	cause error
}

func (e *transportError) Error() string { return e.text }
func (e *transportError) Unwrap() error { return e.cause }

func badReply(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBadReply, fmt.Sprintf(format, args...))
}
