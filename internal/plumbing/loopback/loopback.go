// Package loopback keeps unencrypted traffic on this machine.
package loopback

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// ErrRemote is returned for an address that other machines could reach.
var ErrRemote = errors.New("not a loopback address such as 127.0.0.1")

// IsHost reports whether a host is "localhost" or a loopback IP address. It resolves no names.
func IsHost(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// Listen listens on a TCP host:port, if it is on loopback.
func Listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if !IsHost(host) {
		return nil, fmt.Errorf("%q is %w", address, ErrRemote)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}
