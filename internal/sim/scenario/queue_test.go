package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/internal/sim/world"
)

const worker = "services:\n- name: mailer\n  load: {shape: flat, peak: 5}\n  "

func TestAQueueIsRead(t *testing.T) {
	assert.Equal(t, &world.Queue{Backlog: 500, Concurrency: 8}, load(t, worker+"queue: {backlog: 500}").Services[0].Queue)
	assert.Equal(t, &world.Queue{Age: time.Minute, Concurrency: 2, Partitions: 6},
		load(t, worker+"queue: {age: 1m, concurrency: 2, partitions: 6}").Services[0].Queue)
}

func TestAMistakeInAQueueIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"queue: {}":                            "line 4: services[0].queue: give either a backlog or an age",
		"queue: {backlog: 5, age: 1m}":         "give either a backlog or an age",
		"queue: {backlog: 0}":                  "queue.backlog: it is 0, but must be from 1",
		"queue: {age: 300}":                    "is not a duration",
		"queue: {backlog: 5}\n  objective: 1s": "line 5: services[0].objective: the worker of a queue has none",
		"queue: {backlog: 5}\n- {name: web, calls: [{service: mailer}]}": "mailer is the worker of a queue, which cannot be called",
	} {
		_, err := Load(write(t, worker+text), Options{})
		assert.ErrorContains(t, err, want)
	}
}
