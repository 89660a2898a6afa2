package scan_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/demo"
)

// BenchmarkScan scans 200 workloads with ten days of history. The memory is all that the process took from the system.
func BenchmarkScan(b *testing.B) {
	const workloads = 200
	in, _ := demo.New(workloads)
	for b.Loop() {
		result, err := scan.Run(b.Context(), in)
		require.NoError(b, err)
		require.Len(b, result.Workloads, workloads)
		require.Empty(b, result.Gaps)
		require.Less(b, result.Proposed.Dollars, result.Current.Dollars)
		b.ReportMetric(result.Current.MeanNodes, "nodes")
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys>>20), "MiB")
}
