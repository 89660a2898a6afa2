package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
