package lke

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseConfig(f *testing.F) {
	sample, err := os.ReadFile("testdata/cloud-config.ini")
	require.NoError(f, err)
	f.Add(sample)
	f.Add([]byte("[global]\nlinode-token=t\nlke-cluster-id=1\n[nodegroup 'a'] ; b\nresource = a.b/c=1Ki"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if strings.Contains(strings.ToLower(strings.ReplaceAll(string(data), "\x00", "")), "token-f") {
			t.Skip("it would open whichever file the fuzzer names")
		}
		config, err := ParseConfig(data)
		if err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "cloud-config"), err)
			return
		}
		require.NoError(t, config.validate(), "what parses must be valid")
		_, err = json.Marshal(config)
		require.NoError(t, err)
	})
}
