package autoscalerflags_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

func TestBufferAndLeaseFlags(t *testing.T) {
	got, err := options("--buffer-cpu=2.5 --buffer-memory=4Gi --buffer-pods=2 --leader-elect-resource-name=trimtab-autoscaler")
	require.NoError(t, err)
	assert.Equal(t, autoscaler.BufferOptions{MilliCPU: 2500, Memory: 4 << 30, Pods: 2}, got.Buffer)
	assert.Equal(t, "trimtab-autoscaler", got.LeaseName)
	for _, arg := range []string{
		"buffer-cpu=-1", "buffer-cpu=10%", "buffer-cpu=1e30", "buffer-memory=4GB", "leader-elect-resource-name=", "leader-elect-resource-name=My_Lease",
	} {
		name, _, _ := strings.Cut(arg, "=")
		_, err := options("--" + arg)
		assert.ErrorContains(t, err, "-"+name)
	}
}
