package sample

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

type reading struct {
	ready                int32
	load, cores, latency float64
}

// healthy is ten pods of one core, at 100 requests a core.
var healthy = reading{ready: 10, load: 600, cores: 6, latency: 80}

// after gives the sample so many passes into a reading that follows two healthy hours.
func after(passes int, last reading) (s Sample) {
	var v Vetter
	for i := range 480 + passes {
		r := healthy
		if i >= 480 {
			r = last
		}
		s = v.Vet(intent.Snapshot{
			Objectives: []intent.Named[intent.Objective]{{Name: "p95", Value: intent.Objective{Type: kpi.Latency, Minimize: true, Target: 100, Value: kpi.Known(r.latency)}}},
			Load:       kpi.Known(r.load),
			Observation: intent.Observation{
				Time: time.Unix(1e9+15*int64(i), 0), SettleTime: time.Minute, Settled: true,
				Settings: intent.Settings{Replicas: r.ready, CPU: 1000}, Ready: r.ready, CPUUse: kpi.Known(r.cores),
			},
		}.State())
	}
	return s
}

func TestDemandAndTrust(t *testing.T) {
	for name, c := range map[string]struct {
		reading
		passes  int
		demand  float64
		teaches bool
	}{
		"steady":                        {healthy, 1, 6, true},
		"a load that jumps alone":       {reading{10, 60_000, 6, 80}, 8, 6, false},
		"a load that drops alone":       {reading{10, 0, 6, 80}, 8, 6, false},
		"a real fall":                   {reading{10, 200, 2, 50}, 1, 2, true},
		"fast errors":                   {reading{10, 600, 0.3, 3}, 200, 6, false},
		"a handful of requests":         {reading{10, 0.01, 0.1, 50}, 1, 0, false},
		"CPU that no request explains":  {reading{20, 600, 15, 80}, 20, 6, true},
		"cold pods":                     {reading{12, 600, 8, 80}, 6, 6, false},
		"more than saturated pods take": {reading{10, 1500, 10, 900}, 1, 15, true},
	} {
		s := after(c.passes, c.reading)
		demand, _ := s.Demand.Get()
		assert.InDelta(t, c.demand, demand, 0.2, name)
		assert.Equal(t, c.teaches, s.Weight() > 0.1*s.Elapsed, name)
	}
}

func TestDoubtEnds(t *testing.T) {
	assert.Empty(t, after(16, reading{10, 60_000, 6, 80}).Doubt)
	assert.Empty(t, after(7*60*4, reading{10, 600, 0.3, 3}).Doubt)
}
