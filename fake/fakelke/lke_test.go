package fakelke_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake/fakelke"
	"github.com/trimtab-go/trimtab/internal/testtools/lkefacts"
	"github.com/trimtab-go/trimtab/pool"
)

const pools = "/v4beta/lke/clusters/1000/pools"

var oneNode = pool.Spec{Type: "g6-standard-2", Count: 1}

func send(cloud *fakelke.LKE, method, path, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer fake-linode-token")
	reply := httptest.NewRecorder()
	cloud.ServeHTTP(reply, request)
	return reply
}

func TestRepliesHaveLinodesFields(t *testing.T) {
	const (
		bare = `{"type":"g6-standard-2","count":2,"disks":[{"size":1000,"type":"ext4"}],"tags":null,"labels":null,"taints":null`
		full = `{"count":3,"tags":["web"],"labels":{"team":"a"},"taints":[{"key":"team","value":"a","effect":"NoSchedule"}]}`
	)
	cloud := fakelke.New(fakelke.Options{BootTime: -1})
	call := func(method, path, body string) string {
		reply := send(cloud, method, path, body)
		require.Equal(t, "application/json", reply.Header().Get("Content-Type"))
		return reply.Body.String()
	}
	// The fake's cluster has no tags, and its plans have only what bears on scaling.
	require.NoError(t, lkefacts.Cluster.Without("tags[]").Check(call("GET", "/v4beta/lke/clusters/1000", "")))
	plan := lkefacts.Plan.Without("addons", "transfer", "network_out", "successor")
	require.NoError(t, lkefacts.PageOf(plan).Check(call("GET", "/v4/linode/types", "")))

	created := call("POST", pools, bare+"}")
	node := "/v4/lke/clusters/1000/nodes/" + cloud.Pools()[0].Nodes[0].ID
	require.Regexp(t, `/101-[0-9a-f]{12}$`, node)
	require.NoError(t, lkefacts.PoolNode.Check(call("GET", node, "")))
	require.Equal(t, "{}", call("DELETE", node, ""))
	require.NoError(t, lkefacts.Pool.Check(created, call("GET", pools+"/101", ""), call("PUT", pools+"/101", full)))
	require.NoError(t, lkefacts.PageOf(lkefacts.Pool).Check(call("GET", pools, "")))

	cloud = fakelke.New(fakelke.Options{Enterprise: true})
	created = call("POST", pools, bare+`,"k8s_version":"v1","update_strategy":"on_recycle"}`)
	require.NoError(t, lkefacts.EnterprisePool.Without("nodes[]").Check(created, call("PUT", pools+"/101", full)))
}

func TestHidesBetaFieldsOnV4(t *testing.T) {
	cloud := fakelke.New(fakelke.Options{Enterprise: true})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", FirewallID: 7, Isolation: pool.Isolation{NoPublicIPv4: true}})
	for _, version := range []string{"/v4", "/v4beta", "/v4"} {
		cluster := version + "/lke/clusters/1000"
		require.Equal(t, version == "/v4beta", strings.Contains(send(cloud, "GET", cluster, "").Body.String(), `"tier"`))
		for _, call := range [][2]string{{"GET", "/pools"}, {"GET", "/pools/101"}, {"PUT", "/pools/101"}} {
			body := send(cloud, call[0], cluster+call[1], "{}").Body.String()
			for _, field := range []string{"locks", "firewall_id", "isolation", "k8s_version", "update_strategy"} {
				require.Equal(t, version == "/v4beta", strings.Contains(body, field), "%s %v %s", version, call, field)
			}
		}
		created := send(cloud, "POST", cluster+"/pools", `{"type":"g6-standard-2","count":1,"k8s_version":"v1","update_strategy":"on_recycle"}`)
		require.Equal(t, version == "/v4beta", created.Code == http.StatusOK)
	}
}

