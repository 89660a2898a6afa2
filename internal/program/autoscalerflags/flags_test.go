package autoscalerflags_test

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/program/autoscalerflags"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

func parse(args ...string) (*autoscalerflags.Flags, error) {
	set := flag.NewFlagSet("autoscaler", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	flags := autoscalerflags.Register(set)
	return flags, set.Parse(args)
}

func options(args string) (autoscaler.Options, error) {
	flags, err := parse(strings.Fields(args)...)
	if err != nil {
		return autoscaler.Options{}, err
	}
	return flags.Options()
}

func TestDefaults(t *testing.T) {
	got, err := options("")
	require.NoError(t, err)
	assert.Equal(t, autoscaler.Options{
		ScanInterval: 10 * time.Second, MaxNodeProvisionTime: 15 * time.Minute, ExpendablePriorityCutoff: new(int32(-10)),
		ScaleDown: autoscaler.ScaleDownOptions{
			UtilizationThreshold: new(0.8), UnneededTime: new(10 * time.Minute), UnreadyTime: new(20 * time.Minute),
			DelayAfterAdd: new(10 * time.Minute), MaxGracefulTermination: new(10 * time.Minute),
			SystemPodTimeout: new(time.Hour), MaxJobWait: new(2 * time.Hour),
		},
	}, got)
}

func TestEveryFlagReachesItsOption(t *testing.T) {
	got, err := options(`--cloud-provider=linode --expander=least-waste --scan-interval=1s --max-node-provision-time 2m
		--max-nodes-total=3 --max-hourly-cost=0.5 --enforce-node-group-min-size --expendable-pods-priority-cutoff=0
		--status-taint=d --new-pod-scale-up-delay=7s --blocking-system-pod-distruption-timeout=8s --max-job-wait=9s
		--startup-taint=a,b --startup-taint=c --scale-down-enabled=false --consolidation-enabled=false --keep-paid-hour=false
		--scale-down-utilization-threshold=0 --scale-down-unneeded-time=0 --scale-down-unready-time=4s
		--scale-down-delay-after-add=5s --max-graceful-termination-sec=6
		--skip-nodes-with-local-storage=false --skip-nodes-with-system-pods=false --max-reserved-cores-per-namespace=2.5`)
	require.NoError(t, err)
	assert.Equal(t, autoscaler.Options{
		ScanInterval: time.Second, MaxNodeProvisionTime: 2 * time.Minute, MaxNodesTotal: 3, MaxHourlyCost: 0.5, MaxReservedCoresPerNamespace: 2.5,
		EnforceMinSize: true, ExpendablePriorityCutoff: new(int32(0)), StartupTaints: []string{"a", "b", "c"},
		StatusTaints: []string{"d"}, NewPodScaleUpDelay: 7 * time.Second,
		ScaleDown: autoscaler.ScaleDownOptions{
			Disabled: true, DisableConsolidation: true, IgnorePaidHour: true, EvictLocalStorage: true, EvictSystemPods: true,
			UtilizationThreshold: new(0.0), UnneededTime: new(time.Duration(0)), UnreadyTime: new(4 * time.Second),
			DelayAfterAdd: new(5 * time.Second), MaxGracefulTermination: new(6 * time.Second),
			SystemPodTimeout: new(8 * time.Second), MaxJobWait: new(9 * time.Second),
		},
	}, got)
}

func TestABadValueNamesItsFlag(t *testing.T) {
	for _, arg := range []string{
		"cloud-provider=aws", "scan-interval=0", "scan-interval=10", "max-node-provision-time=-1m", "max-nodes-total=-1",
		"max-hourly-cost=NaN", "max-hourly-cost=Inf", "expendable-pods-priority-cutoff=3000000000", "startup-taint=a=b:NoSchedule",
		"status-taint=a=b", "new-pod-scale-up-delay=-1s", "blocking-system-pod-distruption-timeout=-1s", "max-job-wait=-1s",
		"scale-down-utilization-threshold=80", "scale-down-unneeded-time=-1s", "scale-down-unready-time=-1s",
		"scale-down-delay-after-add=-1s", "max-graceful-termination-sec=99999999999", "max-reserved-cores-per-namespace=-1",
		"max-reserved-cores-per-namespace=NaN", "max-reserved-cores-per-namespace=500m",
	} {
		name, _, _ := strings.Cut(arg, "=")
		_, err := options("--" + arg)
		assert.ErrorContains(t, err, "-"+name)
	}
}

func TestPrintConfig(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(path, []byte("[global]\nlinode-token=hunter2\nlke-cluster-id=4711\n"), 0o600))
	flags, err := parse("--cloud-config", path)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, flags.PrintConfig(&out))
	assert.Contains(t, out.String(), "4711")
	assert.NotContains(t, out.String(), "hunter2")

	flags.CloudConfig = ""
	assert.ErrorContains(t, flags.PrintConfig(&out), "--cloud-config is required")
}
