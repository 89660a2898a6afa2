package fakelke_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/fake/fakelke"
	"github.com/trimtab-go/trimtab/internal/testtools/lkefacts"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	clusters   = "/v4beta/lke/clusters"
	first      = clusters + "/1000"
	second     = clusters + "/1001"
	newCluster = `{"label":"two","region":"br-gru","k8s_version":"1.33","tags":["test"],"node_pools":[{"type":"g6-standard-2","count":2}]}`
)

// served sends a request that must succeed.
func served(t *testing.T, cloud *fakelke.LKE, method, path, body string) gjson.Result {
	t.Helper()
	reply := send(cloud, method, path, body)
	require.Equal(t, http.StatusOK, reply.Code, "%s %s: %s", method, path, reply.Body)
	return gjson.Parse(reply.Body.String())
}

// with returns a JSON object with more fields, which replace those of the same name.
func with(object, fields string) string { return strings.TrimSuffix(object, "}") + "," + fields + "}" }

func TestUnservedRouteIsNotAMissingObject(t *testing.T) {
	cloud := fakelke.New(fakelke.Options{})
	for _, route := range []string{"GET /", "GET /v4", "GET /v4/volumes/1", "DELETE /v4/linode/instances/5001", "PATCH " + first, "GET " + first + "/dashboard", "GET /lke/clusters"} {
		method, path, _ := strings.Cut(route, " ")
		reply := send(cloud, method, path, "")
		assert.Equal(t, http.StatusNotImplemented, reply.Code, route)
		assert.Contains(t, reply.Body.String(), route)
		assert.NoError(t, lkefacts.Failure.Check(reply.Body.String()))
	}
	for _, path := range []string{second, second + "/kubeconfig", "/v4/linode/types/none", "/v4/linode/instances/1", "/v4/lke/versions/1.2", "/v4/lke/tiers/gold/versions", "/v4/lke/tiers/enterprise/versions/1.34"} {
		assert.Equal(t, http.StatusNotFound, send(cloud, "GET", path, "").Code, path)
	}
}

func TestClusterFromCreationToDeletion(t *testing.T) {
	clock := fakelke.NewClock()
	cloud := fakelke.New(fakelke.Options{Clock: clock, ControlPlaneStartup: 2 * time.Minute})
	own := cloud.AddPool(oneNode)
	require.NoError(t, lkefacts.Cluster.Check(served(t, cloud, "POST", clusters, newCluster).Raw))
	assert.Equal(t, `["fake","two"]`, served(t, cloud, "GET", clusters, "").Get("data.#.label").Raw)
	assert.Equal(t, `[2]`, served(t, cloud, "GET", second+"/pools", "").Get("data.#.count").Raw)
	assert.Equal(t, `[1]`, served(t, cloud, "GET", pools, "").Get("data.#.count").Raw)
	assert.Len(t, cloud.Machines(), 1)
	assert.Equal(t, 0.036+2*0.05, cloud.Bill(), "each cluster pays its own region's price")
	for _, path := range []string{"/pools/101", "/nodes/" + own.Nodes[0].ID} {
		assert.Equal(t, http.StatusNotFound, send(cloud, "DELETE", second+path, "").Code, "it belongs to the other cluster")
	}

	for _, path := range []string{"/kubeconfig", "/api-endpoints"} {
		assert.Equal(t, http.StatusServiceUnavailable, send(cloud, "GET", second+path, "").Code)
	}
	clock.Step(2 * time.Minute)
	kubeconfig := func() gjson.Result {
		text, err := base64.StdEncoding.DecodeString(served(t, cloud, "GET", second+"/kubeconfig", "").Get("kubeconfig").Str)
		require.NoError(t, err)
		text, err = yaml.YAMLToJSON(text)
		require.NoError(t, err)
		return gjson.ParseBytes(text)
	}
	before := kubeconfig()
	assert.Equal(t, served(t, cloud, "GET", second+"/api-endpoints", "").Get("data.0.endpoint").Str, before.Get("clusters.0.cluster.server").Str)
	served(t, cloud, "DELETE", second+"/kubeconfig", "")
	assert.NotEqual(t, before.Get("users.0.user.token").Str, kubeconfig().Get("users.0.user.token").Str)

	served(t, cloud, "PUT", second, `{"label":"renamed","control_plane":{"high_availability":true}}`)
	assert.Equal(t, `["renamed",true,["test"]]`, served(t, cloud, "GET", second, "").Get("[label,control_plane.high_availability,tags]").Raw)
	served(t, cloud, "DELETE", second, "")
	assert.Equal(t, http.StatusNotFound, send(cloud, "GET", second+"/pools", "").Code)
	assert.Equal(t, `[1000]`, served(t, cloud, "GET", "/v4/linode/instances", "").Get("data.#.lke_cluster_id").Raw)
}

