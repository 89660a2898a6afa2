package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/sim/baseline"
)

// No template here would have its pods killed, so any kill is of sizing's making. Limits are lowered
// too, and the nodes fill up. The daily wave needs the default history, and so the longer run.
func TestSizingKillsNoPod(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates 36 hours")
	}
	random := rand.New(rand.NewPCG(16, 1))
	var text strings.Builder
	text.WriteString("days: 1.5\nwarmUp: 0s\nservices:\n")
	for i, use := range []string{
		fmt.Sprintf("{base: %dMi}", 200+random.IntN(400)),
		fmt.Sprintf("{base: %dMi, daily: %dMi}", 100+random.IntN(100), 400+random.IntN(400)),
		fmt.Sprintf("{base: %dMi, leak: %dMi}", 100+random.IntN(100), 3+random.IntN(5)),
		fmt.Sprintf("{base: %dMi, leak: %dMi}", 100+random.IntN(100), 40+random.IntN(20)),
	} {
		fmt.Fprintf(&text, "- {name: s%d, load: {shape: flat, peak: 2}, cpu: 500m, memory: 3Gi, memoryLimit: 3Gi, burst: %v, memoryUse: %s,"+
			" sizing: {cpu: true, memory: true, lowerLimits: true}}\n", i, i%2 == 1, use)
	}
	results, err := Compare(t.Context(), scenarioOf(t, text.String()), Setup{NewPlanner: newAStar})
	require.NoError(t, err)
	assert.Zero(t, results[0].Kills)
	bill := func(hour int) float64 { return results[0].Minutes[60*hour-1].Bill }
	assert.Less(t, bill(36)-bill(32), 0.8*(bill(16)-bill(12)), "nodes have gone")
}

func TestOnlySizingEndsTheKillsOfAPodThatIsTooSmall(t *testing.T) {
	w := scenarioOf(t, `
days: 0.02
services:
  - {name: web, load: {shape: flat, peak: 2}, memory: 256Mi, memoryLimit: 256Mi, memoryUse: {base: 300Mi}, sizing: {memory: true}}
`)
	results, err := Compare(t.Context(), w, Setup{NewPlanner: newAStar, Baselines: []baseline.Name{baseline.RightSized}})
	require.NoError(t, err)
	assert.Equal(t, 2, results[0].Kills, "once for each pod")
	assert.Greater(t, results[1].Kills, 50)
}

func TestANodeThatRunsOutKillsThePodAboveItsRequest(t *testing.T) {
	results, err := Compare(t.Context(), scenarioOf(t, `
days: 0.01
services:
  - {name: greedy, load: {shape: flat, peak: 1}, minReplicas: 1, memory: 100Mi, memoryUse: {base: 3Gi}}
  - {name: honest, load: {shape: flat, peak: 1}, minReplicas: 1, memory: 6Gi, memoryUse: {base: 5Gi}}
`), scripted(doNothing))
	require.NoError(t, err)
	assert.Positive(t, results[0].Services[0].Kills)
	assert.Zero(t, results[0].Services[1].Kills)
}
