package world

import (
	"time"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/input/cronwindow"
)

// Window is one of a service's schedules: as its intent has it, and parsed for the baselines.
type Window struct {
	v1alpha1.Schedule
	Times cronwindow.Window
}

// ReplicaBounds returns a service's bounds at a time, for a baseline whose user starts each window's minimum early.
func (s *Service) ReplicaBounds(now time.Time, early time.Duration) (least, most int) {
	least, most = -1, -1
	for _, window := range s.Windows {
		span := cronwindow.Set{window.Times}.Next(now)
		open := span.Contains(now)
		if n := window.MinReplicas; n != nil && (open || int(*n) > s.MinReplicas && !span.Start.IsZero() && span.Start.Sub(now) <= early) {
			least = max(least, int(*n))
		}
		if n := window.MaxReplicas; n != nil && open && (most < 0 || int(*n) < most) {
			most = int(*n)
		}
	}
	if most < 0 || most == 0 && least > 0 {
		most = s.MaxReplicas
	}
	if least < 0 {
		least = min(s.MinReplicas, most)
	}
	return max(least, min(most, 1)), max(least, most)
}