func TestAccessList(t *testing.T) {
	const path = second + "/control_plane_acl"
	cloud := fakelke.New(fakelke.Options{})
	served(t, cloud, "POST", clusters, with(newCluster, `"control_plane":{"acl":{"addresses":{"ipv6":["2001:db8::1"]}}}`))
	state := func() string {
		return served(t, cloud, "GET", path, "").Get("acl.[enabled,addresses.ipv4,addresses.ipv6]").Raw
	}
	assert.Equal(t, `[true,[],["2001:db8::1/128"]]`, state())
	served(t, cloud, "PUT", path, `{"acl":{"enabled":true,"addresses":{"ipv4":["192.0.2.0/24"]}}}`)
	assert.Equal(t, `[true,["192.0.2.0/24"],[]]`, state())
	served(t, cloud, "DELETE", path, "")
	assert.Equal(t, `[false,[],[]]`, state())
}

func kubeletVersions(cloud *fakelke.LKE) (versions []string) {
	for _, machine := range cloud.Machines() {
		versions = append(versions, machine.Node().Status.NodeInfo.KubeletVersion)
	}
	return versions
}

func TestUpgradeReachesNodesWhenTheyAreRecycled(t *testing.T) {
	cloud := fakelke.New(fakelke.Options{BootTime: -1, Versions: []string{"1.40", "1.41"}})
	cloud.AddPool(oneNode)
	assert.Equal(t, `["1.40","1.41"]`, served(t, cloud, "GET", "/v4/lke/versions", "").Get("data.#.id").Raw)
	served(t, cloud, "PUT", first, `{"k8s_version":"1.41"}`)
	assert.Equal(t, []string{"v1.40.0"}, kubeletVersions(cloud))
	served(t, cloud, "POST", first+"/recycle", "")
	assert.Equal(t, []string{"v1.41.0"}, kubeletVersions(cloud))
}

func TestUpdateStrategyDecidesWhenAPoolIsUpgraded(t *testing.T) {
	const old, next = "v1.34.0+lke1", "v1.35.0+lke1"
	for strategy, want := range map[string][]string{"rolling_update": {next, next, next}, "on_recycle": {old, old, next}} {
		cloud := fakelke.New(fakelke.Options{Enterprise: true, BootTime: -1})
		cloud.AddPool(pool.Spec{Type: oneNode.Type, Count: 2})
		assert.Equal(t, next, served(t, cloud, "GET", "/v4beta/lke/tiers/enterprise/versions", "").Get("data.0.id").Str)
		served(t, cloud, "PUT", first, `{"k8s_version":"`+next+`"}`)
		served(t, cloud, "PUT", pools+"/101", `{"update_strategy":"`+strategy+`"}`)
		assert.Equal(t, `["`+strategy+`","`+old+`"]`, served(t, cloud, "GET", pools+"/101", "").Get("[update_strategy,k8s_version]").Raw)
		assert.Contains(t, send(cloud, "PUT", pools+"/101", `{"k8s_version":"`+next+`"}`).Body.String(), "at least 3 nodes")
		served(t, cloud, "PUT", pools+"/101", `{"count":3,"k8s_version":"`+next+`"}`)
		assert.Equal(t, want, kubeletVersions(cloud), strategy)
	}
}

