package externalgrpc

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/trimtab-go/trimtab/internal/input/textfile"
)

const maxPEMSize = 1 << 20

// tlsConfig returns nil if TLS is not wanted.
func (o Options) tlsConfig() (*tls.Config, error) {
	if o.CertFile == "" && o.KeyFile == "" && o.ClientCAFile == "" {
		return nil, nil
	}
	if o.CertFile == "" || o.KeyFile == "" || o.ClientCAFile == "" {
		return nil, errors.New("mutual TLS needs all of a certificate, its key and the clients' CA")
	}
	config, err := o.readTLSFiles()
	if err != nil {
		return nil, err
	}
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return o.readTLSFiles() }
	return config, nil
}

func (o Options) readTLSFiles() (*tls.Config, error) {
	cert, certErr := textfile.Read(o.CertFile, maxPEMSize)
	key, keyErr := textfile.Read(o.KeyFile, maxPEMSize)
	authorities, caErr := textfile.Read(o.ClientCAFile, maxPEMSize)
	if err := errors.Join(certErr, keyErr, caErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", o.CertFile, o.KeyFile, err)
	}
	clients := x509.NewCertPool()
	if !clients.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", o.ClientCAFile)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{pair},
		ClientCAs:    clients,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		MinVersion:   tls.VersionTLS13,
		// A resumed session would let in a client whose authority has since been removed.
		SessionTicketsDisabled: true,
	}, nil
}
