package fake_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

const lkePools = "/v4beta/lke/clusters/1000/pools"

var lkeOneNode = pool.Spec{Type: "g6-standard-2", Count: 1}

func lkeCall(cloud *fake.LKE, method, path, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer fake-linode-token")
	reply := httptest.NewRecorder()
	cloud.ServeHTTP(reply, request)
	return reply
}

// lkeShape maps the path of every value in a JSON document to its type. A null has none.
func lkeShape(t *testing.T, document []byte) map[string]string {
	shape := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		if value == nil {
			return
		}
		shape[path] = fmt.Sprintf("%T", value)
		switch value := value.(type) {
		case map[string]any:
			for key, field := range value {
				walk(path+"."+key, field)
			}
		case []any:
			for _, item := range value {
				walk(path+"[]", item)
			}
		}
	}
	var root any
	require.NoError(t, json.Unmarshal(document, &root))
	walk("", root)
	return shape
}

func lkeRecorded(t *testing.T, name string) []byte {
	data, err := os.ReadFile("../../shared/lke/recorded/" + name + ".json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("Linode's recorded replies are not on this machine")
	}
	require.NoError(t, err)
	return data
}

func TestLKERepliesHaveTheRecordedShapes(t *testing.T) {
	const order = `{"type":"g6-standard-2","count":2,"disks":[{"size":1000,"type":"ext4"}],"tags":["testing"],"labels":null,"taints":null`
	cloud := fake.NewLKE(fake.LKEOptions{BootTime: -1})
	same := func(name string, reply *httptest.ResponseRecorder, unmodelled ...string) {
		want, got := lkeShape(t, lkeRecorded(t, name)), lkeShape(t, reply.Body.Bytes())
		for _, shape := range []map[string]string{want, got} {
			maps.DeleteFunc(shape, func(path, _ string) bool {
				return slices.ContainsFunc(unmodelled, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
			})
		}
		require.Equal(t, want, got, name)
		require.Equal(t, "application/json", reply.Header().Get("Content-Type"))
	}
	same("cluster-get", lkeCall(cloud, "GET", "/v4/lke/clusters/1000", ""), ".tags[]")
	same("linode-types", lkeCall(cloud, "GET", "/v4/linode/types", ""), ".data[].addons", ".data[].transfer", ".data[].network_out")
	same("pool-create", lkeCall(cloud, "POST", lkePools, order+"}"))
	same("pool-list", lkeCall(cloud, "GET", lkePools, ""))
	node := "/v4/lke/clusters/1000/nodes/" + cloud.Pools()[0].Nodes[0].ID
	require.Regexp(t, `/101-[0-9a-f]{12}$`, node)
	same("node-get", lkeCall(cloud, "GET", node, ""))
	require.Equal(t, "{}", lkeCall(cloud, "DELETE", node, "").Body.String())
	same("pool-get-after-node-delete", lkeCall(cloud, "GET", lkePools+"/101", ""))
	same("pool-update", lkeCall(cloud, "PUT", lkePools+"/101", `{"count":3,"labels":{"foo":"bar"},"taints":[{"key":"foo","value":"bar","effect":"NoSchedule"}]}`))
	same("error-400", lkeCall(cloud, "GET", lkePools+"?page_size=1", ""))

	// The Enterprise recording is older than the fields label and locks.
	enterprise := fake.NewLKE(fake.LKEOptions{Enterprise: true})
	same("pool-create-enterprise", lkeCall(enterprise, "POST", lkePools, order+`,"k8s_version":"v1","update_strategy":"on_recycle"}`), ".label", ".locks")

	require.JSONEq(t, string(lkeRecorded(t, "error-404")), lkeCall(cloud, "GET", lkePools+"/9", "").Body.String())
	require.JSONEq(t, string(lkeRecorded(t, "error-401")), lkeCall(fake.NewLKE(fake.LKEOptions{Token: "other"}), "GET", lkePools, "").Body.String())
	cloud.Fail(fake.LKEAnyCall, 1, fake.LKEStatus(http.StatusTooManyRequests))
	require.JSONEq(t, string(lkeRecorded(t, "error-429")), lkeCall(cloud, "GET", lkePools, "").Body.String())
}

func TestLKENodeIsLikeTheRecordedOne(t *testing.T) {
	var want corev1.Node
	require.NoError(t, json.Unmarshal(lkeRecorded(t, "k8s-node"), &want))
	cloud := fake.NewLKE(fake.LKEOptions{})
	cloud.AddPool(lkeOneNode)
	got := cloud.Machines()[0].Node()
	require.Equal(t, slices.Sorted(maps.Keys(want.Labels)), slices.Sorted(maps.Keys(got.Labels)))
	for name, quantity := range got.Status.Allocatable {
		require.InEpsilon(t, want.Status.Allocatable.Name(name, "").Value(), quantity.Value(), 0.001, name)
	}
}

func TestLKEMachinesBootInStages(t *testing.T) {
	clock := fake.NewClock()
	cloud := fake.NewLKE(fake.LKEOptions{Clock: clock, BootTime: 100 * time.Second})
	require.Contains(t, lkeCall(cloud, "POST", lkePools, `{"type":"g6-standard-2","count":1,"labels":{"a":"b"}}`).Body.String(), `"instance_id":null`)
	start := clock.Now()
	at := func(seconds time.Duration, stage fake.MachineStage) *corev1.Node {
		clock.SetTime(start.Add(seconds*time.Second - 1))
		revision := cloud.Revision()
		require.Equal(t, stage-1, cloud.Machines()[0].Stage)
		require.Equal(t, revision, cloud.Revision())
		clock.Step(1)
		require.NotEqual(t, revision, cloud.Revision())
		require.Equal(t, stage, cloud.Machines()[0].Stage)
		return cloud.Machines()[0].Node()
	}
	require.Nil(t, at(2, fake.MachineBooting))
	require.NotZero(t, cloud.Pools()[0].Nodes[0].LinodeID)

	node := at(80, fake.MachineRegistered)
	require.Empty(t, node.Spec.ProviderID)
	require.NotContains(t, node.Labels, corev1.LabelInstanceTypeStable)
	node = at(90, fake.MachineInitialized)
	require.NotEmpty(t, node.Spec.ProviderID)
	require.Equal(t, "waiting", node.Spec.Taints[0].Value)
	require.NotContains(t, node.Labels, "a")
	node = at(100, fake.MachineUsable)
	require.Empty(t, node.Spec.Taints)
	require.Equal(t, "b", node.Labels["a"])
}

func TestLKEStalledMachinesNeverJoinButAreBilled(t *testing.T) {
	clock := fake.NewClock()
	cloud := fake.NewLKE(fake.LKEOptions{Clock: clock})
	cloud.StallBoots(1, fake.MachineBooting)
	id := cloud.AddPool(lkeOneNode).ID
	cloud.UpdatePool(id, func(p *pool.Pool) { p.Count = 3 })
	clock.Step(time.Hour)
	var stages []string
	for _, machine := range cloud.Machines() {
		stages = append(stages, machine.Stage.String())
	}
	require.Equal(t, []string{"usable", "booting", "usable"}, stages)
	require.Equal(t, 0.108, cloud.Bill())
}

func TestLKELoweringACountRemovesANodeChosenByTheSeed(t *testing.T) {
	survivor := func(seed uint64) int {
		cloud := fake.NewLKE(fake.LKEOptions{Seed: seed})
		cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 3})
		require.Equal(t, http.StatusOK, lkeCall(cloud, "PUT", lkePools+"/101", `{"count":1}`).Code)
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

func TestLKEBillsStartedHours(t *testing.T) {
	clock := fake.NewClock()
	start := clock.Now()
	cloud := fake.NewLKE(fake.LKEOptions{Clock: clock, Region: "br-gru"})
	const hourly = 0.05
	id := cloud.AddPool(lkeOneNode).ID
	require.Equal(t, hourly, cloud.Bill())
	clock.Step(time.Hour)
	require.Equal(t, hourly, cloud.Bill())
	clock.Step(time.Minute)
	require.Equal(t, 2*hourly, cloud.Bill())

	require.Equal(t, http.StatusOK, lkeCall(cloud, "POST", lkePools+"/101/recycle", "").Code)
	cloud.DeletePool(id)
	clock.Step(24 * time.Hour)
	require.Equal(t, 3*hourly, cloud.Bill(), "the replacement began an hour of its own")
	require.Equal(t, hourly, cloud.BillBetween(start, start.Add(time.Hour)))
	require.Equal(t, 2*hourly, cloud.BillBetween(start.Add(time.Hour), clock.Now()))
	require.Zero(t, cloud.BillBetween(start.Add(time.Second), start.Add(time.Hour)))
}

func TestLKERefusesWhatLinodeWould(t *testing.T) {
	cloud := fake.NewLKE(fake.LKEOptions{})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 200})
	for _, c := range []struct{ method, path, body, want string }{
		{"POST", lkePools, `{`, "Invalid JSON"},
		{"POST", lkePools, `{"type":"g6-standard-3","count":1}`, "valid plan type"},
		{"POST", lkePools, `{"type":"g6-standard-2"}`, "count is required"},
		{"POST", lkePools, `{"type":"g6-standard-2","count":51}`, "at most 250"},
		{"POST", lkePools, `{"type":"g6-standard-2","count":1,"tags":["x"]}`, "3-50"},
		{"PUT", lkePools + "/101", `{"count":0}`, "Must be 1-100"},
		{"GET", lkePools + "?page=0", "", "1 or greater"},
		{"GET", "/v4/lke/clusters/1/pools", "", "Not found"},
		{"DELETE", lkePools + "/x", "", "Not found"},
		{"GET", "/", "", "Not found"},
	} {
		reply := lkeCall(cloud, c.method, c.path, c.body)
		require.GreaterOrEqual(t, reply.Code, http.StatusBadRequest, c)
		require.Contains(t, reply.Body.String(), c.want)
	}
	require.Len(t, cloud.Machines(), 200)
	require.Contains(t, lkeCall(cloud, "GET", "/v4/linode/instances?page=3", "").Body.String(), `{"page":3,"pages":2,"results":200,"data":[]}`)
}

func TestLKEFaultsComeInOrderAndHeal(t *testing.T) {
	cloud := fake.NewLKE(fake.LKEOptions{})
	cloud.Fail(fake.LKECreatePool, 1, fake.LKEStatus(500))
	cloud.Fail(fake.LKEListPools, 1, fake.LKEFault{})
	cloud.Fail(fake.LKEListPools, 2, fake.LKEStatus(429).RetryAfter(1500*time.Millisecond))
	cloud.Fail(fake.LKEAnyCall, -1, fake.LKEStatus(503))
	var seen []string
	list := func() {
		reply := lkeCall(cloud, "GET", lkePools, "")
		seen = append(seen, fmt.Sprint(reply.Code, reply.Header()["Retry-After"]))
	}
	for range 5 {
		list()
	}
	cloud.Heal()
	list()
	require.Equal(t, []string{"200 []", "429 [2]", "429 [2]", "503 []", "503 []", "200 []"}, seen)
	require.Equal(t, 6, cloud.Requests(fake.LKEListPools))
	require.Zero(t, cloud.Requests(fake.LKECreatePool))
}