func TestPoolLabelNamesItsNewLinodes(t *testing.T) {
	cloud := fakelke.New(fakelke.Options{BootTime: -1})
	assert.Equal(t, "web", served(t, cloud, "POST", pools, `{"type":"g6-standard-2","count":1,"label":"web"}`).Get("label").Str)
	node := served(t, cloud, "PUT", pools+"/101", `{"count":2,"label":"api"}`).Get("nodes.0")
	assert.Regexp(t, `^101-[0-9a-f]{12}$`, node.Get("id").Str)
	assert.Regexp(t, `^lke1000-api-[0-9a-f]{12}$`, cloud.Machines()[1].Node().Name)
	linode := served(t, cloud, "GET", "/v4/linode/instances/"+node.Get("instance_id").Raw, "")
	assert.Regexp(t, `^lke1000-web-[0-9a-f]{12}$`, linode.Get("label").Str)
	assert.Equal(t, `[2,4096,2]`, linode.Get("[specs.vcpus,specs.memory,ipv4.#]").Raw)
	assert.EqualValues(t, 4096, served(t, cloud, "GET", "/v4/linode/types/"+linode.Get("type").Str, "").Get("memory").Int())
}

func TestFilter(t *testing.T) {
	cloud := fakelke.New(fakelke.Options{Enterprise: true})
	for _, tags := range [][]string{{"web", "prod"}, {"web"}, nil} {
		cloud.AddPool(pool.Spec{Type: oneNode.Type, Tags: tags})
	}
	for _, c := range []struct{ path, filter, want string }{
		{pools, `{}`, `[101,102,103]`},
		{pools, `{"tags":"web"}`, `[101,102]`},
		{pools, `{"tags":{"+neq":"prod"}}`, `[102,103]`},
		{pools, `{"tags":{"+contains":"ro"},"id":"101"}`, `[101]`},
		{pools, `{"id":{"+gt":101,"+lte":102}}`, `[102]`},
		{pools, `{"+or":[{"id":{"+gte":103}},{"+and":[{"tags":"web"},{"id":{"+lt":102}}]}],"+order_by":"id","+order":"desc"}`, `[103,101]`},
		{pools, `{"id":{"+or":[102,999]}}`, `[102]`},
		{pools, `{"tags":"none"}`, `[]`},
		{"/v4/linode/instances", `{"tags":"nodepool=102"}`, `[5002]`},
		{"/v4/linode/types", `{"class":"dedicated","+order_by":"memory","+order":"desc"}`, `["g6-dedicated-4","g6-dedicated-2"]`},
		{clusters, `{"region":"eu-west"}`, `[]`},
		{pools, `{"+or":[{"id":101},{"foo":1}]}`, "Cannot filter on foo"},
		{pools, `{"+order_by":"count"}`, "Cannot filter on count"},
		{pools, `{"+order":"up"}`, "+order must be asc or desc"},
		{pools, `{"id":{"+like":1}}`, "Unknown operator +like"},
		{pools, `{"tags":["web"]}`, "tags must be compared with a single value"},
		{pools, `{"+and":{}}`, "+and needs a list"},
		{pools, `[]`, "A filter must be an object"},
		{pools, `{`, "Invalid JSON"},
	} {
		request, recorder := httptest.NewRequest(http.MethodGet, c.path, nil), httptest.NewRecorder()
		request.Header = http.Header{"Authorization": {"Bearer fake-linode-token"}, "X-Filter": {c.filter}}
		cloud.ServeHTTP(recorder, request)
		if reply := gjson.Parse(recorder.Body.String()); recorder.Code == http.StatusOK {
			assert.Equal(t, c.want, reply.Get("data.#.id").Raw, c.filter)
			assert.Equal(t, reply.Get("data.#").Int(), reply.Get("results").Int())
		} else {
			assert.JSONEq(t, fmt.Sprintf(`{"errors":[{"reason":%q,"field":"X-Filter"}]}`, c.want), reply.Raw)
		}
	}
}

