package fakelke_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// A lint rule sees only direct imports, but client-go could also arrive through pool or nodegroup/lke.
func TestCompilesNoClientGo(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "trimtab/nodegroup/lke\n")
	require.NotContains(t, string(packages), "k8s.io/client-go")
}
