// Package tlsfiles reads the PEM files of mutual TLS.
package tlsfiles

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

const maxPEMSize = 1 << 20

// Files name this side's certificate and key, and the authorities of the other side.
type Files struct{ Cert, Key, CA string }

// Server returns a configuration that reads the files again for each connection, or nil if none is named.
func (f Files) Server() (*tls.Config, error) {
	if f == (Files{}) {
		return nil, nil
	}
	if f.Cert == "" || f.Key == "" || f.CA == "" {
		return nil, errors.New("mutual TLS needs all of a certificate, its key and the clients' CA")
	}
	config, err := f.Read()
	if err != nil {
		return nil, err
	}
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return f.Read() }
	return config, nil
}

// Read returns the configuration for one connection, as its server or as its client.
func (f Files) Read() (*tls.Config, error) {
	cert, certErr := textfile.Read(f.Cert, maxPEMSize)
	key, keyErr := textfile.Read(f.Key, maxPEMSize)
	authorities, caErr := textfile.Read(f.CA, maxPEMSize)
	if err := errors.Join(certErr, keyErr, caErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", f.Cert, f.Key, err)
	}
	peers := x509.NewCertPool()
	if !peers.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", f.CA)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{pair},
		RootCAs:      peers,
		ClientCAs:    peers,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		MinVersion:   tls.VersionTLS13,
		// A resumed session would let in a client whose authority has since been removed.
		SessionTicketsDisabled: true,
	}, nil
}
