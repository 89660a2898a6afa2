package externalgrpc_test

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
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc/internal/protocol"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

// identity is a self-signed certificate for 127.0.0.1, which is its own authority.
type identity struct {
	certFile, keyFile string
	pair              tls.Certificate
}

func newIdentity(t *testing.T) identity {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ok(x509.CreateCertificate(rand.Reader, template, template, public, private))})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: ok(x509.MarshalPKCS8PrivateKey(private))})
	dir := t.TempDir()
	id := identity{certFile: filepath.Join(dir, "cert"), keyFile: filepath.Join(dir, "key"), pair: ok(tls.X509KeyPair(cert, key))}
	require.NoError(t, os.WriteFile(id.certFile, cert, 0o600))
	require.NoError(t, os.WriteFile(id.keyFile, key, 0o600))
	return id
}

func TestMutualTLS(t *testing.T) {
	server, first, second := newIdentity(t), newIdentity(t), newIdentity(t)
	r := newRig(t, externalgrpc.Options{CertFile: server.certFile, KeyFile: server.keyFile, ClientCAFile: first.certFile})
	roots := x509.NewCertPool()
	roots.AddCert(server.pair.Leaf)
	call := func(pairs ...tls.Certificate) codes.Code {
		conn := r.dial(credentials.NewTLS(&tls.Config{RootCAs: roots, Certificates: pairs}))
		return code(protocol.NewCloudProviderClient(conn).NodeGroups(r.ctx, empty))
	}
	require.Equal(t, codes.OK, call(first.pair))
	require.Equal(t, codes.Unavailable, call(second.pair), "another authority")
	require.Equal(t, codes.Unavailable, call(), "no certificate")
	require.Equal(t, codes.Unavailable, code(r.NodeGroups(r.ctx, empty)), "no TLS")

	require.NoError(t, os.Rename(second.certFile, first.certFile))
	require.Equal(t, codes.OK, call(second.pair), "renewed files need no restart")
	require.Equal(t, codes.Unavailable, call(first.pair))
}

func TestListenRefusesAnUnsafeSetup(t *testing.T) {
	provider := ok(fake.NewLKE(fake.LKEOptions{}).Provider(lke.Config{}))
	a, b := newIdentity(t), newIdentity(t)
	for want, opts := range map[string]externalgrpc.Options{
		"any other needs mutual TLS": {},
		"needs all of":               {CertFile: a.certFile, KeyFile: a.keyFile},
		"no such file":               {CertFile: a.certFile, KeyFile: a.keyFile, ClientCAFile: a.certFile + "-absent"},
		"does not match":             {CertFile: a.certFile, KeyFile: b.keyFile, ClientCAFile: a.certFile},
		"no PEM certificate":         {CertFile: a.certFile, KeyFile: a.keyFile, ClientCAFile: a.keyFile},
		// With TLS, the host passes and only the port is at fault.
		"invalid port": {CertFile: a.certFile, KeyFile: a.keyFile, ClientCAFile: a.certFile},
	} {
		_, err := externalgrpc.Listen(":-1", provider, opts)
		require.ErrorContains(t, err, want)
	}
}
