package pool_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func TestWhereRequestsGo(t *testing.T) {
	t.Setenv("LINODE_API_VERSION", "v9")
	for _, c := range []struct{ option, env, want string }{
		{"", "", "https://api.linode.com/v4beta"},
		{"", "http://127.0.0.1:1/", "http://127.0.0.1:1/v4beta"},
		{"", "env.invalid", "https://env.invalid/v4beta"},
		{"https://option.invalid/v4/", "https://env.invalid", "https://option.invalid/v4beta"},
		{"http://[::1]:1/proxy/v4beta", "", "http://[::1]:1/proxy/v4beta"},
	} {
		t.Setenv("LINODE_URL", c.env)
		var got string
		client := newClient(t, pool.Options{BaseURL: c.option, Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
			got = r.URL.String()
			return always(200, "{}")(r)
		})})
		require.NoError(t, client.Delete(t.Context(), 3))
		require.Equal(t, c.want+"/lke/clusters/7/pools/3", got)
	}
}

func TestBadSettingsAreErrorsAndNotExits(t *testing.T) {
	notPEM := filepath.Join(t.TempDir(), "ca")
	require.NoError(t, os.WriteFile(notPEM, []byte("hello"), 0o600))
	for _, c := range []struct{ name, value, want string }{
		{"LINODE_URL", "http://%zz", "is not a URL"},
		{"LINODE_URL", "ftp://host.invalid", "is not a URL"},
		{"LINODE_URL", "http://host.invalid", "unencrypted"},
		{"LINODE_URL", "https://me:" + token + "@host.invalid", "no user"},
		{"LINODE_CA", notPEM + "-absent", "no such file"},
		{"LINODE_CA", notPEM, "no PEM certificate"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Setenv(c.name, c.value)
			_, err := pool.NewClient(clusterID, pool.StaticToken(token), pool.Options{})
			require.ErrorContains(t, err, c.name)
			require.ErrorContains(t, err, c.want)
			require.NotContains(t, err.Error(), token)
		})
	}
	_, err := pool.NewClient(0, pool.StaticToken(token), pool.Options{})
	require.ErrorContains(t, err, "cluster ID")
	_, err = pool.NewClient(1, nil, pool.Options{})
	require.ErrorContains(t, err, "token")
}

func TestLinodeCAIsTrusted(t *testing.T) {
	server := httptest.NewUnstartedServer(newCloud(fake.LKEOptions{}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := newClient(t, pool.Options{BaseURL: server.URL}).Create(t.Context(), oneNode)
	require.ErrorContains(t, err, "certificate")
	require.NotErrorIs(t, err, pool.ErrUncertain)

	ca := filepath.Join(t.TempDir(), "ca")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("LINODE_CA", ca)
	_, err = newClient(t, pool.Options{BaseURL: server.URL}).Create(t.Context(), oneNode)
	require.NoError(t, err)
}

func TestALostReplyOnAReusedConnectionBuysOnce(t *testing.T) {
	cloud := newCloud(fake.LKEOptions{})
	server := httptest.NewServer(cloud)
	defer server.Close()
	client := newClient(t, pool.Options{BaseURL: server.URL})
	_, err := client.List(t.Context())
	require.NoError(t, err)
	cloud.Fail(fake.LKECreatePool, 1, fake.LKELostReply())
	_, err = client.Create(t.Context(), oneNode)
	require.ErrorIs(t, err, pool.ErrUncertain)
	require.Len(t, cloud.Pools(), 1)
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	var reached atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	for call, err := range everyCall(t.Context(), newClient(t, pool.Options{BaseURL: server.URL})) {
		require.ErrorContains(t, err, "redirects are not followed", call)
	}
	require.False(t, reached.Load())
}

func TestAnEchoedTokenReachesNoError(t *testing.T) {
	for _, echo := range []transportFunc{
		always(401, `{"errors":[{"reason":"Bad token `+token+`"}]}`),
		always(502, "<html>Authorization: Bearer "+token),
		always(200, `{"id":1,"created":"`+token+`","errors":[{"reason":"`+token+`"}]}`),
		func(*http.Request) (*http.Response, error) { return nil, errors.New("malformed response " + token) },
	} {
		client := newClient(t, pool.Options{Transport: echo})
		for call, err := range everyCall(t.Context(), client) {
			require.Error(t, err, call)
			require.NotContains(t, fmt.Sprintf("%v %+v %+v", err, err, client), token, call)
		}
	}
}

// linodego reads LINODE_DEBUG as the program starts, so this takes a new process.
func TestLinodeDebugLogsNoTraffic(t *testing.T) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestAPoolsLife$", "-test.v")
	child.Env = append(os.Environ(), "LINODE_DEBUG=1")
	output, err := child.CombinedOutput()
	require.NoError(t, err, string(output))
	require.Contains(t, string(output), "LINODE_DEBUG being set")
	require.NotContains(t, string(output), small)
	require.NotContains(t, string(output), token)
}

func TestTheTokenFileIsReadAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	client, err := pool.NewClient(clusterID, pool.TokenFile(path), pool.Options{Transport: newCloud(fake.LKEOptions{})})
	require.NoError(t, err)
	create := func(content string) error {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := client.Create(t.Context(), oneNode)
		require.NotErrorIs(t, err, pool.ErrUncertain)
		return err
	}
	require.ErrorIs(t, create("old"), pool.ErrUnauthorized)
	require.ErrorContains(t, create("\n"), path+": the token is empty")
	require.ErrorContains(t, create("two\nlines"), "line break")
	require.ErrorContains(t, create(token+"\xa0"), path+" is not valid text: save as UTF-8")
	require.NoError(t, create("\ufeff"+token+"\r\n"))
}
