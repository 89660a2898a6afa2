package app

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTraceFileIsBounded(t *testing.T) {
	for name, c := range map[string]struct {
		limit           int64
		link            bool
		earlier, latest string
	}{
		"with a limit":    {limit: 9, earlier: "4 5 6 7", latest: "8 9"},
		"with long lines": {limit: 1, earlier: "8", latest: "9"},
		"with no limit":   {latest: "0 1 2 3 4 5 6 7 8 9"},
		"behind a link":   {limit: 9, link: true, latest: "0 1 2 3 4 5 6 7 8 9"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "trace")
			if c.link {
				require.NoError(t, os.Symlink(path+"-target", path))
			}
			for run := range 2 {
				trace, err := openTrace(path, c.limit)
				require.NoError(t, err)
				for line := range 5 {
					_, err := fmt.Fprintln(trace, 5*run+line)
					require.NoError(t, err)
				}
				require.NoError(t, trace.Close())
			}
			for file, want := range map[string]string{path + ".1": c.earlier, path: c.latest} {
				text, _ := os.ReadFile(file)
				assert.Equal(t, want, strings.Join(strings.Fields(string(text)), " "))
			}
		})
	}
}

func TestFileSizeFlag(t *testing.T) {
	var size fileSizeFlag
	for text, want := range map[string]fileSizeFlag{"0": 0, "100Mi": 100 << 20, " 1G": 1e9} {
		require.NoError(t, size.Set(text))
		assert.Equal(t, want, size)
	}
	for _, text := range []string{"", "100", "100m", "-1Gi", "100MB", "9Ei"} {
		assert.ErrorContains(t, size.Set(text), "such as 100Mi", text)
	}
}
