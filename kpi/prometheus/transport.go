package prometheus

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

const (
	maxTokenBytes = 64 << 10
	maxCABytes    = 4 << 20
)

func newTransport(caFile string) (http.RoundTripper, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		pem, err := textfile.Read(caFile, maxCABytes)
		if err != nil {
			return nil, fmt.Errorf("the Prometheus CA: %w", err)
		}
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the Prometheus CA: %s holds no PEM certificate", caFile)
		}
	}
	return &http.Transport{
		Proxy:               proxyFor,
		TLSClientConfig:     config,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: defaultConcurrency,
		IdleConnTimeout:     90 * time.Second,
		// A connection that died silently would otherwise time out every query that shares it.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}, nil
}

// proxyFor obeys the environment, unless the proxy would see the token.
func proxyFor(request *http.Request) (*url.URL, error) {
	if request.URL.Scheme == "http" && request.Header.Get("Authorization") != "" {
		return nil, nil
	}
	return http.ProxyFromEnvironment(request)
}

func readToken(file string) (string, error) {
	if file == "" {
		return "", nil
	}
	text, err := textfile.Read(file, maxTokenBytes)
	if err != nil {
		return "", fmt.Errorf("the Prometheus token: %w", err)
	}
	if err := textfile.Check(string(text)); err != nil {
		return "", fmt.Errorf("the Prometheus token: %s %w", file, err)
	}
	token := strings.TrimSpace(string(text))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("the Prometheus token: %s must hold the token and nothing else", file)
	}
	return token, nil
}

type tokenKey struct{}

// withToken passes one query's token to guard. The caller reads the file only once, so the
// token that it removes from an error's text is the one that was sent, even after a rotation.
func withToken(ctx context.Context, token string) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

// guard adds the token, refuses redirects and bounds the size of replies.
type guard struct {
	next     http.RoundTripper
	maxBytes int64
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if token, _ := request.Context().Value(tokenKey{}).(string); token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := g.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 == 3 {
		response.Body.Close()
		return nil, fmt.Errorf("the reply is a redirect (%d), which is never followed", response.StatusCode)
	}
	response.Body = &limitedBody{ReadCloser: response.Body, limit: g.maxBytes}
	return response, nil
}

type limitedBody struct {
	io.ReadCloser
	read, limit int64
}

func (b *limitedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if b.read += int64(n); b.read > b.limit {
		return 0, fmt.Errorf("the reply is larger than %d bytes; aggregate the query", b.limit)
	}
	return n, err
}
