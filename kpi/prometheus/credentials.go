package prometheus

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

const (
	maxSecretBytes = 64 << 10
	// tenantHeader is the one that Mimir and Cortex read.
	tenantHeader = "X-Scope-OrgID"
)

// credentials go with one request. The files are read only once for it, so the secret
// that is removed from an error's text is the one that was sent, even after a rotation.
type credentials struct {
	token, username, password, tenant string
}

// checkCredentials also reads the files, so that a fault in one shows at start-up.
func (o Options) checkCredentials() error {
	switch {
	case o.Endpoint == "" && o.TokenFile+o.Username+o.PasswordFile+o.Tenant != "":
		return errors.New("a Prometheus token, password or tenant needs the endpoint that it is for")
	case o.TokenFile != "" && o.Username+o.PasswordFile != "":
		return errors.New("a Prometheus token cannot be used with a user name or password; Grafana Cloud takes its token as the password")
	case (o.Username == "") != (o.PasswordFile == ""):
		return errors.New("basic auth for Prometheus needs both a user name and a password file")
	case strings.ContainsRune(o.Username, ':') || strings.ContainsFunc(o.Username, unicode.IsControl):
		return errors.New("the Prometheus user name cannot hold a colon or a line break; the password goes in its file")
	case strings.ContainsFunc(o.Tenant, notInToken):
		return errors.New("the Prometheus tenant must be ASCII without spaces")
	}
	_, err := o.readCredentials()
	return err
}

func (o Options) readCredentials() (c credentials, err error) {
	c = credentials{username: o.Username, tenant: o.Tenant}
	if c.token, err = readSecret("token", o.TokenFile, notInToken); err != nil {
		return credentials{}, err
	}
	if c.password, err = readSecret("password", o.PasswordFile, unicode.IsControl); err != nil {
		return credentials{}, err
	}
	return c, nil
}

func notInToken(r rune) bool { return r <= ' ' || r > '~' }

// readSecret drops the white space round a secret, as Prometheus does with its own files.
func readSecret(what, file string, invalid func(rune) bool) (string, error) {
	if file == "" {
		return "", nil
	}
	text, err := textfile.Read(file, maxSecretBytes)
	if err != nil {
		return "", fmt.Errorf("the Prometheus %s: %w", what, err)
	}
	if err := textfile.Check(string(text)); err != nil {
		return "", fmt.Errorf("the Prometheus %s: %s %w", what, file, err)
	}
	secret := strings.TrimSpace(string(text))
	if secret == "" || strings.ContainsFunc(secret, invalid) {
		return "", fmt.Errorf("the Prometheus %s: %s must hold the %[1]s and nothing else", what, file)
	}
	return secret, nil
}

func (c credentials) addTo(request *http.Request) {
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if c.username != "" {
		request.SetBasicAuth(c.username, c.password)
	}
	if c.tenant != "" {
		request.Header.Set(tenantHeader, c.tenant)
	}
}

// redact removes the secrets from a text, since a server may echo them.
func (c credentials) redact(text string) string {
	switch {
	case c.token != "":
		return strings.ReplaceAll(text, c.token, "[token]")
	case c.password != "":
		encoded := base64.StdEncoding.EncodeToString([]byte(c.username + ":" + c.password))
		return strings.NewReplacer(encoded, "[password]", c.password, "[password]").Replace(text)
	}
	return text
}

type credentialsKey struct{}

// withCredentials passes one request's credentials to guard.
func withCredentials(ctx context.Context, c credentials) context.Context {
	return context.WithValue(ctx, credentialsKey{}, c)
}

func credentialsOf(request *http.Request) credentials {
	c, _ := request.Context().Value(credentialsKey{}).(credentials)
	return c
}
