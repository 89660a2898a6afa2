// Package podmix holds the node types and pod mixes on which tests measure packing.
package podmix

import (
	"encoding/csv"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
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

// Read loads a file of cpu_milli,memory_mib,count rows from the directory that
// TRIMTAB_POD_MIXES names, or else from shared/pods beside the checkout. It skips the test if there is none.
func Read(tb testing.TB, name string) []Size {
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

// Type is a Linode type at list price, and what it offers to pods.
type Type struct {
	Name          string
	MilliCPU, MiB int64
	HourlyCost    float64
}

// Types returns six types of different proportions.
func Types() []Type {
	plan := func(name string, cpus, mib int64, cost float64) Type {
		return Type{name, 1000 * cpus, mib*959/1000 - 100, cost}
	}
	return []Type{
		plan("g6-standard-2", 2, 4096, 0.036),
		plan("g6-standard-4", 4, 8192, 0.072),
		plan("g6-standard-6", 6, 16384, 0.144),
		plan("g6-standard-8", 8, 32768, 0.288),
		plan("g6-dedicated-4", 4, 8192, 0.108),
		plan("g7-highmem-1", 2, 24576, 0.09),
	}
}

// Hostable reports whether any of the types has room for one such pod beside Daemon.
func (s Size) Hostable() bool {
	return slices.ContainsFunc(Types(), func(t Type) bool { return s.MilliCPU+Daemon.MilliCPU <= t.MilliCPU && s.MiB+Daemon.MiB <= t.MiB })
}
