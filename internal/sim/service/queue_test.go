package service

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAQueueGrowsByWhatItsPodsCannotFinish(t *testing.T) {
	const cpu = 10 * time.Millisecond
	// Four pods of one core get 500 items a second for an hour.
	for name, c := range map[string]struct {
		queue       Queue
		done, cores float64
	}{
		"short of CPU":   {Queue{Shape: Shape{CPUTime: cpu}, Concurrency: 8}, 400, 4},
		"waiting on I/O": {Queue{Shape: Shape{CPUTime: cpu, IOWait: 9 * cpu}, Concurrency: 2}, 80, 0.8},
		"partitioned":    {Queue{Shape: Shape{CPUTime: cpu}, Concurrency: 8, Partitions: 3}, 300, 3},
		"keeping up":     {Queue{Shape: Shape{CPUTime: cpu / 2}, Concurrency: 8}, 500, 2.5},
	} {
		pods := []*Pod{{Cores: 1}, {Cores: 1}, {Cores: 1}, {Cores: 1}}
		c.queue.Seed(1)
		var last Measurement
		for range 240 {
			last = c.queue.Serve(pods, 500, 15*time.Second)
		}
		assert.InDelta(t, 3600*(500-c.done), last.Backlog, 6000, name)
		assert.InDelta(t, 3600*(1-c.done/500), last.Age, 15, name)
		assert.InEpsilon(t, c.cores, last.Cores, 0.05, name)
	}
}