func TestFailsInLinodesWords(t *testing.T) {
	cloud := fakelke.New(fakelke.Options{})
	invalid := send(cloud, "GET", pools+"?page_size=1", "").Body.String()
	require.NoError(t, lkefacts.Failure.Check(invalid))
	require.Contains(t, invalid, `"field":"page_size"`)

	cloud.Fail(fakelke.ListPools, 1, fakelke.Status(http.StatusTooManyRequests))
	for status, reply := range map[int]*httptest.ResponseRecorder{
		http.StatusUnauthorized:    send(fakelke.New(fakelke.Options{Token: "other"}), "GET", pools, ""),
		http.StatusNotFound:        send(cloud, "GET", pools+"/9", ""),
		http.StatusTooManyRequests: send(cloud, "GET", pools, ""),
	} {
		require.Equal(t, status, reply.Code)
		require.JSONEq(t, fmt.Sprintf(`{"errors":[{"reason":%q}]}`, lkefacts.Reasons[status]), reply.Body.String())
	}
}

func TestPlansHaveLinodesSizesAndPrices(t *testing.T) {
	require.Len(t, fakelke.Plans(), len(lkefacts.Offers))
	for _, plan := range fakelke.Plans() {
		want := lkefacts.Offers[plan.ID]
		require.InDelta(t, want.HourlyInBrazil, plan.PriceIn("br-gru").Hourly, 0.0011, plan.ID)
		plan.RegionPrices = nil
		require.Equal(t, pool.Plan{
			ID: plan.ID, Class: want.Class, CPUs: want.CPUs, GPUs: want.GPUs, MemoryMiB: want.MemoryGiB << 10, DiskMiB: want.DiskGiB << 10,
			Price: pool.Price{Hourly: want.Hourly, Monthly: want.Monthly},
		}, plan)
	}
}

func TestNodeIsLikeARealOne(t *testing.T) {
	cloud := fakelke.New(fakelke.Options{})
	cloud.AddPool(oneNode)
	got := cloud.Machines()[0].Node()
	require.Equal(t, lkefacts.NodeLabels(got.Name, "101", oneNode.Type, "us-east"), got.Labels)
	require.Len(t, got.Status.Allocatable, len(lkefacts.Allocatable))
	for name, quantity := range got.Status.Allocatable {
		require.InEpsilon(t, lkefacts.Allocatable[string(name)], quantity.Value(), 0.001, name)
	}
}

func TestMachinesBootInStages(t *testing.T) {
	clock := fakelke.NewClock()
	cloud := fakelke.New(fakelke.Options{Clock: clock, BootTime: 100 * time.Second})
	require.Contains(t, send(cloud, "POST", pools, `{"type":"g6-standard-2","count":1,"labels":{"a":"b"}}`).Body.String(), `"instance_id":null`)
	start := clock.Now()
	at := func(seconds time.Duration, stage fakelke.MachineStage) *corev1.Node {
		clock.SetTime(start.Add(seconds*time.Second - 1))
		revision := cloud.Revision()
		require.Equal(t, stage-1, cloud.Machines()[0].Stage)
		require.Equal(t, revision, cloud.Revision())
		clock.Step(1)
		require.NotEqual(t, revision, cloud.Revision())
		require.Equal(t, stage, cloud.Machines()[0].Stage)
		return cloud.Machines()[0].Node()
	}
	require.Nil(t, at(2, fakelke.MachineBooting))
	require.NotZero(t, cloud.Pools()[0].Nodes[0].LinodeID)

	node := at(80, fakelke.MachineRegistered)
	require.Empty(t, node.Spec.ProviderID)
	require.NotContains(t, node.Labels, corev1.LabelInstanceTypeStable)
	node = at(90, fakelke.MachineInitialized)
	require.NotEmpty(t, node.Spec.ProviderID)
	require.Equal(t, "waiting", node.Spec.Taints[0].Value)
	require.NotContains(t, node.Labels, "a")
	node = at(100, fakelke.MachineUsable)
	require.Empty(t, node.Spec.Taints)
	require.Equal(t, "b", node.Labels["a"])
}

func TestStalledMachinesNeverJoinButAreBilled(t *testing.T) {
	clock := fakelke.NewClock()
	cloud := fakelke.New(fakelke.Options{Clock: clock})
	cloud.StallBoots(1, fakelke.MachineBooting)
	id := cloud.AddPool(oneNode).ID
	cloud.UpdatePool(id, func(p *pool.Pool) { p.Count = 3 })
	clock.Step(time.Hour)
	var stages []string
	for _, machine := range cloud.Machines() {
		stages = append(stages, machine.Stage.String())
	}
	require.Equal(t, []string{"usable", "booting", "usable"}, stages)
	require.Equal(t, 0.108, cloud.Bill())
}

