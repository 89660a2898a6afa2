package prometheus_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
)

// recordCredentials answers each query, and passes on who it was told was asking.
func recordCredentials(seen chan<- string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		seen <- fmt.Sprintf("%s:%s@%s", user, password, r.Header.Get("X-Scope-OrgID"))
		fmt.Fprint(w, seven)
	}
}

func TestThePasswordAndTenantGoOnlyToTheirEndpoint(t *testing.T) {
	seen := make(chan string, 1)
	elsewhere := serve(t, recordCredentials(seen))
	home := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("query") == "moved" {
			http.Redirect(w, r, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
			return
		}
		recordCredentials(seen)(w, r)
	})
	source := newSource(t, prometheus.Options{Endpoint: home.URL + "/a", Username: "123", PasswordFile: writeFile(t, "secret"), Tenant: "shop|ops"})
	for endpoint, want := range map[string]string{
		"": "123:secret@shop|ops", home.URL + "/a/api/v1/query": "123:secret@shop|ops", home.URL + "/b": ":@", elsewhere.URL + "/a": ":@",
	} {
		require.NoError(t, first(t.Context(), source, kpi.Query{Expr: "up", Endpoint: endpoint}).Err())
		assert.Equal(t, want, <-seen, endpoint)
	}

	assert.ErrorContains(t, first(t.Context(), source, kpi.Query{Expr: "moved"}).Err(), "redirect")
	assert.Empty(t, seen)

	// The reply is no matrix, which does not matter here.
	_, _ = source.History(t.Context(), kpi.HistoryQuery{Start: time.Unix(0, 0), End: time.Unix(60, 0), Step: time.Minute})
	assert.Equal(t, "123:secret@shop|ops", <-seen, "range queries carry them too")
}

func TestATenantNeedsNoPassword(t *testing.T) {
	seen := make(chan string, 1)
	source := sourceOn(t, prometheus.Options{Tenant: "shop\n"}, inProcess(recordCredentials(seen)))
	require.NoError(t, first(t.Context(), source, kpi.Query{Expr: "up"}).Err())
	assert.Equal(t, ":@shop", <-seen)
}

func TestThePasswordIsReadForEachQueryHoweverItWasSaved(t *testing.T) {
	seen, file := make(chan string, 1), writeFile(t, "old")
	source := sourceOn(t, prometheus.Options{Username: "me", PasswordFile: file, MaxAge: -1}, inProcess(recordCredentials(seen)))
	for _, saved := range []string{"é: 1", "é: 1\n", "é: 1\r\n\r\n", "\ufeffé: 1\r\n", " é: 1 \n", "\xff\xfe\xe9\x00:\x00 \x001\x00\r\x00\n\x00"} {
		require.NoError(t, os.WriteFile(file, []byte(saved), 0o600))
		require.NoError(t, first(t.Context(), source, kpi.Query{Expr: "up"}).Err())
		assert.Equal(t, "me:é: 1@", <-seen, "%q", saved)
	}

	require.NoError(t, os.WriteFile(file, nil, 0o600))
	assert.ErrorContains(t, first(t.Context(), source, kpi.Query{Expr: "up"}).Err(), "must hold the password")
	assert.Empty(t, seen, "nothing is sent without it")
}

func TestAnErrorHoldsNoPassword(t *testing.T) {
	source := sourceOn(t, prometheus.Options{Username: "me", PasswordFile: writeFile(t, "secret")}, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		w.WriteHeader(http.StatusUnprocessableEntity)
		fmt.Fprintf(w, `{"status":"error","errorType":"execution","error":"%s is %s"}`, r.Header.Get("Authorization"), password)
	})
	assert.ErrorContains(t, first(t.Context(), source, kpi.Query{Expr: "up"}).Err(), "Basic [password] is [password]")
}

func TestARefusalNamesTheCredentials(t *testing.T) {
	source := sourceOn(t, prometheus.Options{}, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no org id", http.StatusUnauthorized) })
	assert.ErrorContains(t, first(t.Context(), source, kpi.Query{Expr: "up"}).Err(), "401: check the token, or the user name, password and tenant")
}

func TestCredentialsThatCannotWorkAreRefused(t *testing.T) {
	const endpoint = "http://prometheus.test"
	secret := writeFile(t, "secret")
	for want, options := range map[string]prometheus.Options{
		"needs the endpoint":    {Tenant: "shop"},
		"both a user name":      {Endpoint: endpoint, PasswordFile: secret},
		"and a password file":   {Endpoint: endpoint, Username: "me"},
		"cannot be used with":   {Endpoint: endpoint, Username: "me", PasswordFile: secret, TokenFile: secret},
		"cannot hold a colon":   {Endpoint: endpoint, Username: "me:secret", PasswordFile: secret},
		"ASCII without spaces":  {Endpoint: endpoint, Tenant: "a\nb"},
		"password and nothing":  {Endpoint: endpoint, Username: "me", PasswordFile: writeFile(t, "me\nsecret\n")},
		"save as UTF-8":         {Endpoint: endpoint, Username: "me", PasswordFile: writeFile(t, "secret\xe9")},
		"no such file or direc": {Endpoint: endpoint, Username: "me", PasswordFile: secret + ".absent"},
	} {
		_, err := prometheus.New(options)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
}
