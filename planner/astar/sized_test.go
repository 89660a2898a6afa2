package astar

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

// Sizing cuts the request and leaves the limit, so the pods are as fast as before.
func TestSizedPodsNeedNoMoreReplicasAndKeepNoSpareOnes(t *testing.T) {
	queue := looptest.Queue(100)
	loop := looptest.New(t, newDefault(), func(load float64, ready int32, _ intent.MilliCPU) float64 { return queue(load, ready, 1000) }, 100)
	loop.Subject.UnsizedCPU = 1000
	loop.Run(time.Hour)
	needed := loop.Observation.Settings.Replicas

	loop.Observation.Settings.CPU = 30
	assert.Equal(t, needed, loop.Run(time.Hour).MostReplicas)
	loop.Observation.Settings.Replicas = needed + 1
	loop.Run(time.Hour)
	assert.Equal(t, needed, loop.Observation.Settings.Replicas)
}
