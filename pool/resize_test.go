package pool_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

// recordingClient reaches a fake at an address, and notes the body of each request that has one.
func recordingClient(t *testing.T, cloud *fake.LKE, address string) (*pool.Client, *[]string) {
	var bodies []string
	client, err := pool.NewClient(1000, pool.StaticToken("fake-linode-token"), pool.Options{BaseURL: address, Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodPut || r.Method == http.MethodPost {
			body, err := io.ReadAll(r.Body)
			require.NoError(t, err)
			bodies, r.Body = append(bodies, strings.TrimSpace(string(body))), io.NopCloser(strings.NewReader(string(body)))
		}
		return cloud.RoundTrip(r)
	})})
	require.NoError(t, err)
	return client, &bodies
}

func TestGrowSendsOnlyAHigherCount(t *testing.T) {
	for count, sent := range map[int][]string{0: nil, 2: nil, 3: nil, 4: {`{"count":4}`}} {
		cloud := fake.NewLKE(fake.LKEOptions{})
		id := cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 3, Tags: []string{"mine"}}).ID
		client, bodies := recordingClient(t, cloud, "https://lke.invalid")
		_, err := client.Grow(t.Context(), id, func(pool.Pool) (int, error) { return count, nil })
		require.Equal(t, count < 3, err != nil, err)
		require.Equal(t, sent, *bodies)
	}
}

func TestGrowIsNotRepeatedOnceItMayHaveTakenEffect(t *testing.T) {
	for _, fault := range []fake.LKEFault{fake.LKELostReply(), fake.LKELostRequest(), fake.LKEStatus(500), fake.LKEReply(200, "application/json", "{}")} {
		cloud := fake.NewLKE(fake.LKEOptions{})
		id := cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 3}).ID
		cloud.Fail(fake.LKEUpdatePool, 1, fault)
		_, err := cloud.Client().Grow(t.Context(), id, func(p pool.Pool) (int, error) { return p.Count + 1, nil })
		require.ErrorIs(t, err, pool.ErrUncertain)
		require.Equal(t, 1, cloud.Requests(fake.LKEUpdatePool))
	}
}

func TestDeletingANodeAgainTakesNoSecond(t *testing.T) {
	cloud := fake.NewLKE(fake.LKEOptions{})
	nodes := cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 3}).Nodes
	cloud.Fail(fake.LKEDeleteNode, 1, fake.LKELostReply())
	require.NoError(t, cloud.Client().DeleteNode(t.Context(), nodes[1].ID))
	require.Error(t, cloud.Client().DeleteNode(t.Context(), ""))
	require.Equal(t, []pool.Node{nodes[0], nodes[2]}, cloud.Pools()[0].Nodes)
}

func TestBetaSettingsAreCarriedWhateverVersionTheAddressNames(t *testing.T) {
	spec := pool.Spec{
		Type: "g6-standard-2", Count: 1, FirewallID: 7, DiskEncryption: "enabled", Isolation: pool.Isolation{NoPublicIPv4: true},
		KubernetesVersion: "v1", UpdateStrategy: "on_recycle", Taints: []corev1.Taint{{Key: "bare", Effect: corev1.TaintEffectNoSchedule}},
	}
	for _, version := range []string{"", "/v4", "/v4beta"} {
		client, bodies := recordingClient(t, fake.NewLKE(fake.LKEOptions{Enterprise: true}), "https://lke.invalid"+version)
		cluster, err := client.Cluster(t.Context())
		require.NoError(t, err)
		require.True(t, cluster.Enterprise)
		_, err = client.Create(t.Context(), spec)
		require.NoError(t, err)
		require.Contains(t, (*bodies)[0], `"value":""`, "Linode requires a taint's value")
		require.Contains(t, (*bodies)[0], `"isolation":{"public_ipv4":false,"public_ipv6":true}`)
		pools, err := client.List(t.Context())
		require.NoError(t, err)
		require.Equal(t, spec, pools[0].Spec)
	}
}
