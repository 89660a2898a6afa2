package world

import (
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/service"
)

const (
	// MaxBacklog bounds an objective.
	MaxBacklog = 1_000_000_000
	// DefaultConcurrency is how many items a queue's worker has in hand at once.
	DefaultConcurrency = 8
)

// Queue makes a service the worker of a queue. Its load is the items that arrive, and
// it has either Backlog or Age as its objective, in place of a latency.
type Queue struct {
	Backlog int
	Age     time.Duration
	// Concurrency and Partitions are as in [service.Queue].
	Concurrency, Partitions int
}

// Target is the objective's value, in items or in seconds.
func (q *Queue) Target() float64 { return float64(q.Backlog) + q.Age.Seconds() }

// Value picks the measurement that the objective bounds.
func (q *Queue) Value(measured service.Measurement) float64 {
	if q.Age > 0 {
		return measured.Age
	}
	return measured.Backlog
}

// NewQueue returns the service's empty queue, or nil if it has none.
func (s *Service) NewQueue(seed uint64) *service.Queue {
	if s.Queue == nil {
		return nil
	}
	queue := &service.Queue{Shape: s.Shape, Concurrency: s.Queue.Concurrency, Partitions: s.Queue.Partitions}
	queue.Seed(seed)
	return queue
}

func (s *serviceRun) work(step int) service.Measurement {
	s.items.Shape.CPUTime, s.items.Slowdown = s.CPUTime(step), s.SlowDependency.delayAt(step)
	measured := s.items.Serve(s.pods, s.rate, Step)
	s.longestQueue = max(s.longestQueue, s.Queue.Value(measured))
	return measured
}
