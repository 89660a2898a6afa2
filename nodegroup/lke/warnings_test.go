package lke_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

func TestAnAdoptedPoolsGroupNameIsNoSectionName(t *testing.T) {
	config := lke.Config{Groups: map[string]lke.GroupConfig{"pool-881": {}, "pool-b": {Type: small}}}
	require.Equal(t, []string{`[nodegroup "pool-881"] names no Linode type; an adopted pool's limits go in [pool "881"]`}, config.Warnings())
}

func TestWarningsDoNotStopAStart(t *testing.T) {
	nanode := pool.Plan{ID: "g6-nanode-1", CPUs: 1, MemoryMiB: 1024, Price: pool.Price{Hourly: 0.0075}}
	const refused = `[nodegroup "g6-standard-2"]: Linode may refuse this group's orders: `
	for config, want := range map[string]string{
		emptyGroup + "label = node-role.kubernetes.io/web=":                             refused + "the label key node-role.kubernetes.io/web contains kubernetes.io",
		emptyGroup + "label = lke.linode.com/a=b":                                       refused + "the label key lke.linode.com/a contains linode.com",
		emptyGroup + "label = " + strings.Repeat("a.", 60) + "com/long-enough=b":        "longer than 128",
		emptyGroup + "taint = example.com/" + strings.Repeat("a", 52) + "=b:NoSchedule": "longer than 63",
		emptyGroup + strings.Repeat("disk = raw:1\n", 8):                                refused + "it has 8 extra disks",
		emptyGroup + "disk = raw:81920":                                                 refused + "its extra disks take 81920 MiB",
		emptyGroup + "firewall-id = 3":                                                  "only for LKE Enterprise",
		"[nodegroup \"tiny\"]\ntype = g6-nanode-1":                                      `[nodegroup "tiny"]: Linode may refuse this group's orders: LKE does not run on Nanodes`,
		emptyGroup + "[nodegroup \"G6-Standard-2\"]\ntaint = a=b:NoSchedule":            `lines 4 and 6 merge into one group`,
		emptyGroup + "[global]\n" + emptyGroup:                                          `as in [nodegroup "second"] with type = g6-standard-2`,
		"[pool \"101\"]":                                                                "has no effect until the pool is added to adopt-pools",
		"adopt-pools = 101\ndo-not-import-pool-id = 101":                                "pool 101 is not adopted",
		"adopt-pools = 101\n[pool \"101\"]\nmax-size = 101":                             "will not grow past 100",
		"adopt-pools = 7": "names a pool that the cluster does not have pool=7",
		"adopt-pools = 101\n" + namedBatch + emptyGroup + "taint = a:NoExecute\ndisk = raw:10000": "",
	} {
		w := newWorld(t, fake.LKEOptions{Plans: append(fake.LKEPlans(), nanode)}, config)
		w.add(large)
		require.NoError(t, w.provider.Verify(w.ctx))
		w.clock.Step(25 * time.Hour)
		w.refresh()
		if want == "" {
			require.Empty(t, w.log())
		} else {
			require.Equal(t, 1, strings.Count(w.log(), want), w.log())
		}
	}
}
