package daemon

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
)

func TestTheClientSendsNoWriteOfAFormerLeader(t *testing.T) {
	methods := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		methods <- r.Method
		w.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: '" + server.URL + "'}}]}"
	require.NoError(t, os.WriteFile(path, []byte("---\n"+text), 0o600))
	_, client, err := (&KubeFlags{Kubeconfig: path, QPS: 50, Burst: 100}).Connect()
	require.NoError(t, err)

	lost := errors.New("the Lease is too old")
	ctx, pods := fence.With(t.Context(), func() error { return lost }), client.CoreV1().Pods("default")
	assert.ErrorIs(t, pods.Delete(ctx, "web", metav1.DeleteOptions{}), lost)
	_, err = pods.Get(ctx, "web", metav1.GetOptions{})
	assert.NotErrorIs(t, err, lost)
	assert.Equal(t, http.MethodGet, <-methods)
}
