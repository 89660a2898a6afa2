package astar

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/forecast"
	"github.com/trimtab-go/trimtab/internal/governor"
	"github.com/trimtab-go/trimtab/internal/model"
	"github.com/trimtab-go/trimtab/planner"
)

const knowledgeVersion = 1

// knowledge is what has been learned about one intent. Its exported fields are the stored form.
type knowledge struct {
	Version  int    `json:"version"`
	Workload string `json:"workload"`
	Revision string `json:"revision"`
	// Models holds one for each latency objective, by name.
	Models     map[string]*model.Latency `json:"models"`
	Forecaster forecast.Forecaster       `json:"forecaster"`
	Budget     forecast.Budget           `json:"budget"`
	Governor   governor.Governor         `json:"governor"`
	// Load is the load last planned for.
	Load float64 `json:"load"`
	// NoResizeUntil follows a larger size that could not be put in place.
	NoResizeUntil time.Time `json:"noResizeUntil,omitzero"`

	workload intent.Workload
	sampled  time.Time
	// missedSince is when the present run of misses began.
	missedSince time.Time
	// awaitedSince is when room for a larger size was first reserved.
	awaitedSince time.Time
	// settings are those of the last pass, and enlarged is when their CPU last grew.
	settings intent.Settings
	enlarged time.Time
}

func (p *Planner) knowledgeOf(subject intent.Subject) *knowledge {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	known := p.knowledge[subject.Intent]
	if known == nil || known.workload != subject.Workload {
		known = &knowledge{Version: knowledgeVersion, Workload: subject.Workload.String(), workload: subject.Workload}
		p.knowledge[subject.Intent] = known
	}
	if known.Models == nil {
		known.Models = map[string]*model.Latency{}
	}
	return known
}

// Save returns what has been learned about the subject, as JSON.
func (p *Planner) Save(subject intent.Subject) ([]byte, error) {
	p.mutex.Lock()
	known := p.knowledge[subject.Intent]
	p.mutex.Unlock()
	if known == nil {
		return nil, nil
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
	}
	var known knowledge
	if err := json.Unmarshal(data, &known); err != nil {
		return nil, err
	}
	for name, latency := range known.Models {
		if latency == nil {
			return nil, fmt.Errorf("objective %q has no model", name)
		}
		if err := latency.Validate(); err != nil {
			return nil, fmt.Errorf("objective %q has %w", name, err)
		}
	}
	return &known, errors.Join(known.Governor.Validate(), known.Forecaster.Validate())
}
