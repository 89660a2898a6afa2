package astar

import (
	"errors"
	"time"

	"github.com/trimtab-go/trimtab/planner/internal/forecast"
	"github.com/trimtab-go/trimtab/planner/internal/queue"
)

// queueKnowledge is what has been learned about an intent's queue. Its arrivals have a forecast of their
// own, because the demand may be CPU use, which follows what the workers finish and not what comes.
type queueKnowledge struct {
	Workers  queue.Model         `json:"workers"`
	Arrivals forecast.Forecaster `json:"arrivals"`
	Budget   forecast.Headroom   `json:"budget"`

	// met is when the queue was last within its bounds.
	met time.Time
}

func (k *queueKnowledge) validate() error {
	if k == nil {
		return nil
	}
	return errors.Join(k.Workers.Validate(), k.Arrivals.Validate())
}

// observeQueue learns from the queue, if the intent has one, and sets up what it calls for.
func (p *pass) observeQueue() {
	s := &p.sample
	if !s.Queue.Pursued {
		return
	}
	if p.known.Queue == nil {
		p.known.Queue = &queueKnowledge{}
	}
	known := p.known.Queue
	known.Workers.Learn(s, p.current.Subject().Limits.MaxReplicas)
	horizon, unit := p.horizon()
	outlook := queue.Outlook{Horizon: horizon, Replicas: p.inForce().Replicas}
	if s.Load.Err() == nil {
		p.spendQueueBudget()
		predicted := known.Arrivals.Observe(forecast.Measurement{Time: s.Time, Value: known.Workers.Arrivals()}, horizon, unit)
		if peak, given := p.usersLoad(horizon).Get(); given {
			predicted = forecast.Forecast{Peak: peak}
		}
		outlook.Arrivals = known.Budget.Bound(predicted, p.options.ViolationBudget)
	}
	p.queue, p.arrivals = known.Workers.Advise(s, outlook), outlook.Arrivals
}

// spendQueueBudget charges the start of a miss, which headroom could have changed, if the last plan was performed.
func (p *pass) spendQueueBudget() {
	known, s := p.known.Queue, &p.sample
	switch {
	case s.Queue.Level.Err() != nil || s.Guard.Alarm != "":
	case !s.Queue.Missed():
		known.met = s.Time
		known.Budget.Spend(s.Elapsed*s.Trust, forecast.None, p.options.ViolationBudget)
	case s.Since(known.met) < chargeFor && s.Ready > 0 && p.known.planned <= p.inForce().Replicas:
		known.Budget.Spend(s.Elapsed*s.Trust, forecast.Underestimate, p.options.ViolationBudget)
	}
}
