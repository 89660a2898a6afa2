package astar

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/capacity"
	"github.com/trimtab-go/trimtab/planner/internal/envelope"
	"github.com/trimtab-go/trimtab/planner/internal/forecast"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

const knowledgeVersion = 2

// knowledge is what has been learned about one intent. Its exported fields are the stored form.
type knowledge struct {
	Version  int    `json:"version"`
	Workload string `json:"workload"`

	Vetter     sample.Vetter       `json:"vetter"`
	Forecaster forecast.Forecaster `json:"forecaster"`
	Budget     forecast.Headroom   `json:"budget"`
	Capacity   capacity.Model      `json:"capacity"`
	Envelope   envelope.Envelope   `json:"envelope"`
	// Queue is nil until the intent has had a queue's objective.
	Queue *queueKnowledge `json:"queue,omitempty"`
	// Usage is the forecast of the cores that whole pods use. It is nil until the intent has had a target for utilization.
	Usage *forecast.Forecaster `json:"usage,omitempty"`
	// Effect is that of the users' own settings on latency, under which Capacity holds.
	Effect float64 `json:"effect"`
	// NoResizeUntil follows a larger size that could not be put in place.
	NoResizeUntil time.Time `json:"noResizeUntil,omitzero"`

	workload intent.Workload
	// old is version 1 of the stored form, until the first plan migrates it.
	old *knowledgeV1
	// past and pastUsage are what WarmStart was given, until Forecaster and Usage can take it.
	past, pastUsage []forecast.Measurement
	// usageRatio is the cores that Usage follows over those of the planned container, or 0 until both are measured.
	usageRatio float64
	// noUsageTarget is true if the last plan had no target for utilization.
	noUsageTarget bool
	// missedSince is when the present run of misses began, and cause is why.
	missedSince time.Time
	cause       forecast.MissCause
	// chargedSince is when that cause last arose, and startCost is what the Budget's was then.
	chargedSince time.Time
	startCost    float64
	// planned is the replicas that the last plan needed.
	planned int32
	// expected is the effect of the last plan's custom settings.
	expected expectedEffect
	// awaitedSince is when a larger size last made progress.
	awaitedSince time.Time
	// settings are those of the last pass, and disturbed is when a release or smaller pods last came.
	settings  intent.Settings
	disturbed time.Time
}

func (p *Planner) knowledgeOf(subject intent.Subject) *knowledge {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	known := p.knowledge[subject.Intent]
	if known == nil || known.workload != subject.Workload {
		known = &knowledge{Version: knowledgeVersion, Workload: subject.Workload.String(), workload: subject.Workload}
		p.knowledge[subject.Intent] = known
	}
	return known
}

// Save returns what has been learned about the subject, as JSON.
func (p *Planner) Save(subject intent.Subject) ([]byte, error) {
	p.mutex.Lock()
	known := p.knowledge[subject.Intent]
	p.mutex.Unlock()
	switch {
	case known == nil:
		return nil, nil
	case known.old != nil:
		return known.old.stored, nil
	}
	return json.Marshal(known)
}

// Restore takes back what Save returned. What was learned of another workload is ignored.
func (p *Planner) Restore(subject intent.Subject, data []byte) error {
	known, err := decodeKnowledge(data)
	if err != nil {
		return fmt.Errorf("read the learned model: %w", err)
	}
	if known.Workload == subject.Workload.String() {
		known.workload = subject.Workload
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.knowledge[subject.Intent] = known
	}
	return nil
}

// Forget drops what has been learned about the subject.
func (p *Planner) Forget(subject intent.Subject) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.knowledge, subject.Intent)
}

func decodeKnowledge(data []byte) (*knowledge, error) {
	// The version is read alone, since a newer one may give the other fields other types.
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, err
	}
	switch {
	case header.Version > knowledgeVersion:
		return nil, fmt.Errorf("%w: its format is %d, and this release reads %d", planner.ErrNewerVersion, header.Version, knowledgeVersion)
	case header.Version < 1:
		return nil, errors.New("it has no version")
	case header.Version == 1:
		return decodeV1(data)
	}
	var known knowledge
	if err := json.Unmarshal(data, &known); err != nil {
		return nil, err
	}
	return &known, errors.Join(known.Vetter.Validate(), known.Forecaster.Validate(), known.Capacity.Validate(), known.Envelope.Validate(), known.Queue.validate(), validateUsage(known.Usage))
}
