package lke_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

type hangingTransport struct{}

func (hangingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestASilentCloudDoesNotHoldUpTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, err := pool.NewClient(1, pool.StaticToken("token"), pool.Options{BaseURL: "http://127.0.0.1", Transport: hangingTransport{}})
		require.NoError(t, err)
		provider, err := lke.NewProvider(lke.Config{}, lke.Options{Client: client})
		require.NoError(t, err)
		began := time.Now()
		require.NoError(t, provider.Verify(logr.NewContext(t.Context(), logr.Discard())))
		require.Equal(t, 15*time.Second, time.Since(began))
	})
}
