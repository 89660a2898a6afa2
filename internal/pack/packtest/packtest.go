// Package packtest holds the node types and pod mixes on which packing is measured.
package packtest

import (
	"encoding/csv"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/internal/fit"
	"github.com/trimtab-go/trimtab/internal/pack"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// Size is a pod's requests, and how many pods have them.
type Size struct {
	MilliCPU, MiB int64
	Count         int
}

// Daemon is what DaemonSets take of each node.
var Daemon = Size{MilliCPU: 350, MiB: 100}

// Pod returns a pod of the size.
func (s Size) Pod() *corev1.Pod {
	requests := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(s.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(s.MiB<<20, resource.BinarySI),
	}
	return &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{
		{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: requests}},
	}}}
}

// Mix reads a file of cpu_milli,memory_mib,count rows from the directory that
// TRIMTAB_POD_MIXES names, or else from shared/pods beside the checkout. It skips the test if there is none.
func Mix(tb testing.TB, name string) []Size {
	tb.Helper()
	dir := os.Getenv("TRIMTAB_POD_MIXES")
	if dir == "" {
		_, source, _, _ := runtime.Caller(0)
		dir = filepath.Join(filepath.Dir(source), "../../../../shared/pods")
	}
	file, err := os.Open(filepath.Join(dir, name+".csv"))
	if errors.Is(err, fs.ErrNotExist) {
		tb.Skipf("set TRIMTAB_POD_MIXES to a directory that holds %s.csv", name)
	}
	require.NoError(tb, err)
	defer file.Close()
	reader := csv.NewReader(file)
	reader.FieldsPerRecord = 3
	rows, err := reader.ReadAll()
	require.NoError(tb, err)
	require.NotEmpty(tb, rows)
	number := func(field string) int64 {
		n, err := strconv.ParseInt(field, 10, 64)
		require.NoError(tb, err)
		return n
	}
	var sizes []Size
	for _, row := range rows[1:] {
		sizes = append(sizes, Size{number(row[0]), number(row[1]), int(number(row[2]))})
	}
	return sizes
}

// Options are six Linode types at list price, with no maximum to speak of.
func Options() []pack.Option {
	option := func(name string, cpus, mib int64, cost float64) pack.Option {
		return pack.Option{Group: name, Max: 100_000, Template: nodegroup.Template{
			HourlyCost: cost,
			Labels:     map[string]string{corev1.LabelInstanceTypeStable: name},
			Allocatable: corev1.ResourceList{
				corev1.ResourceCPU:    *resource.NewQuantity(cpus, resource.DecimalSI),
				corev1.ResourceMemory: *resource.NewQuantity((mib*959/1000-100)<<20, resource.BinarySI),
				corev1.ResourcePods:   *resource.NewQuantity(110, resource.DecimalSI),
			},
		}}
	}
	return []pack.Option{
		option("g6-standard-2", 2, 4096, 0.036),
		option("g6-standard-4", 4, 8192, 0.072),
		option("g6-standard-6", 6, 16384, 0.144),
		option("g6-standard-8", 8, 32768, 0.288),
		option("g6-dedicated-4", 4, 8192, 0.108),
		option("g7-highmem-1", 2, 24576, 0.09),
	}
}

// Cheapest packs the sizes into an empty cluster whose nodes each run Daemon.
func Cheapest(sizes []Size, options []pack.Option, limits pack.Limits) pack.Result {
	shapes := fit.NewShapes()
	batches := make([]fit.Batch, len(sizes))
	for i, size := range sizes {
		batches[i] = fit.Batch{Shape: shapes.Of(size.Pod()), Count: size.Count}
	}
	snapshot := fit.NewSnapshot(fit.Cluster{DaemonSets: []*fit.Shape{shapes.Of(Daemon.Pod())}})
	return pack.Cheapest(snapshot, batches, options, limits)
}
