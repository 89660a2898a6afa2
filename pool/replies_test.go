package pool_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/testtools/lkefacts"
	"github.com/trimtab-go/trimtab/pool"
)

// These tests bypass the fake, so that a mistake which it shares with the client cannot hide.
// The replies' values are made up, and their fields and types are held to Linode's.

func clientGiven(t *testing.T, schema lkefacts.Schema, reply string) *pool.Client {
	t.Helper()
	require.NoError(t, schema.Check(reply))
	return newClient(t, pool.Options{Transport: always(http.StatusOK, reply)})
}

func pageOfOne(item string) string {
	return `{"data": [` + item + `], "page": 1, "pages": 1, "results": 1}`
}

func TestLinodesPoolIsUnderstood(t *testing.T) {
	const reply = `{"id": 31, "label": "", "type": "g6-standard-2", "count": 2, "locks": [],
		"autoscaler": {"enabled": true, "min": 1, "max": 4},
		"disk_encryption": "enabled", "disks": [{"type": "raw", "size": 2048}],
		"tags": ["shop"], "labels": {"team": "web"}, "taints": [{"key": "team", "value": "web", "effect": "NoExecute"}],
		"nodes": [{"id": "31-a", "status": "ready", "instance_id": 900}, {"id": "31-b", "status": "not_ready", "instance_id": null}]}`
	want := pool.Pool{
		ID: 31, Autoscaled: true, Nodes: []pool.Node{{ID: "31-a", LinodeID: 900, Ready: true}, {ID: "31-b"}},
		Spec: pool.Spec{
			Type: small, Count: 2, DiskEncryption: "enabled", Disks: []pool.Disk{{Type: "raw", SizeMiB: 2048}},
			Tags: []string{"shop"}, Labels: map[string]string{"team": "web"},
			Taints: []corev1.Taint{{Key: "team", Value: "web", Effect: corev1.TaintEffectNoExecute}},
		},
	}
	created, err := clientGiven(t, lkefacts.Pool, reply).Create(t.Context(), oneNode)
	require.NoError(t, err)
	require.Equal(t, want, created)
	listed, err := clientGiven(t, lkefacts.PageOf(lkefacts.Pool), pageOfOne(reply)).List(t.Context())
	require.NoError(t, err)
	require.Equal(t, []pool.Pool{want}, listed)
}

func TestLinodesNewEnterprisePoolIsUnderstood(t *testing.T) {
	empty := lkefacts.EnterprisePool.Without("nodes[]", "disks[]", "tags[]", "taints[]", "labels.*")
	created, err := clientGiven(t, empty, `{"id": 32, "type": "g6-standard-2", "count": 1, "firewall_id": null,
		"k8s_version": "v1.34.2+lke1", "update_strategy": "rolling_update", "disk_encryption": "disabled",
		"autoscaler": {"enabled": false, "min": 1, "max": 1},
		"nodes": [], "disks": [], "tags": [], "taints": [], "labels": {}}`).Create(t.Context(), oneNode)
	require.NoError(t, err)
	require.Equal(t, pool.Pool{ID: 32, Spec: pool.Spec{
		Type: small, Count: 1, DiskEncryption: "disabled", KubernetesVersion: "v1.34.2+lke1", UpdateStrategy: "rolling_update",
	}}, created)
}

func TestLinodesClusterIsUnderstood(t *testing.T) {
	cluster, err := clientGiven(t, lkefacts.Cluster, `{"id": 7, "label": "shop", "tags": ["live"], "status": "ready",
		"region": "eu-west", "tier": "standard", "k8s_version": "1.34", "apl_enabled": false,
		"control_plane": {"high_availability": true},
		"created": "2026-01-05T09:00:00", "updated": "2026-02-05T09:00:00"}`).Cluster(t.Context())
	require.NoError(t, err)
	require.Equal(t, pool.Cluster{ID: clusterID, Region: "eu-west", KubernetesVersion: "1.34"}, cluster)
}

func TestLinodesPlanIsUnderstood(t *testing.T) {
	plans, err := clientGiven(t, lkefacts.PageOf(lkefacts.Plan), pageOfOne(`{"id": "hourly", "label": "Hourly", "class": "gpu",
		"vcpus": 4, "gpus": 1, "memory": 16384, "disk": 51200, "transfer": 0, "network_out": 8000, "successor": null,
		"price": {"hourly": 0.52, "monthly": null}, "region_prices": [{"id": "br-gru", "hourly": 0.728, "monthly": 486}],
		"addons": {"backups": {"price": {"hourly": 0.01, "monthly": 7}, "region_prices": [{"id": "br-gru", "hourly": 0.02, "monthly": 9}]}}}`)).Plans(t.Context())
	require.NoError(t, err)
	require.Equal(t, []pool.Plan{{
		ID: "hourly", Class: "gpu", CPUs: 4, GPUs: 1, MemoryMiB: 16384, DiskMiB: 51200,
		Price: pool.Price{Hourly: 0.52}, RegionPrices: map[string]pool.Price{"br-gru": {Hourly: 0.728, Monthly: 486}},
	}}, plans)
}
