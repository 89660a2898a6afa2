package app

import (
	"context"
	"flag"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func TestCommandLine(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("LINODE_TOKEN", "")
	dir := t.TempDir()
	for name, text := range map[string]string{
		"good": "[global]\nlinode-token=hunter2\nlke-cluster-id=7\n",
		"bad":  "[global]\nlinode-token=hunter2\nlke-cluster-id=seven\ncolour=red\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	t.Chdir(dir)
	for _, test := range []struct {
		args string
		code int
		says []string
	}{
		{"--check-config --cloud-config=good --cloud-provider=linode --expander=random --stderrthreshold=info --leader-elect=false", 0, nil},
		{"--check-config --cloud-config=bad", 1, []string{"lke-cluster-id", "colour"}},
		{"--check-config --cloud-config=missing", 1, []string{"missing"}},
		{"--check-config", 1, []string{"--cloud-config is required"}},
		{"--cloud-config=good", 1, []string{"--kubeconfig"}},
		{"--cloud-provider=aws --max-nodes-total=-1", 1, []string{"--cloud-provider", "--max-nodes-total"}},
		{"--balance-similar-node-groups", 2, []string{"balance-similar-node-groups"}},
	} {
		var output strings.Builder
		assert.Equal(t, test.code, Program{}.Execute(t.Context(), strings.Fields(test.args), &output, &output), test.args)
		for _, want := range test.says {
			assert.Contains(t, output.String(), want, test.args)
		}
		assert.NotContains(t, output.String(), "hunter2")
	}
}

func TestConfigureGetsTheFlagsAndItsChangesAreUsed(t *testing.T) {
	cloud := fake.NewLKE(fake.LKEOptions{})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	cluster := fake.NewCluster(fake.ClusterOptions{LKE: cloud})
	cluster.Add(fake.Deployment("batch", 5, "1", "128Mi"))
	cluster.Step()
	server := httptest.NewServer(cloud)
	defer server.Close()
	t.Setenv("LINODE_URL", server.URL)
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("cloud", []byte(cloud.CloudConfig()), 0o600))
	require.NoError(t, os.WriteFile("kube", []byte("current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: '"+server.URL+"'}}]"), 0o600))

	var fewer int
	program := Program{
		Flags: func(set *flag.FlagSet) { set.IntVar(&fewer, "fewer", 0, "") },
		Configure: func(_ context.Context, config *Config) error {
			config.Client, config.Options.MaxNodesTotal = cluster.Client(), config.Options.MaxNodesTotal-fewer
			return nil
		},
	}
	ctx, stop := context.WithCancel(t.Context())
	exit := make(chan int)
	go func() {
		exit <- program.Execute(ctx, strings.Fields("--cloud-config=cloud --kubeconfig=kube --address= --max-nodes-total=4 --fewer=2"), t.Output(), t.Output())
	}()
	assert.Eventually(t, func() bool {
		// The status is written once a scan has acted.
		_, err := cluster.Client().CoreV1().ConfigMaps("kube-system").Get(ctx, "cluster-autoscaler-status", metav1.GetOptions{})
		return err == nil
	}, time.Minute, 20*time.Millisecond)
	stop()
	assert.Zero(t, <-exit)
	assert.Len(t, cloud.Pools(), 2)
}
