package autoscaler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

func TestABufferThatMustBeASlipIsRefused(t *testing.T) {
	for want, buffer := range map[string]autoscaler.BufferOptions{
		"CPU is -1":              {MilliCPU: -1000},
		"CPU is 500M":            {MilliCPU: 500e9},
		"memory is 4 bytes":      {Memory: 4},
		"memory is -1 bytes":     {Memory: -1},
		"has -1 pods":            {MilliCPU: 1000, Pods: -1},
		"neither CPU nor memory": {Pods: 2},
	} {
		_, err := smallWorld(t).plain(autoscaler.Options{Buffer: buffer})
		assert.ErrorContains(t, err, want)
	}
}
