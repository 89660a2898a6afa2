//go:build controlplane

package deploy

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

// The first release's manifests and stored state, and its CRDs.
const (
	release     = "examples/deploy/testdata/c44339f"
	releaseCRDs = "intent/v1alpha1/testdata/crds-v1.yaml"
)

func TestUpgradeFromTheFirstReleasesManifests(t *testing.T) {
	c := newCluster(t, "[nodegroup \"g6-standard-1\"]\nmin-size = 0\nmax-size = 1\n[nodegroup \"g6-standard-2\"]\nmin-size = 0\n")
	c.cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	c.cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1, Tags: []string{"trimtab", "trimtab.dev/order/v1/f76885938263f47c"}})
	c.Kubectl(t, "apply", "-f", releaseCRDs)
	c.Kubectl(t, "apply", "-k", release+"/intent-controller-with-nodes")
	c.Kubectl(t, "wait", "--for=condition=Established", "crd", "--all")
	c.restore(t, filepath.Join(controlplane.Root(t), release, "stored.yaml"))
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		assert.Regexp(check, `( Ready (?s:.*)){2}`, c.Kubectl(t, "get", "nodes"))
	}, timeout, 5*tick)
	c.create(t, fake.Deployment("web", 4, "500m", "128Mi"))
	pods, pools := c.awaitPods(t, "web", 4, "500m"), c.cloud.Pools()
	stored := func() string {
		return c.Kubectl(t, "get", "-A", "-o", "jsonpath={range .items[*]}{.metadata.uid}{.data}{.spec}{.status}{end}", "intents,kpiprofiles,configmaps")
	}
	before := stored()

	c.shell.Write(t, "values.yaml", quickValues+fmt.Sprintf("prometheus: {url: %q}\n", c.prometheus.URL))
	c.follow(t, "deploying.md", "create secret")
	c.follow(t, "upgrading.md", "--take-ownership")
	assert.Equal(t, before, stored())
	assert.NotContains(t, c.Kubectl(t, "-n", "kube-system", "get", "secrets", "-o", "name"), "trimtab-cloud-config-", "the old copy of the token")
	c.Kubectl(t, "patch", "intent", "web", "--dry-run=server", "--warnings-as-errors", "--type=merge", "-p", `{"spec":{"fallbackReplicas":4}}`)
	c.follow(t, "deploying.md", "helm upgrade") // from now on, an upgrade is the usual one

	// Only the old status says that the pods are to have 750m.
	trimtab := c.RunInstalled(t, "kube-system", c.cloud.Env)
	c.awaitReason(t, "web", v1alpha1.ConditionActing, "Active")
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		now := c.readyPods(t, check, "web")
		for name := range pods {
			assert.Equal(check, "750m", now[name], name)
		}
	}, timeout, tick)

	// Only the old record of the groups says that the empty one has this label.
	batch := fake.Deployment("batch", 1, "100m", "128Mi")
	batch.Spec.Template.Spec.NodeSelector = map[string]string{"team": "batch"}
	c.create(t, batch)
	c.awaitPods(t, "batch", 1, "100m")
	require.NoError(t, trimtab.Stop())

	assert.NotContains(t, trimtab.Logs(), "starts cold")
	state, err := c.Client.CoreV1().ConfigMaps("kube-system").Get(t.Context(), "trimtab-autoscaler-state", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Contains(t, state.Data["state.json"], `"leadSeconds":[2`)
	assert.Subset(t, slices.Collect(maps.Keys(c.readyPods(t, t, "web"))), slices.Collect(maps.Keys(pods)))
	assert.Subset(t, c.cloud.Pools(), pools)
}

// restore creates the objects of a list, with their statuses.
func (c *cluster) restore(t *testing.T, path string) {
	c.Kubectl(t, "create", "-f", path)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var list struct{ Items []unstructured.Unstructured }
	require.NoError(t, yaml.Unmarshal(text, &list))
	for _, object := range list.Items {
		if object.Object["status"] != nil {
			whole, err := object.MarshalJSON()
			require.NoError(t, err)
			c.Kubectl(t, "patch", object.GetKind(), object.GetName(), "--subresource=status", "--type=merge", "-p", string(whole))
		}
	}
}
