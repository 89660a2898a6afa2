package astar

import (
	"math"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner/internal/capacity"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

// expectedEffect is what the Estimators said of the custom settings that a plan chose.
type expectedEffect struct {
	settings intent.Settings
	// latency is the least hopeful factor on a latency objective, or 0 if there is none.
	latency float64
}

// estimate combines the Estimators' factors. One that is not a positive number is ignored.
func (p *pass) estimate(settings intent.Settings, objective string) float64 {
	product := 1.0
	for _, estimator := range p.estimators {
		if factor := estimator.Estimate(p.current.Subject(), settings, objective); factor > 0 && !math.IsInf(factor, 1) {
			product *= factor
		}
	}
	return product
}

// expectEffect remembers the estimate for the planned settings, as it will be 1 once they are in force.
func (p *pass) expectEffect(planned intent.Settings) {
	expected := expectedEffect{settings: custom(planned)}
	for i := range p.objectives {
		if objective := &p.objectives[i]; sample.IsLatency(objective.Objective) {
			expected.latency = max(expected.latency, p.estimate(planned, objective.name))
		}
	}
	p.known.expected = expected
}

// adoptEffect carries the last plan's estimate into the model, if that plan was performed.
// Otherwise the next plan would add the very replicas that the new setting was to spare.
func (p *pass) adoptEffect() {
	if expected := p.known.expected; expected.latency > 0 && expected.latency != 1 && expected.settings == custom(p.sample.Settings) {
		p.known.Capacity.Scale(capacity.Gain(expected.latency))
	}
	p.known.expected = expectedEffect{}
}
