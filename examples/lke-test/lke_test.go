package lketest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/linode/linodego"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake/fakelke"
)

func newClient(t *testing.T, cloud *fakelke.LKE) *linodego.Client {
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	client := linodego.NewClient(server.Client())
	return client.SetBaseURL(server.URL).SetAPIVersion("v4").SetToken("fake-linode-token").SetRetryCount(0)
}

func TestAClusterIsMadeFoundAndDeleted(t *testing.T) {
	ctx, client := t.Context(), newClient(t, fakelke.New(fakelke.Options{BootTime: -1}))
	versions, err := client.ListLKEVersions(ctx, nil)
	require.NoError(t, err)
	cluster, err := client.CreateLKECluster(ctx, linodego.LKEClusterCreateOptions{
		Label: "preview", Region: "eu-west", K8sVersion: versions[0].ID,
		NodePools: []linodego.LKENodePoolCreateOptions{{Type: "g6-standard-2", Count: 2, Label: new("web")}},
	})
	require.NoError(t, err)
	kubeconfig, err := client.GetLKEClusterKubeconfig(ctx, cluster.ID)
	require.NoError(t, err)
	require.NotEmpty(t, kubeconfig.KubeConfig)

	filter, err := json.Marshal(linodego.And("", "", &linodego.Comp{Column: "label", Operator: linodego.Contains, Value: "-web-"}))
	require.NoError(t, err)
	linodes, err := client.ListInstances(ctx, linodego.NewListOptions(0, string(filter)))
	require.NoError(t, err)
	require.Len(t, linodes, 2)
	require.Equal(t, 4096, linodes[0].Specs.Memory)

	require.NoError(t, client.DeleteLKECluster(ctx, cluster.ID))
	require.True(t, linodego.IsNotFound(client.DeleteLKECluster(ctx, cluster.ID)))
}

func TestMistakesAreNotHidden(t *testing.T) {
	ctx, client := t.Context(), newClient(t, fakelke.New(fakelke.Options{}))
	_, err := client.CreateLKENodePool(ctx, 1000, linodego.LKENodePoolCreateOptions{Type: "g6-standard-2", Count: 1, Label: new("Web Pool")})
	require.ErrorContains(t, err, "[label]")

	err = client.DeleteVolume(ctx, 7)
	require.True(t, linodego.ErrHasStatus(err, http.StatusNotImplemented), "the fake has no volumes, and does not claim that this one is gone")
	require.ErrorContains(t, err, "DELETE /v4/volumes/7")
}
