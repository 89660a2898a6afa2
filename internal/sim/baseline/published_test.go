package baseline

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/sim/trace"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// The figures are from an independent implementation of the same world.
func TestBaselinesAgreeWithAnIndependentImplementation(t *testing.T) {
	dir := os.Getenv("TRIMTAB_TRACES")
	if dir == "" {
		t.Skip("takes minutes and needs the public traces: set TRIMTAB_TRACES to their directory")
	}
	for file, dollars := range map[string]map[Name]float64{
		"worldcup-1998.csv": {Tuned: 24.70, Expert: 19.44, Clairvoyant: 17.14},
		"nasa-1995.csv":     {Tuned: 67.39, Expert: 61.27, Clairvoyant: 35.86},
		"alibaba-llm.csv":   {Tuned: 51.41, Expert: 38.95, Clairvoyant: 34.20},
		"wikipedia.csv":     {Tuned: 58.18, Expert: 45.86, Clairvoyant: 40.25},
	} {
		for name, want := range dollars {
			t.Run(file+"/"+string(name), func(t *testing.T) {
				load, err := trace.Load(filepath.Join(dir, file), "")
				require.NoError(t, err)
				w, err := world.New(load, world.Defaults())
				require.NoError(t, err)
				got, err := Run(t.Context(), name, w, func(int) {})
				require.NoError(t, err)
				t.Logf("$%.2f against $%.2f, %.2f%% violated, %s", got.Dollars, want, got.ViolatedPercent, got.Settings)
				assert.InEpsilon(t, want, got.Dollars, 0.1)
			})
		}
	}
}