func TestRefusalsNameTheFieldAndChangeNothing(t *testing.T) {
	cloud := fakelke.New(fakelke.Options{})
	cloud.AddPool(oneNode)
	served(t, cloud, "PUT", first, `{"control_plane":{"high_availability":true}}`)
	state := func() string {
		return served(t, cloud, "GET", clusters, "").Raw + served(t, cloud, "GET", pools, "").Raw
	}
	before := state()
	refused := func(method, path, body, field string) {
		reply := send(cloud, method, path, body)
		assert.Equal(t, http.StatusBadRequest, reply.Code, body)
		assert.Contains(t, gjson.Get(reply.Body.String(), "errors.0.field").Str, field, body)
		require.Equal(t, before, state(), body)
	}
	refusedInNewPool := func(fields, field string) {
		order := with(`{"type":"g6-standard-2","count":1}`, fields)
		refused("POST", pools, order, field)
		refused("POST", clusters, `{"label":"a","region":"us-east","k8s_version":"1.34","node_pools":[{"type":"g6-standard-2","count":1},`+order+"]}", field)
	}
	long := strings.Repeat("a", 33)
	for fields, field := range map[string]string{
		`"count":"2"`:                             "count",
		`"label":"Web"`:                           "label",
		`"label":"` + long + `"`:                  "label",
		`"update_strategy":"on_recycle"`:          "update_strategy",
		`"autoscaler":{"min":1}`:                  "autoscaler",
		`"autoscaler":{"min":0,"max":1}`:          "autoscaler.min",
		`"autoscaler":{"min":3,"max":2}`:          "autoscaler.max",
		`"autoscaler":{"min":1,"max":101}`:        "autoscaler.max",
		`"labels":{"a b":"c"}`:                    "labels",
		`"labels":{"a":"-"}`:                      "labels",
		`"taints":[{"value":""}]`:                 "taints[0].key",
		`"taints":[{"key":"a"}]`:                  "taints[0].value",
		`"taints":[{"key":"a","value":""}]`:       "taints[0].effect",
		`"taints":[{"key":"a","value":"not so"}]`: "taints[0].value",
	} {
		refusedInNewPool(fields, field)
		refused("PUT", pools+"/101", with(`{"count":2}`, fields), field)
	}
	refusedInNewPool(`"disk_encryption":"yes"`, "disk_encryption")
	refusedInNewPool(`"disks":[{"size":1,"type":"xfs"}]`, "disks[0].type")
	refusedInNewPool(`"disks":[{"size":50000},{"size":50000}]`, "disks[1].size")
	refusedInNewPool(`"disks":[`+strings.Repeat(`{"size":1},`, 7)+`{"size":1}]`, "disks")

	for fields, field := range map[string]string{
		`"label":""`:             "label",
		`"label":"` + long + `"`: "label",
		`"k8s_version":"1.99"`:   "k8s_version",
		`"tags":["a"]`:           "tags",
		`"control_plane":{"acl":{"addresses":{"ipv4":["::1"]}}}`:         "ipv4",
		`"apl_enabled":true,"control_plane":{"high_availability":false}`: "high_availability",
	} {
		refused("POST", clusters, with(newCluster, fields), field)
		refused("PUT", first, "{"+fields+"}", field)
	}
	for fields, field := range map[string]string{`"label":"fake"`: "label", `"region":""`: "region", `"node_pools":null`: "node_pools", `"tier":"gold"`: "tier", `"tier":"enterprise"`: "k8s_version"} {
		refused("POST", clusters, with(newCluster, fields), field)
	}
	refused("PUT", first, `{"k8s_version":"1.33"}`, "k8s_version")
	cloud.SetAccountLimit(2)
	refused("POST", clusters, newCluster, "")
}
