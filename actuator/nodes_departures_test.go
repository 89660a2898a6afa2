package actuator_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
)

func TestPodsAtTheLimitMakeRoomOnlyWhileThatHelps(t *testing.T) {
	for name, c := range map[string]struct {
		// landsWell says whether the nth successor gets a node with room. Otherwise it gets its predecessor's.
		landsWell func(n int) bool
		// failures is how many of the first plans are not performed.
		failures, departures int
		grows                bool
	}{
		"every successor finds room":     {landsWell: func(int) bool { return true }, departures: 4, grows: true},
		"every third finds room":         {landsWell: func(n int) bool { return n%3 == 0 }, departures: 12, grows: true},
		"none finds room":                {landsWell: func(int) bool { return false }, departures: 3},
		"only the first two find room":   {landsWell: func(n int) bool { return n <= 2 }, departures: 5},
		"plans that fail are no attempt": {landsWell: func(int) bool { return true }, failures: 10, departures: 4, grows: true},
	} {
		t.Run(name, func(t *testing.T) {
			// Each of four nodes has three pods, and room for two of the larger size. Two more are empty.
			m := marketOf(owned(largeOffer, 20), owned(largeOffer, 21), owned(largeOffer, 22), owned(largeOffer, 23), owned(largeOffer, 40), owned(largeOffer, 41))
			nodes, snapshot := actuator.NewNodes(m), m.servingPods(12, 1200)
			snapshot.Subject.Limits.MaxReplicas = 12
			seen := &snapshot.Observation
			pass := func(needed intent.Settings) actuator.Provision {
				prices, err := nodes.(actuator.Pricer).Prices(t.Context(), snapshot.State())
				require.NoError(t, err)
				provision := prices.Provide(needed)
				_, err = nodes.(actuator.Follower).Follow(t.Context(), snapshot.State(), append(provision.Actions, actuator.Action{Settings: provision.Settings}))
				require.NoError(t, err)
				return provision
			}

			larger, free := intent.Settings{Replicas: 12, CPU: 1800}, []string{"40", "40", "41", "41"}
			var gone intent.Named[intent.PodState]
			var departures int
			for i := range 60 {
				switch provision := pass(larger); {
				case i < c.failures:
				case provision.Settings.Replicas < seen.Settings.Replicas:
					departures++
					for j, pod := range snapshot.Pods {
						if pod.Name == provision.Remove {
							gone, snapshot.Pods = pod, append(snapshot.Pods[:j:j], snapshot.Pods[j+1:]...)
						}
					}
				case provision.Settings.Replicas > seen.Settings.Replicas:
					if c.landsWell(departures) {
						gone.Value.Node, free = free[0], free[1:]
					}
					snapshot.Pods = append(snapshot.Pods, gone)
				}
				seen.Settings.Replicas, seen.Ready = int32(len(snapshot.Pods)), int32(len(snapshot.Pods))
			}
			assert.Equal(t, c.departures, departures)
			last := pass(larger).Settings
			assert.Equal(t, larger.Replicas, last.Replicas)
			assert.Equal(t, c.grows, last == larger)

			if !c.grows {
				pass(seen.Settings)
				assert.NotEmpty(t, pass(larger).Remove, "a later attempt starts afresh")
			}
		})
	}
}
