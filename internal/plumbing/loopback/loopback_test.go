package loopback

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIsHost(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "127.9.9.9", "::1", "LocalHost"} {
		require.True(t, IsHost(host), host)
	}
	for _, host := range []string{"", "0.0.0.0", "::", "192.0.2.1", "localhost.invalid", "127.0.0.1.invalid"} {
		require.False(t, IsHost(host), host)
	}
}

func TestListen(t *testing.T) {
	listener, err := Listen("localhost:0")
	require.NoError(t, err)
	defer listener.Close()
	require.Contains(t, listener.Addr().String(), "127.0.0.1:")

	// The port is one that cannot be opened, so even a broken check opens nothing.
	_, err = Listen(":-1")
	require.ErrorIs(t, err, ErrRemote)
	_, err = Listen("8080")
	require.ErrorContains(t, err, "missing port")
}
