package lke_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

func TestWhichPoolsJoinAGroup(t *testing.T) {
	unpriced := pool.Plan{ID: "retired", CPUs: 1, MemoryMiB: 1024}
	w := newWorld(t, fake.LKEOptions{PageSize: 3, Plans: append(fake.LKEPlans(), unpriced)}, "")
	first, other, second := w.add(small), w.add(large), w.add(small)
	excluded, autoscaled, locked, retired := w.add(small), w.add(small), w.add(small), w.add("retired")
	several := w.AddPool(pool.Spec{Type: "g6-standard-6", Count: 3}).ID
	w.UpdatePool(autoscaled, func(p *pool.Pool) { p.Autoscaled = true })
	w.UpdatePool(locked, func(p *pool.Pool) { p.Locked = true })
	w.restart(fmt.Sprintf("do-not-import-pool-id = %d\n[nodegroup %q]\nmax-size = 7", excluded, large))

	inventory := w.refresh()
	require.Len(t, inventory.Groups, 2)
	require.Equal(t, ids(first, second), members(inventory.Groups[0]))
	require.Equal(t, nodegroup.Limits{Min: 1, Max: 254}, inventory.Groups[0].Limits())
	require.Equal(t, ids(other), members(inventory.Groups[1]))
	require.Equal(t, nodegroup.Limits{Min: 1, Max: 7}, inventory.Groups[1].Limits())
	require.Equal(t, []nodegroup.Ignored{
		{ID: id(excluded), Nodes: 1, Reason: "it is listed in do-not-import-pool-id"},
		{ID: id(autoscaled), Nodes: 1, Reason: "LKE's own autoscaler manages it; to hand it over, turn that autoscaler off for the pool and add 105 to adopt-pools in the cloud-config"},
		{ID: id(locked), Nodes: 1, Reason: "a resource lock protects it"},
		{ID: id(retired), Nodes: 1, Reason: `Linode's catalogue has no price for its type, "retired"`},
		{ID: id(several), Nodes: 3, Reason: "it has 3 nodes and is not adopted; to have it managed, add 108 to adopt-pools in the cloud-config"},
	}, inventory.Ignored)
	for _, ignored := range inventory.Ignored {
		require.ErrorIs(t, inventory.Groups[0].Remove(w.ctx, ignored.ID), nodegroup.ErrNotFound)
	}
	require.Zero(t, w.Requests(fake.LKEDeletePool))

	w.UpdatePool(several, func(p *pool.Pool) { p.Count = 1 })
	w.UpdatePool(first, func(p *pool.Pool) { p.Count = 2 })
	require.Equal(t, ids(several), members(w.group("g6-standard-6")), "every scan reviews every pool")
	require.Equal(t, ids(second), members(w.group(small)))
}

func TestOnlyOwnedPools(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "only-owned-pools = yes\npool-tag = mine\n[nodegroup \"g6-standard-2\"]")
	w.add(small)
	require.Contains(t, w.refresh().Ignored[0].Reason, `lacks the tag "mine"`)
	made := w.grow()
	require.Equal(t, ids(made.ID), members(w.group(small)))
}

func TestWhatEachLogLevelSays(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	w.AddPool(pool.Spec{Type: small, Count: 3})
	w.logAt(1)
	w.refresh()
	w.refresh()
	require.Equal(t, 1, strings.Count(w.log(), "Managing LKE cluster"))
	require.Equal(t, 1, strings.Count(w.log(), "No pool is managed, so no node can be added: set adopt-pools = all"))
	require.Contains(t, w.log(), "it has 3 nodes")
	require.NotContains(t, w.log(), "fake-linode-token")

	w.add(large)
	w.logAt(1)
	w.refresh()
	require.Empty(t, w.log())
	w.logAt(2)
	w.refresh()
	w.refresh()
	require.Equal(t, 2, strings.Count(w.log(), `Node group group="g6-standard-4" size=1`))
	require.Equal(t, 2, strings.Count(w.log(), "it has 3 nodes"))
}

