package pool

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/linode/linodego"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
	"github.com/trimtab-go/trimtab/internal/plumbing/loopback"
)

// Options adjusts a Client. The zero value talks to Linode.
type Options struct {
	// BaseURL is the API's address, with or without a trailing /v4. Calls about the
	// cluster go to /v4beta in either case. The default is $LINODE_URL, else Linode's own.
	// Plain HTTP is allowed only to loopback.
	BaseURL string
	// Transport carries the requests. The default honours the usual proxy variables,
	// and trusts the certificates in the file $LINODE_CA besides the system's.
	Transport http.RoundTripper
	// Clock times pacing and the waits between retries. The default is real time.
	Clock clock.Clock
	// Timeout bounds one attempt at a request. The default is 30 seconds.
	Timeout time.Duration
}

// address resolves the base URL and the API version. Its errors never quote the URL, which may hold a secret.
func (o Options) address() (base, version string, err error) {
	fromEnv := os.Getenv(linodego.APIHostVar)
	// linodego panics on a LINODE_URL that does not parse, even if it is then overridden.
	if _, err := url.Parse(fromEnv); err != nil {
		return "", "", errors.New("LINODE_URL is not a URL such as https://api.linode.com")
	}
	source, raw := "the base URL", o.BaseURL
	if raw == "" {
		source, raw = linodego.APIHostVar, cmp.Or(fromEnv, linodego.APIHost)
	}
	if !strings.Contains(raw, "://") {
		raw = "https://" + raw
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return "", "", fmt.Errorf("%s is not a URL such as https://api.linode.com", source)
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return "", "", fmt.Errorf("%s may hold no user, query or fragment", source)
	case u.Scheme == "http" && !loopback.IsHost(u.Hostname()):
		return "", "", fmt.Errorf("%s would send the token unencrypted to %s: use https, or a loopback address", source, u.Host)
	}
	version = linodego.APIVersion
	u.Path = strings.TrimRight(u.Path, "/")
	if parent, last := path.Split(u.Path); last == linodego.APIVersion || last == betaVersion {
		u.Path, version = parent, last
	}
	return u.String(), version, nil
}

func (o Options) transport() (http.RoundTripper, error) {
	if o.Transport != nil {
		return o.Transport, nil
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     90 * time.Second,
		// Without pings, a dead HTTP/2 connection fails every request until TCP gives up on it.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
	if file := os.Getenv(linodego.APIHostCert); file != "" {
		roots, err := loadRoots(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", linodego.APIHostCert, err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return transport, nil
}

func loadRoots(file string) (*x509.CertPool, error) {
	pem, err := textfile.Read(file, 4<<20)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}
