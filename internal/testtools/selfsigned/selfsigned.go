// Package selfsigned makes certificates for tests of mutual TLS.
package selfsigned

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Identity is a certificate for 127.0.0.1, which is its own authority.
type Identity struct {
	CertFile, KeyFile string
	Pair              tls.Certificate
}

// New returns an identity whose files last as long as the test.
func New(t testing.TB) Identity {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	dir := t.TempDir()
	id := Identity{CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key")}
	require.NoError(t, os.WriteFile(id.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	require.NoError(t, os.WriteFile(id.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	id.Pair, err = tls.LoadX509KeyPair(id.CertFile, id.KeyFile)
	require.NoError(t, err)
	return id
}