func TestASteadyRefreshOf250PoolsIsOneRequest(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	for range 250 {
		w.add(small)
	}
	w.refresh()
	require.Equal(t, 4, w.Requests(fake.LKEAnyCall), "cluster, plans, pools and Linodes")
	for scan := 1; scan <= 3; scan++ {
		w.clock.Step(time.Hour)
		require.Len(t, w.group(small).Instances(), 250)
		require.Equal(t, 4+scan, w.Requests(fake.LKEAnyCall))
	}
}

func TestVerifyFailsOnlyOnWhatWaitingCannotCure(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "[nodegroup \"g6-standard-3\"]\n[nodegroup \"g9\"]")
	err := w.provider.Verify(w.ctx)
	require.ErrorIs(t, err, lke.ErrUnknownType)
	require.ErrorContains(t, err, `"g6-standard-3"`)
	require.ErrorContains(t, err, `"g9"`)

	for want, fault := range map[string]fake.LKEFault{"linode-token": fake.LKEError(401, "Invalid Token"), "lke-cluster-id": fake.LKEError(404, "Not found")} {
		w.Fail(fake.LKEAnyCall, 1, fault)
		require.ErrorContains(t, w.provider.Verify(w.ctx), want)
	}
	w.restart("")
	w.Fail(fake.LKEAnyCall, -1, fake.LKEStatus(503))
	require.NoError(t, w.provider.Verify(w.ctx))
	w.Heal()
	w.add(small)
	require.Len(t, w.refresh().Groups, 1)
}

func TestPricesAreReadDailyAndOutliveAFailure(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{Region: "br-gru"}, "")
	w.add(small)
	require.Equal(t, 0.05, w.group(small).Template().HourlyCost)
	w.clock.Step(24 * time.Hour)
	w.Fail(fake.LKEListPlans, 4, fake.LKEStatus(500))
	require.Equal(t, 0.05, w.group(small).Template().HourlyCost)
	w.clock.Step(time.Hour)
	w.Fail(fake.LKEListPlans, 1, fake.LKEReply(200, "application/json",
		`{"page":1,"pages":1,"results":1,"data":[{"id":"g6-standard-2","vcpus":2,"memory":4096,"price":{"hourly":0.07}}]}`))
	require.Equal(t, 0.07, w.group(small).Template().HourlyCost)
}

func TestAPoolIsGoneOnlyWhenLinodeSaysSoOfThatPool(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	kept, deleted := w.add(small), w.add(small)
	w.refresh()
	w.DeletePool(deleted)
	w.Fail(fake.LKEListPools, -1, fake.LKEReply(200, "application/json", `{"page":1,"pages":1,"results":0,"data":[]}`))
	require.Equal(t, ids(kept), members(w.group(small)))

	w.Fail(fake.LKEGetPool, -1, fake.LKEStatus(500))
	_, err := w.provider.Refresh(w.ctx)
	require.Error(t, err)
}

func TestAPoolWronglyThoughtDeletedComesBack(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	first, second := w.add(small), w.add(small)
	w.Fail(fake.LKEDeletePool, 1, fake.LKEReply(200, "application/json", "{}"))
	require.NoError(t, w.group(small).Remove(w.ctx, id(second)))
	require.Equal(t, ids(first), members(w.group(small)))
	w.clock.Step(5 * time.Minute)
	require.Equal(t, ids(first, second), members(w.group(small)), "or it would bill unseen for ever")
}

func TestCreatedIsTheLinodesOwnTime(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	poolID, born := w.add(small), w.clock.Now()
	w.clock.Step(25 * time.Minute)
	w.Fail(fake.LKEGetLinode, 1, fake.LKEError(401, "Your OAuth token is not authorized to use this endpoint."))
	require.Equal(t, w.clock.Now(), w.group(small).Instances()[0].Created, "until Linode says")
	w.refresh()
	require.Equal(t, 1, w.Requests(fake.LKEGetLinode), "a failure is not repeated at every scan")
	w.clock.Step(time.Minute)
	before := w.group(small).Instances()[0]
	require.Equal(t, born, before.Created)

	w.RecyclePool(poolID)
	reborn := w.clock.Now()
	w.clock.Step(time.Second)
	require.Equal(t, []nodegroup.Instance{{ID: before.ID, State: nodegroup.Creating, Created: w.clock.Now()}}, w.group(small).Instances())
	w.clock.Step(time.Hour)
	after := w.group(small).Instances()[0]
	require.Equal(t, reborn, after.Created)
	require.Equal(t, nodegroup.Running, after.State)
	require.NotEqual(t, before.ProviderID, after.ProviderID)
}

