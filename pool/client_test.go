package pool_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func TestAPoolsLife(t *testing.T) {
	ctx, clock := t.Context(), newAutoStepClock()
	cloud := newCloud(fake.LKEOptions{Clock: clock})
	client := cloud.Client()
	spec := pool.Spec{
		Type: small, Count: 1, FirewallID: 9, DiskEncryption: "disabled",
		Disks:  []pool.Disk{{SizeMiB: 1000, Type: "ext4"}},
		Labels: map[string]string{"team": "a"},
		Taints: []corev1.Taint{{Key: "k", Value: "v", Effect: corev1.TaintEffectNoExecute}},
		Tags:   []string{`"quoted", <b> & é`},
	}
	created, err := client.Create(ctx, spec)
	require.NoError(t, err)
	require.Equal(t, spec, created.Spec)
	require.Zero(t, created.Nodes[0].LinodeID)

	clock.Step(time.Hour)
	cloud.UpdatePool(created.ID, func(p *pool.Pool) { p.Autoscaled, p.Locked = true, true })
	got, err := client.Get(ctx, created.ID)
	require.NoError(t, err)
	require.Equal(t, cloud.Pools()[0], got)
	require.True(t, got.Nodes[0].Ready && got.Autoscaled && got.Locked)
	listed, err := client.List(ctx)
	require.NoError(t, err)
	require.Equal(t, []pool.Pool{got}, listed)

	linode, err := client.Linode(ctx, got.Nodes[0].LinodeID)
	require.NoError(t, err)
	require.Equal(t, clock.start, linode.Created)
	linodes, err := client.Linodes(ctx)
	require.NoError(t, err)
	require.Equal(t, []pool.Linode{linode}, linodes)

	require.ErrorContains(t, client.Delete(ctx, created.ID), "locked")
	cloud.UpdatePool(created.ID, func(p *pool.Pool) { p.Locked = false })
	require.NoError(t, client.Delete(ctx, created.ID))
	require.NoError(t, client.Delete(ctx, created.ID), "already gone")
	_, err = client.Get(ctx, created.ID)
	require.ErrorIs(t, err, pool.ErrNotFound)
	listed, err = client.List(ctx)
	require.NoError(t, err)
	require.Empty(t, listed)
}

func TestPricesAreExactAndRegional(t *testing.T) {
	hourlyOnly := pool.Plan{ID: "hourly", CPUs: 1, MemoryMiB: 1, Price: pool.Price{Hourly: 0.52}}
	unpriced := pool.Plan{ID: "unpriced", CPUs: 1, MemoryMiB: 1}
	want := append(fake.LKEPlans(), hourlyOnly)
	plans, err := newCloud(fake.LKEOptions{Plans: append(want, unpriced), PageSize: 4}).Client().Plans(t.Context())
	require.NoError(t, err)
	require.Equal(t, want, plans)
	require.Equal(t, pool.Price{Hourly: 0.036, Monthly: 24}, plans[1].PriceIn("us-east"))
	require.Equal(t, pool.Price{Hourly: 0.05, Monthly: 33.6}, plans[1].PriceIn("br-gru"))
}

func addPools(cloud *fake.LKE, n int) {
	for range n {
		cloud.AddPool(oneNode)
	}
}

func poolIDs(pools []pool.Pool) (ids []int) {
	for _, p := range pools {
		ids = append(ids, p.ID)
	}
	return ids
}

func TestListOf250PoolsIsOneRequestAndNeverStale(t *testing.T) {
	cloud := newCloud(fake.LKEOptions{})
	addPools(cloud, 250)
	client := cloud.Client()
	for round := 1; round <= 4; round++ {
		if round == 3 {
			cloud.DeletePool(cloud.Pools()[5].ID)
		}
		pools, err := client.List(t.Context())
		require.NoError(t, err)
		require.Equal(t, poolIDs(cloud.Pools()), poolIDs(pools))
		require.Equal(t, round, cloud.Requests(fake.LKEAnyCall))
	}
}

func TestListSurvivesAnyChangeBetweenPages(t *testing.T) {
	changes := map[string]func(*fake.LKE, int){
		"delete":         func(cloud *fake.LKE, id int) { cloud.DeletePool(id) },
		"add":            func(cloud *fake.LKE, _ int) { cloud.AddPool(oneNode) },
		"delete and add": func(cloud *fake.LKE, id int) { cloud.DeletePool(id); cloud.AddPool(oneNode) },
	}
	for name, change := range changes {
		for victim := range 7 {
			for moment := 1; moment <= 5; moment++ {
				cloud := newCloud(fake.LKEOptions{PageSize: 3})
				addPools(cloud, 7)
				before := poolIDs(cloud.Pools())
				cloud.OnCall(func(fake.LKECall) fake.LKEFault {
					if cloud.Requests(fake.LKEListPools) == moment {
						change(cloud, before[victim])
					}
					return fake.LKEFault{}
				})
				pools, err := cloud.Client().List(t.Context())
				require.NoError(t, err)
				require.Contains(t, [][]int{before, poolIDs(cloud.Pools())}, poolIDs(pools), "%s of pool %d before request %d", name, victim, moment)
			}
		}
	}
}

func TestAListThatNeverHoldsStillIsAnError(t *testing.T) {
	cloud := newCloud(fake.LKEOptions{PageSize: 2})
	addPools(cloud, 5)
	cloud.OnCall(func(fake.LKECall) fake.LKEFault { cloud.AddPool(oneNode); return fake.LKEFault{} })
	_, err := cloud.Client().List(t.Context())
	require.ErrorIs(t, err, pool.ErrBadReply)
}

func BenchmarkSteadyList(b *testing.B) {
	for _, size := range []int{10, 250} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			cloud := newCloud(fake.LKEOptions{})
			addPools(cloud, size)
			client := cloud.Client()
			b.ReportAllocs()
			for b.Loop() {
				if pools, err := client.List(b.Context()); err != nil || len(pools) != size {
					b.Fatal(len(pools), err)
				}
			}
		})
	}
}
