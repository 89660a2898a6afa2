package idoplugin

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator/idoplugin/internal/protocol"
)

func decodeOne(change func(*protocol.NextStateReply)) ([]offer, error) {
	state := func(p95 float64) *protocol.State {
		return &protocol.State{
			Intent: &protocol.Intent{Objectives: map[string]float64{"a/p95": p95}},
			Pods:   map[string]*protocol.Pod{"one": {}}, Resources: map[string]int64{"0_cpu_requests": 500},
		}
	}
	reply := &protocol.NextStateReply{
		States: []*protocol.State{state(50)}, Utilities: []float64{0.5},
		Actions: []*protocol.Action{{Name: "tune", Properties: &protocol.Properties{Integers: map[string]int64{"b": 2, "a": 1}}}},
	}
	change(reply)
	return decodeOffers("tune", state(100), map[string]string{"latency": "a/p95"}, reply)
}

func TestAPredictionBecomesABoundedFactor(t *testing.T) {
	for predicted, want := range map[float64]float64{50: 0.5, 0: 0.25, math.Inf(1): 4, unknown: 0, math.NaN(): 0} {
		offers, err := decodeOne(func(r *protocol.NextStateReply) { r.States[0].Intent.Objectives["a/p95"] = predicted })
		require.NoError(t, err)
		assert.Equal(t, "a:1,b:2", offers[0].value)
		assert.Equal(t, want, offers[0].factors["latency"], predicted)
	}
}

func TestASparseOfferIsMadeSafeToSendBack(t *testing.T) {
	offers, err := decodeOne(func(r *protocol.NextStateReply) {
		r.States[0], r.Utilities[0], r.Actions[0].Properties = &protocol.State{}, -3, nil
	})
	require.NoError(t, err)
	assert.Equal(t, "tune", offers[0].value)
	assert.Zero(t, offers[0].utility)
	assert.NotNil(t, offers[0].action.Properties)
}

func TestUnusableOffersAreLeftOut(t *testing.T) {
	for want, change := range map[string]func(*protocol.NextStateReply){
		"0 utilities":         func(r *protocol.NextStateReply) { r.Utilities = nil },
		"utility is NaN":      func(r *protocol.NextStateReply) { r.Utilities[0] = math.NaN() },
		"needs a name":        func(r *protocol.NextStateReply) { r.Actions[0] = &protocol.Action{} },
		"at most 200 bytes":   func(r *protocol.NextStateReply) { r.Actions[0].Name = strings.Repeat("x", 1000) },
		"scaleOut is refused": func(r *protocol.NextStateReply) { r.Actions[0].Name = "scaleOut" },
		"number of pods":      func(r *protocol.NextStateReply) { r.States[0].Pods["dummy@1"] = &protocol.Pod{} },
		"the pods' CPU":       func(r *protocol.NextStateReply) { r.States[0].Resources["0_cpu_limits"] = 900 },
	} {
		offers, err := decodeOne(change)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, offers, want)
	}
}