func TestIdentifyFollowsANodeThroughRegistration(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{BootTime: 100 * time.Second}, `[nodegroup "g6-standard-2"]`)
	made, startupTaints := w.grow(), w.refresh().StartupTaints
	// No Refresh follows, so the provider never learns the instance ID.
	for _, wait := range []time.Duration{80, 10, 10} {
		w.clock.Step(wait * time.Second)
		node := w.Machines()[0].Node()
		got, ok := w.provider.Identify(node)
		require.True(t, ok, w.Machines()[0].Stage)
		require.Equal(t, id(made.ID), got)
		for _, taint := range node.Spec.Taints {
			require.Contains(t, startupTaints, taint.Key)
		}
	}
}

func TestIdentifyARegisteringNodeOfAPoolWithALabel(t *testing.T) {
	for _, config := range []string{"", "adopt-pools = all"} {
		for _, label := range []string{"web", "web-2", "77"} {
			w := newWorld(t, fake.LKEOptions{BootTime: 100 * time.Second}, config)
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/v4/lke/clusters/1000/pools",
				strings.NewReader(fmt.Sprintf(`{"type":%q,"count":1,"label":%q}`, small, label)))
			request.Header.Set("Authorization", "Bearer fake-linode-token")
			w.ServeHTTP(httptest.NewRecorder(), request)
			w.clock.Step(80 * time.Second)
			want, node := w.refresh().Groups[0].Instances()[0].ID, w.Machines()[0].Node()
			require.Empty(t, node.Spec.ProviderID)
			require.Contains(t, node.Name, label)
			got, _ := w.provider.Identify(node)
			require.Equal(t, want, got, "%s with %q", node.Name, config)

			node.Name = strings.Replace(node.Name, "lke1000", "lke2000", 1)
			_, ok := w.provider.Identify(node)
			require.False(t, ok, "a node of another cluster")
		}
	}
}

func TestIdentifyOddNodes(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	recycled, several := w.add(small), w.AddPool(pool.Spec{Type: small, Count: 2}).ID
	leftover := w.Machines()[0].Node()
	w.RecyclePool(recycled)
	identify := func(node *corev1.Node) nodegroup.InstanceID {
		w.refresh()
		got, ok := w.provider.Identify(node)
		require.Equal(t, ok, got != "")
		return got
	}
	require.Empty(t, identify(leftover))
	w.clock.Step(time.Hour)
	require.Empty(t, identify(leftover))
	leftover.Name = w.Machines()[0].Name
	require.Empty(t, identify(leftover), "nor if LKE were to keep the name")

	node := w.Machines()[2].Node()
	require.Equal(t, id(several), identify(node), "an ignored pool's node is known too")
	node.Spec.ProviderID = "aws:///i-1"
	require.Empty(t, identify(node))
	node.Spec.ProviderID, node.Name = "", "named-after-a-pool-label"
	require.Equal(t, id(several), identify(node))
	require.Empty(t, identify(&corev1.Node{}))
}

func BenchmarkSteadyRefresh(b *testing.B) {
	for _, size := range []int{10, 25, 250} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			cloud := fake.NewLKE(fake.LKEOptions{})
			for range size {
				cloud.AddPool(pool.Spec{Type: small})
			}
			provider, err := cloud.Provider(lke.Config{})
			require.NoError(b, err)
			require.NoError(b, provider.Verify(b.Context()))
			before := cloud.Requests(fake.LKEAnyCall)
			b.ReportAllocs()
			for b.Loop() {
				if inventory, err := provider.Refresh(b.Context()); err != nil || len(inventory.Groups) != 1 {
					b.Fatal(inventory, err)
				}
			}
			b.ReportMetric(float64(cloud.Requests(fake.LKEAnyCall)-before)/float64(b.N), "requests/op")
		})
	}
}
