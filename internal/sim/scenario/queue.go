package scenario

import (
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/world"
)

const maxConcurrency = 10_000

// readQueue returns nil for a service that answers requests.
func readQueue(service mapping) *world.Queue {
	v := service("queue")
	if !v.given() {
		return nil
	}
	for _, key := range []string{"objective", "calls"} {
		if service(key).given() {
			service(key).failf("the worker of a queue has none")
		}
	}
	known := len(*v.problems)
	get := v.mapping("backlog", "age", "concurrency", "partitions")
	queue := &world.Queue{Concurrency: get("concurrency").integer(world.DefaultConcurrency, 1, maxConcurrency)}
	switch backlog, age := get("backlog"), get("age"); {
	case backlog.given() && !age.given():
		queue.Backlog = backlog.integer(1, 1, world.MaxBacklog)
	case age.given() && !backlog.given():
		queue.Age = age.duration(time.Minute, time.Second, world.Day)
	case len(*v.problems) == known:
		v.failf("give either a backlog or an age")
	}
	if partitions := get("partitions"); partitions.given() {
		queue.Partitions = partitions.integer(1, 1, world.MaxReplicas)
	}
	return queue
}
