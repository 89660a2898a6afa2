package promql

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSpellingsOfOneEndpointAreEqual(t *testing.T) {
	for address, want := range map[string]string{
		"":                                   "",
		" http://prom:9090/ ":                "http://prom:9090",
		"HTTP://Prom:9090/api/v1/query":      "http://prom:9090",
		"http://prom:80/api/v1/query/":       "http://prom",
		"https://prom:443/team/api/v1/query": "https://prom/team",
		"https://prom:80":                    "https://prom:80",
		"http://prom/team/../other":          "http://prom/other",
		"http://[::1]:80":                    "http://[::1]",
	} {
		got, err := Endpoint(address)
		require.NoError(t, err, address)
		assert.Equal(t, want, got)
	}
}

func TestABadEndpointIsRefusedAndNotQuoted(t *testing.T) {
	for _, address := range []string{"prom:9090/secret", "ftp://secret", "http://", "http://me:secret@prom", "http://prom?token=secret", "http://prom#secret", "http://secret:x"} {
		_, err := Endpoint(address)
		require.Error(t, err, address)
		assert.NotContains(t, err.Error(), "secret")
	}
}

// The source normalises again what the allow list has passed, so a second time must change nothing.
func FuzzEndpoint(f *testing.F) {
	f.Add("http://Prom:80/a/../api/v1/query/api/v1/query/")
	f.Add("https://[::1]:/a%2Fb")
	f.Fuzz(func(t *testing.T, address string) {
		once, err := Endpoint(address)
		if err != nil {
			return
		}
		if twice, err := Endpoint(once); err == nil {
			assert.Equal(t, once, twice)
		}
	})
}
