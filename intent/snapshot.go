package intent

import (
	"iter"
	"maps"
	"slices"

	"github.com/trimtab-go/trimtab/kpi"
)

// Named pairs a value with its name, so that a slice of them keeps its order.
type Named[T Objective | PodState] struct {
	Name  string
	Value T
}

// Snapshot is the data behind a measured State. The controller fills one in on
// every pass; tests of planners and actuators write their own.
type Snapshot struct {
	Subject     Subject
	Objectives  []Named[Objective]
	Pods        []Named[PodState]
	Data        map[string]Telemetry
	Load        kpi.Value
	Observation Observation
}

// State returns the measured view. It shares the snapshot's slices and maps,
// which must not change afterwards.
func (s Snapshot) State() State { return &measured{s} }

// Desired returns the view in which every objective has its target as its value.
func (s Snapshot) Desired() State {
	s.Objectives = slices.Clone(s.Objectives)
	for i := range s.Objectives {
		objective := &s.Objectives[i].Value
		objective.Value = kpi.Known(objective.Target)
	}
	return s.State()
}

type measured struct{ snapshot Snapshot }

func (m *measured) Subject() Subject         { return m.snapshot.Subject }
func (m *measured) Load() kpi.Value          { return m.snapshot.Load }
func (m *measured) Settings() Settings       { return m.snapshot.Observation.Settings }
func (m *measured) Observation() Observation { return m.snapshot.Observation }

func (m *measured) Objectives() iter.Seq2[string, Objective] { return byName(m.snapshot.Objectives) }
func (m *measured) Pods() iter.Seq2[string, PodState]        { return byName(m.snapshot.Pods) }

func (m *measured) Data() iter.Seq2[string, Telemetry] {
	return func(yield func(string, Telemetry) bool) {
		for _, name := range slices.Sorted(maps.Keys(m.snapshot.Data)) {
			if !yield(name, m.snapshot.Data[name]) {
				return
			}
		}
	}
}

func byName[T Objective | PodState](items []Named[T]) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for i := range items {
			if !yield(items[i].Name, items[i].Value) {
				return
			}
		}
	}
}
