package sample

import (
	"math"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
	"github.com/trimtab-go/trimtab/kpi"
)

// Queue is what the objectives say of the work that waits for the pods. It is kept out of a Sample's
// Ratio, because a long queue tells of past shortfalls and not of the demand on a pod now.
type Queue struct {
	// Pursued is true if a queue's objective has a target.
	Pursued bool
	// Level is how far the worst such objective has gone towards its bound, where 1 is the bound.
	Level kpi.Value
	// Items sums the backlogs, with a target or not. Room is how many more would miss one, and infinite with no target.
	Items kpi.Value
	Room  float64
	// Age is the wait in seconds that is nearest to its bound, which is MostAge. That is 0 if no age is both measured and pursued.
	Age, MostAge float64
}

// Missed reports whether a queue is known to be beyond its bound.
func (q *Queue) Missed() bool {
	level, _ := q.Level.Get()
	return level > 1
}

// IsQueue reports whether the objective bounds a queue.
func IsQueue(objective intent.Objective) bool {
	return NeedsCapacity(objective) && kpitype.Of(objective.Type).IsQueue
}

func readQueue(objectives objectives) Queue {
	q := Queue{Room: math.Inf(1)}
	complete := true
	for _, each := range objectives {
		objective, traits := each.Value, kpitype.Of(each.Value.Type)
		if !traits.IsQueue {
			continue
		}
		pursued := IsQueue(objective)
		q.Pursued = q.Pursued || pursued
		value, known := objective.Value.Get()
		if !known {
			complete = complete && traits.IsAge
			continue
		}
		if items, _ := q.Items.Get(); !traits.IsAge {
			q.Items = kpi.Known(items + value)
		}
		if !pursued {
			continue
		}
		level, _ := q.Level.Get()
		q.Level = kpi.Known(max(level, Ratio(objective, value)))
		if !traits.IsAge {
			q.Room = min(q.Room, objective.Bound()-value)
		} else if value*q.MostAge >= q.Age*objective.Bound() {
			q.Age, q.MostAge = value, objective.Bound()
		}
	}
	if !complete {
		q.Items = kpi.Value{}
	}
	return q
}
