package daemon

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const kubeconfig = `current-context: c
contexts: [{name: c, context: {cluster: c}}]
clusters: [{name: c, cluster: {server: "http://127.0.0.1:1"}}]
`

func TestExitCodesAndMessages(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "config")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	good := file(kubeconfig)
	t.Setenv("KUBECONFIG", good)
	connect := func(flags *flag.FlagSet) Run {
		kube := AddKubeFlags(flags)
		return func(context.Context) error {
			_, _, err := kube.Connect()
			return err
		}
	}
	for _, tc := range []struct {
		args, says string
		code       int
	}{
		{"--kubeconfig " + good + " --v=0 --stderrthreshold=ERROR", "", 0},
		{"--help", "-kube-client-qps", 0},
		{"--nonsense", "not defined: -nonsense", 2},
		{"--kube-client-burst=many", `invalid value "many"`, 2},
		{"--logtostderr false", `unexpected argument "false"`, 2},
		{"", "pass --kubeconfig", 1},
		{"--kube-client-qps=NaN", "--kube-client-qps must be above 0", 1},
		{"--kube-client-burst=0", "--kube-client-burst must be at least 1", 1},
		{"--kubeconfig " + good + ".absent", "no such file", 1},
		{"--kubeconfig " + file(""), "no current context", 1},
		{"--kubeconfig " + file("{["), "--kubeconfig: error loading", 1},
	} {
		var output strings.Builder
		assert.Equal(t, tc.code, Execute(t.Context(), "test", strings.Fields(tc.args), &output, &output, connect), tc.args)
		assert.Contains(t, output.String(), tc.says)
	}
}

func TestOneFailedPartEndsTheOthers(t *testing.T) {
	failure, stopped := errors.New("failed"), false
	err := Serve(t.Context(), "127.0.0.1:0", NewRegistry(), nil,
		func(ctx context.Context) error {
			<-ctx.Done()
			stopped = true
			return fmt.Errorf("stopped: %w", ctx.Err())
		},
		func(context.Context) error { return failure })
	assert.Equal(t, failure, err)
	assert.True(t, stopped)
}

func TestNothingStartsIfTheAddressIsTaken(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	err = Serve(t.Context(), taken.Addr().String(), NewRegistry(), nil, func(context.Context) error { return errors.New("started") })
	assert.ErrorContains(t, err, "--address")
}

func TestEndpoints(t *testing.T) {
	handler := newHandler(NewRegistry(), func() error { return errors.New("stuck") })
	for path, want := range map[string]struct {
		status int
		body   string
	}{
		"/healthz": {500, "stuck"}, "/health-check": {500, "stuck"}, "/readyz": {200, "ok"}, "/metrics": {200, "go_goroutines"},
	} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		assert.Equal(t, want.status, reply.Code, path)
		assert.Contains(t, reply.Body.String(), want.body)
	}
}
