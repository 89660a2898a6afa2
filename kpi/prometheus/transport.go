package prometheus

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

const maxCABytes = 4 << 20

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

// proxyFor obeys the environment, unless the proxy would see the credentials.
func proxyFor(request *http.Request) (*url.URL, error) {
	if request.URL.Scheme == "http" && credentialsOf(request) != (credentials{}) {
		return nil, nil
	}
	return http.ProxyFromEnvironment(request)
}

// guard adds the credentials, refuses redirects and bounds the size of replies.
type guard struct {
	next     http.RoundTripper
	maxBytes int64
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if c := credentialsOf(request); c != (credentials{}) {
		request = request.Clone(request.Context())
		c.addTo(request)
	}
	response, err := g.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 == 3 {
		response.Body.Close()
		return nil, fmt.Errorf("the reply is a redirect (%d), which is never followed", response.StatusCode)
	}
	if response.StatusCode == http.StatusUnauthorized {
		response.Body.Close()
		return nil, errors.New("the reply is 401: check the token, or the user name, password and tenant")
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
