package idoplugin

import (
	"crypto/tls"
	"flag"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/trimtab-go/trimtab/actuator/idoplugin/internal/protocol"
	"github.com/trimtab-go/trimtab/internal/input/tlsfiles"
	"github.com/trimtab-go/trimtab/internal/testtools/selfsigned"
)

func actuatorNamed(name string) *protocol.Plugin {
	return &protocol.Plugin{Name: name, Endpoint: "its-own-idea", Version: "v1alpha1"}
}

// register returns the refusal, or the call's error, or "". A nil config means no TLS.
func register(t *testing.T, host *Host, config *tls.Config, plugin *protocol.Plugin) string {
	creds := insecure.NewCredentials()
	if config != nil {
		creds = credentials.NewTLS(config)
	}
	conn, err := grpc.NewClient(host.Addr().String(), grpc.WithTransportCredentials(creds))
	require.NoError(t, err)
	defer conn.Close()
	reply, err := protocol.NewRegistrationClient(conn).Register(t.Context(), &protocol.RegisterRequest{Plugin: plugin})
	if err != nil {
		return err.Error()
	}
	assert.Equal(t, reply.Error == "", reply.Registered)
	return reply.Error
}

func TestRefusals(t *testing.T) {
	cache, gone := &cachePlugin{}, &cachePlugin{}
	cache.serve(t)
	gone.serve(t)
	gone.stop()
	host, _ := start(t, Options{Plugins: []Plugin{{"cache", cache.endpoint}, {"gone", gone.endpoint}}, Timeout: 100 * time.Millisecond})
	for want, plugin := range map[string]*protocol.Plugin{
		`not listed the plug-in "other"`:    actuatorNamed("other"),
		`not listed the plug-in ""`:         nil,
		"scaleOut is refused":               actuatorNamed("scaleOut"),
		"rmPod is refused":                  actuatorNamed("rmPod"),
		"scaleCPU is refused":               actuatorNamed("scaleCPU"),
		"only actuators":                    {Name: "cache", Version: "v1alpha1", Type: protocol.Plugin_PLANNER},
		`speaks "v2"`:                       {Name: "cache", Version: "v2"},
		"listed endpoint, " + gone.endpoint: actuatorNamed("gone"),
	} {
		assert.Contains(t, register(t, host, nil, plugin), want)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"--plugin=scaleout":                      "scaleOut is refused",
		"--plugin=127.0.0.1:33334":               "give name=host:port",
		"--plugin=":                              "not a plug-in's name",
		"--plugin=a=localhost":                   "not a host:port",
		"--plugin=a=:33334":                      "not a host:port",
		"--plugin=a=localhost:99999":             "not a host:port",
		"--plugin=a=cache.invalid:33334":         "any other needs mutual TLS",
		"--plugin=a --plugin=b":                  "a and b both have the endpoint 127.0.0.1:33334",
		"--plugin=a --plugin=a=localhost:1":      "listed twice",
		"--plugin=a --plugin-address=:-1":        "any other needs mutual TLS",
		"--plugin=a --plugin-cert=file":          "needs all of",
		"--plugin=a --plugin-timeout=-1s":        "timeout is -1s",
		"--plugin=a --plugin-utility-cost=NaN":   "utility is NaN",
		"--plugin=a --plugin-address=no-port-at": "missing port",
	} {
		var options Options
		set := flag.NewFlagSet("", flag.ContinueOnError)
		set.SetOutput(io.Discard)
		options.AddFlags(set)
		err := set.Parse(strings.Fields("--plugin-address=127.0.0.1:0 " + args))
		if err == nil {
			_, err = Listen(options)
		}
		assert.ErrorContains(t, err, want, args)
	}
}

func TestMutualTLSHoldsInBothDirectionsAndFollowsItsFiles(t *testing.T) {
	ours, theirs, renewed := selfsigned.New(t), selfsigned.New(t), selfsigned.New(t)
	configOf := func(id selfsigned.Identity) *tls.Config {
		config, err := tlsfiles.Files{Cert: id.CertFile, Key: id.KeyFile, CA: ours.CertFile}.Read()
		require.NoError(t, err)
		return config
	}
	known, next := configOf(theirs), configOf(renewed)
	plugin, registry := &cachePlugin{}, prometheus.NewRegistry()
	plugin.serve(t, grpc.Creds(credentials.NewTLS(known)))
	host, _ := start(t, Options{
		Plugins: []Plugin{{"cache", plugin.endpoint}}, Registerer: registry, Timeout: time.Minute,
		CertFile: ours.CertFile, KeyFile: ours.KeyFile, CAFile: theirs.CertFile,
	})
	cache := actuatorNamed("cache")
	assert.Empty(t, register(t, host, known, cache))
	assert.Contains(t, register(t, host, nil, cache), "Unavailable")
	assert.Contains(t, register(t, host, next, cache), "Unavailable")

	plugin.stop()
	plugin.serve(t, grpc.Creds(credentials.NewTLS(next)))
	plugin.idle.Store(true)
	conn := host.clients[0].conn
	require.Eventually(t, func() bool { conn.Connect(); return conn.GetState() == connectivity.TransientFailure }, time.Minute, time.Millisecond)
	require.Error(t, host.clients[0].perform(t.Context(), &protocol.PerformRequest{}))
	require.Zero(t, plugin.performs.Load())

	require.NoError(t, os.Rename(renewed.CertFile, theirs.CertFile))
	assert.Empty(t, register(t, host, next, cache))
	require.NoError(t, host.clients[0].perform(t.Context(), &protocol.PerformRequest{}))
	assert.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(`
# HELP trimtab_plugin_calls_total Calls to IDO plug-ins, by plug-in, method and gRPC code.
# TYPE trimtab_plugin_calls_total counter
trimtab_plugin_calls_total{code="OK",method="Perform",plugin="cache"} 1
trimtab_plugin_calls_total{code="Unavailable",method="Perform",plugin="cache"} 1
`)))
}
