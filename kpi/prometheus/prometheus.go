// Package prometheus is the kpi.Source for Prometheus, and for servers that share its query API.
package prometheus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/internal/input/promql"
	"github.com/trimtab-go/trimtab/kpi"
)

// Options configure a Source. The zero value works.
type Options struct {
	// Endpoint serves the queries that name none. It is a URL, with or without /api/v1/query.
	Endpoint string
	// TokenFile holds a bearer token, which goes to Endpoint and nowhere else.
	// It is read for each query, so the token can be rotated.
	TokenFile string
	// Username and PasswordFile are for basic auth, in place of a token. They too go only
	// to Endpoint, and the file is read for each query.
	Username     string
	PasswordFile string
	// Tenant goes only to Endpoint, as the header X-Scope-OrgID that Mimir and Cortex read.
	Tenant string
	// CAFile holds PEM certificates to trust beside the system's.
	CAFile string
	// Timeout bounds one query, with its wait for a turn. The default is 10 s.
	Timeout time.Duration
	// MaxReplyBytes bounds one reply, once decompressed. The default is 8 MiB.
	MaxReplyBytes int64
	// MaxConcurrent bounds the queries in flight to each endpoint. Those of one
	// profile get at most half, so that a slow one cannot starve the rest. The default is 32.
	MaxConcurrent int
	// MaxAge is how long a reply also answers identical queries. The default is 2 s.
	// If it is negative, only queries that overlap share a reply.
	MaxAge time.Duration
	// Clock ages the replies. The default is the real one.
	Clock clock.PassiveClock
	// Transport replaces the default one, as for client certificates. It cannot be used with CAFile.
	Transport http.RoundTripper
}

// Source sends instant queries to Prometheus. It never follows a redirect, and
// it is safe for concurrent use. It trusts the endpoint in a query: a kpi.Meter
// lets through only those that the operator allows.
type Source struct {
	options Options
	replies *replies

	mu      sync.Mutex
	servers map[string]*server
}

type server struct {
	api   promv1.API
	turns *turns
}

var (
	_ kpi.Source = (*Source)(nil)
	_ kpi.Remote = (*Source)(nil)
)

// New checks the options and the files that they name. It contacts no server.
func New(options Options) (*Source, error) {
	var err error
	if options.Endpoint, err = promql.Endpoint(options.Endpoint); err != nil {
		return nil, fmt.Errorf("the Prometheus endpoint: %w", err)
	}
	switch {
	case options.Timeout < 0 || options.MaxReplyBytes < 0 || options.MaxConcurrent < 0:
		return nil, errors.New("the timeout, reply size and concurrency of Prometheus queries cannot be negative")
	case options.Transport != nil && options.CAFile != "":
		return nil, errors.New("a CA file cannot be used with a transport of your own")
	}
	options.Username, options.Tenant = strings.TrimSpace(options.Username), strings.TrimSpace(options.Tenant)
	if err := options.checkCredentials(); err != nil {
		return nil, err
	}
	if options.Transport == nil {
		if options.Transport, err = newTransport(options.CAFile); err != nil {
			return nil, err
		}
	}
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	options.Timeout = cmp.Or(options.Timeout, 10*time.Second)
	options.MaxReplyBytes = cmp.Or(options.MaxReplyBytes, 8<<20)
	options.MaxConcurrent = cmp.Or(options.MaxConcurrent, defaultConcurrency)
	return &Source{
		options: options,
		replies: newReplies(options.Clock, cmp.Or(options.MaxAge, 2*time.Second)),
		servers: map[string]*server{},
	}, nil
}

const defaultConcurrency = 32

// DefaultEndpoint implements kpi.Remote.
func (s *Source) DefaultEndpoint() string { return s.options.Endpoint }

// Query implements kpi.Source. A range vector or a string is an error.
func (s *Source) Query(ctx context.Context, query kpi.Query) ([]kpi.Series, error) {
	endpoint := cmp.Or(query.Endpoint, s.options.Endpoint)
	return s.replies.get(ctx, question{endpoint, query.Expr}, func() ([]kpi.Series, error) {
		var series []kpi.Series
		err := s.ask(ctx, endpoint, query.Name, func(ctx context.Context, api promv1.API, timeout promv1.Option) error {
			// No time is sent: the server's own clock is the one that stamped its samples.
			value, warnings, _, err := api.Query(ctx, query.Expr, time.Time{}, timeout)
			if err = cmp.Or(err, incomplete(warnings)); err == nil {
				series, err = seriesOf(value)
			}
			return err
		})
		return series, err
	})
}

// request makes one call of the query API, and keeps its result.
type request func(ctx context.Context, api promv1.API, timeout promv1.Option) error

// ask sends a request once the queries of its name have a turn.
func (s *Source) ask(ctx context.Context, endpoint, name string, send request) error {
	endpoint, err := promql.Endpoint(endpoint)
	if err != nil {
		return fmt.Errorf("the Prometheus endpoint: %w", err)
	}
	server, err := s.serverAt(endpoint)
	if err != nil {
		return err
	}
	var sent credentials
	if endpoint == s.options.Endpoint {
		if sent, err = s.options.readCredentials(); err != nil {
			return err
		}
	}
	timed, cancel := context.WithTimeout(withCredentials(ctx, sent), s.options.Timeout)
	defer cancel()
	err = server.query(timed, name, send, s.options.Timeout)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case timed.Err() != nil:
		return fmt.Errorf("%s: no reply within %s", endpoint, s.options.Timeout)
	case isQueryAtFault(err):
		return fmt.Errorf("%w: %s: %s", kpi.ErrInvalidQuery, endpoint, describe(err, sent))
	}
	return fmt.Errorf("%s: %s", endpoint, describe(err, sent))
}

func (s *Source) serverAt(endpoint string) (*server, error) {
	if endpoint == "" {
		return nil, errors.New("the query names no Prometheus endpoint, and there is no default")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.servers[endpoint]; known != nil {
		return known, nil
	}
	client, err := api.NewClient(api.Config{
		Address:      endpoint,
		RoundTripper: guard{next: s.options.Transport, maxBytes: s.options.MaxReplyBytes},
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", endpoint, err)
	}
	s.servers[endpoint] = &server{api: promv1.NewAPI(wholeReplies{client}), turns: newTurns(s.options.MaxConcurrent)}
	return s.servers[endpoint], nil
}

func (s *server) query(ctx context.Context, name string, send request, timeout time.Duration) error {
	release, err := s.turns.take(ctx, name)
	if err != nil {
		return err
	}
	defer release()
	return send(ctx, s.api, promv1.WithTimeout(timeout.Truncate(time.Millisecond)))
}
