package astar

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// knob is an actuator whose own setting takes the values 1 to len(disruptions).
type knob struct {
	name        string
	disruptions []float64
	err         error
}

func (k knob) Name() string                                                 { return k.name }
func (k knob) Perform(context.Context, intent.State, actuator.Action) error { return nil }

func (k knob) Next(_ context.Context, from intent.State, _ actuator.Goal) ([]actuator.Step, error) {
	var steps []actuator.Step
	for i, disruption := range k.disruptions {
		settings := from.Settings().With(intent.Setting(k.name), strconv.Itoa(i+1))
		steps = append(steps, actuator.Step{Action: actuator.Action{Settings: settings}, Disruption: disruption})
	}
	return steps, k.err
}

// randomProblem has the shipped actuators and two knobs, and prices in cores or in nodes.
func randomProblem(random *rand.Rand) problem {
	limits := intent.Limits{MinReplicas: 1 + random.Int32N(3), MaxReplicas: 10 + random.Int32N(30), MinCPU: 200, MaxCPU: 2000}
	start := intent.Snapshot{
		Subject: intent.Subject{Limits: limits},
		Observation: intent.Observation{
			Settings:  intent.Settings{Replicas: 1 + random.Int32N(45), CPU: intent.MilliCPU(200 + random.IntN(1800))},
			Resizable: true,
		},
	}
	actuators := actuator.Defaults(nil)
	gains := map[intent.Setting][]float64{}
	for _, name := range []string{"cache", "pool"} {
		each := knob{name: name}
		for range random.IntN(3) {
			each.disruptions = append(each.disruptions, 0.05*random.Float64())
			gains[intent.Setting(name)] = append(gains[intent.Setting(name)], 0.7+0.6*random.Float64())
		}
		actuators = append(actuators, each)
	}
	need, speedup := 50*random.Float64(), 0.5+0.7*random.Float64()
	miss := func(settings intent.Settings) float64 {
		have := float64(settings.Replicas) * math.Pow(float64(settings.CPU)/1000, speedup)
		for name, value := range settings.Custom() {
			index, _ := strconv.Atoi(value)
			have *= gains[name][index-1]
		}
		return max(math.Log(need/have), 0)
	}
	price := func(settings intent.Settings) float64 { return 0.018 * totalCPU(settings) }
	if random.IntN(2) == 0 {
		quote := nodegroup.Quote{Groups: []nodegroup.GroupOffer{
			{Room: nodegroup.Room{MilliCPU: 1650, Pods: 7}, HourlyCost: 0.036, Available: 100},
			{Room: nodegroup.Room{MilliCPU: 3650, Pods: 15}, HourlyCost: 0.072, Available: 100},
		}}
		price = func(s intent.Settings) float64 { return quote.Price(int(s.Replicas), int64(s.CPU)).HourlyCost }
	}
	goal := actuator.Goal{Desired: start.Desired(), Met: func(settings intent.Settings) bool { return miss(settings) == 0 }}
	return problem{start: start.State(), goal: goal, actuators: actuators, miss: miss, price: price, maxStates: 100_000}
}

// exhaustive tries every number of replicas, not only the proposed ones, with every size and knob value.
func exhaustive(t *testing.T, p problem) (cheapest, closest float64) {
	origin, limits := p.start.Settings(), p.start.Subject().Limits
	states := map[intent.Settings]float64{origin: 0}
	for _, each := range p.actuators {
		if each.Name() == actuator.ReplicasName {
			continue
		}
		next := map[intent.Settings]float64{}
		for settings, spent := range states {
			next[settings] = spent
			steps, err := each.Next(t.Context(), intent.Derive(p.start, intent.WithSettings(settings)), p.goal)
			require.NoError(t, err)
			for _, step := range steps {
				next[step.Settings] = spent + step.Disruption
			}
		}
		states = next
	}
	disruption := map[bool]float64{}
	steps, err := actuator.NewReplicas(nil).Next(t.Context(), p.start, p.goal)
	require.NoError(t, err)
	for _, step := range steps {
		disruption[step.Settings.Replicas > origin.Replicas] = step.Disruption
	}

	cheapest, closest = math.Inf(1), math.Inf(1)
	for settings, spent := range states {
		for settings.Replicas = limits.MinReplicas; settings.Replicas <= limits.MaxReplicas; settings.Replicas++ {
			cost := spent + p.price(settings)
			if settings.Replicas != origin.Replicas {
				cost += disruption[settings.Replicas > origin.Replicas]
			}
			if closest = min(closest, p.miss(settings)); p.miss(settings) == 0 {
				cheapest = min(cheapest, cost)
			}
		}
	}
	return cheapest, closest
}

func TestPlanCostsWhatExhaustiveSearchFinds(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(200) {
		p := randomProblem(rand.New(rand.NewPCG(seed, 0)))
		cheapest, closest := exhaustive(t, p)
		found, err := solve(t.Context(), p)
		require.NoError(t, err)
		require.Equal(t, closest == 0, found.met, "seed %d", seed)
		outcomes[found.met]++
		if !found.met {
			require.InDelta(t, closest, p.miss(found.settings), 2*closerBy, "seed %d", seed)
			continue
		}
		cost := p.price(found.settings)
		for _, step := range found.path {
			cost += step.Disruption
		}
		require.InDelta(t, cheapest, cost, 1e-7, "seed %d", seed)
	}
	assert.Greater(t, outcomes[true], 100)
	assert.Greater(t, outcomes[false], 10)
}

func TestSearchIsBounded(t *testing.T) {
	p := randomProblem(rand.New(rand.NewPCG(1, 0)))
	scored := 0
	p.miss = func(intent.Settings) float64 { scored++; return 1 }

	p.maxStates = 7
	found, err := solve(t.Context(), p)
	require.NoError(t, err)
	assert.True(t, found.cut)
	assert.LessOrEqual(t, scored, 7)

	p.maxStates, scored = 100_000, 0
	late, cancel := context.WithCancel(t.Context())
	cancel()
	found, err = solve(late, p)
	require.NoError(t, err)
	assert.True(t, found.cut)
	assert.Equal(t, 1, scored)
}

func TestFaultyActuatorFailsThePlanByName(t *testing.T) {
	for _, faulty := range []knob{
		{name: "broken", err: errors.New("no")},
		{name: "negative", disruptions: []float64{-1}},
		{name: "nan", disruptions: []float64{math.NaN()}},
	} {
		p := randomProblem(rand.New(rand.NewPCG(1, 0)))
		p.actuators, p.miss = []actuator.Actuator{faulty}, func(intent.Settings) float64 { return 1 }
		_, err := solve(t.Context(), p)
		assert.ErrorContains(t, err, faulty.name)
	}
}
