package externalgrpc_test

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/selfsigned"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc/internal/protocol"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

func TestMutualTLS(t *testing.T) {
	server, first, second := selfsigned.New(t), selfsigned.New(t), selfsigned.New(t)
	r := newRig(t, externalgrpc.Options{CertFile: server.CertFile, KeyFile: server.KeyFile, ClientCAFile: first.CertFile})
	roots := x509.NewCertPool()
	roots.AddCert(server.Pair.Leaf)
	call := func(pairs ...tls.Certificate) codes.Code {
		conn := r.dial(credentials.NewTLS(&tls.Config{RootCAs: roots, Certificates: pairs}))
		return code(protocol.NewCloudProviderClient(conn).NodeGroups(r.ctx, empty))
	}
	require.Equal(t, codes.OK, call(first.Pair))
	require.Equal(t, codes.Unavailable, call(second.Pair), "another authority")
	require.Equal(t, codes.Unavailable, call(), "no certificate")
	require.Equal(t, codes.Unavailable, code(r.NodeGroups(r.ctx, empty)), "no TLS")

	require.NoError(t, os.Rename(second.CertFile, first.CertFile))
	require.Equal(t, codes.OK, call(second.Pair), "renewed files need no restart")
	require.Equal(t, codes.Unavailable, call(first.Pair))
}

func TestListenRefusesAnUnsafeSetup(t *testing.T) {
	provider := ok(fake.NewLKE(fake.LKEOptions{}).Provider(lke.Config{}))
	a, b := selfsigned.New(t), selfsigned.New(t)
	for want, opts := range map[string]externalgrpc.Options{
		"any other needs mutual TLS": {},
		"needs all of":               {CertFile: a.CertFile, KeyFile: a.KeyFile},
		"no such file":               {CertFile: a.CertFile, KeyFile: a.KeyFile, ClientCAFile: a.CertFile + "-absent"},
		"does not match":             {CertFile: a.CertFile, KeyFile: b.KeyFile, ClientCAFile: a.CertFile},
		"no PEM certificate":         {CertFile: a.CertFile, KeyFile: a.KeyFile, ClientCAFile: a.KeyFile},
		// With TLS, the host passes and only the port is at fault.
		"invalid port": {CertFile: a.CertFile, KeyFile: a.KeyFile, ClientCAFile: a.CertFile},
	} {
		_, err := externalgrpc.Listen(":-1", provider, opts)
		require.ErrorContains(t, err, want)
	}
}
