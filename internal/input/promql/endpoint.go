package promql

import (
	"errors"
	"net/url"
	"path"
	"strings"
)

// Endpoint returns the base URL of a Prometheus server, given with or without
// /api/v1/query, in a form that can be compared. Empty stays empty. An error never
// quotes the address, which may hold a password.
func Endpoint(address string) (string, error) {
	address = strings.TrimSpace(address)
	if address == "" {
		return "", nil
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return "", errors.New("the address is not a URL such as http://prometheus.monitoring:9090")
	case u.User != nil:
		return "", errors.New("the address holds a user name or password; use a token file or a password file")
	case u.RawQuery != "" || u.Fragment != "":
		return "", errors.New("the address has a part after ? or #")
	}
	base := url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: strings.TrimSuffix(path.Clean("/"+u.Path), "/")}
	if port := u.Port(); port == "" || port == "80" && u.Scheme == "http" || port == "443" && u.Scheme == "https" {
		base.Host = strings.TrimSuffix(base.Host, ":"+port)
	}
	for strings.HasSuffix(base.Path, queryPath) {
		base.Path = strings.TrimSuffix(base.Path, queryPath)
	}
	return base.String(), nil
}

const queryPath = "/api/v1/query"