func TestLoweringACountRemovesANodeChosenByTheSeed(t *testing.T) {
	survivor := func(seed uint64) int {
		cloud := fakelke.New(fakelke.Options{Seed: seed})
		cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 3})
		require.Equal(t, http.StatusOK, send(cloud, "PUT", pools+"/101", `{"count":1}`).Code)
		require.Len(t, cloud.Machines(), 1)
		return cloud.Machines()[0].LinodeID
	}
	seen := map[int]bool{}
	for seed := range uint64(20) {
		require.Equal(t, survivor(seed), survivor(seed))
		seen[survivor(seed)] = true
	}
	require.Len(t, seen, 3)
}

func TestBillsStartedHours(t *testing.T) {
	clock := fakelke.NewClock()
	start := clock.Now()
	cloud := fakelke.New(fakelke.Options{Clock: clock, Region: "br-gru"})
	const hourly = 0.05
	id := cloud.AddPool(oneNode).ID
	require.Equal(t, hourly, cloud.Bill())
	clock.Step(time.Hour)
	require.Equal(t, hourly, cloud.Bill())
	clock.Step(time.Minute)
	require.Equal(t, 2*hourly, cloud.Bill())

	require.Equal(t, http.StatusOK, send(cloud, "POST", pools+"/101/recycle", "").Code)
	cloud.DeletePool(id)
	clock.Step(24 * time.Hour)
	require.Equal(t, 3*hourly, cloud.Bill(), "the replacement began an hour of its own")
	require.Equal(t, hourly, cloud.BillBetween(start, start.Add(time.Hour)))
	require.Equal(t, 2*hourly, cloud.BillBetween(start.Add(time.Hour), clock.Now()))
	require.Zero(t, cloud.BillBetween(start.Add(time.Second), start.Add(time.Hour)))
}

func TestRefusesWhatLinodeWould(t *testing.T) {
	cloud := fakelke.New(fakelke.Options{})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 200})
	for _, c := range []struct{ method, path, body, want string }{
		{"POST", pools, `{`, "Invalid JSON"},
		{"POST", pools, `{"type":"g6-standard-3","count":1}`, "valid plan type"},
		{"POST", pools, `{"type":"g6-standard-2"}`, "count is required"},
		{"POST", pools, `{"type":"g6-standard-2","count":51}`, "at most 250"},
		{"POST", pools, `{"type":"g6-standard-2","count":1,"tags":["x"]}`, "3-50"},
		{"PUT", pools + "/101", `{"count":0}`, "Must be 1-100"},
		{"GET", pools + "?page=0", "", "1 or greater"},
		{"GET", "/v4/lke/clusters/1/pools", "", "Not found"},
		{"DELETE", pools + "/x", "", "Not found"},
	} {
		reply := send(cloud, c.method, c.path, c.body)
		require.GreaterOrEqual(t, reply.Code, http.StatusBadRequest, c)
		require.Contains(t, reply.Body.String(), c.want)
	}
	require.Len(t, cloud.Machines(), 200)
	require.Contains(t, send(cloud, "GET", "/v4/linode/instances?page=3", "").Body.String(), `{"page":3,"pages":2,"results":200,"data":[]}`)
}

func TestFaultsComeInOrderAndHeal(t *testing.T) {
	cloud := fakelke.New(fakelke.Options{})
	cloud.Fail(fakelke.CreatePool, 1, fakelke.Status(500))
	cloud.Fail(fakelke.ListPools, 1, fakelke.Fault{})
	cloud.Fail(fakelke.ListPools, 2, fakelke.Status(429).RetryAfter(1500*time.Millisecond))
	cloud.Fail(fakelke.AnyCall, -1, fakelke.Status(503))
	var seen []string
	list := func() {
		reply := send(cloud, "GET", pools, "")
		seen = append(seen, fmt.Sprint(reply.Code, reply.Header()["Retry-After"]))
	}
	for range 5 {
		list()
	}
	cloud.Heal()
	list()
	require.Equal(t, []string{"200 []", "429 [2]", "429 [2]", "503 []", "503 []", "200 []"}, seen)
	require.Equal(t, 6, cloud.Requests(fakelke.ListPools))
	require.Zero(t, cloud.Requests(fakelke.CreatePool))
}
