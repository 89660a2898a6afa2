package controlplane

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/fake"
)

// LKE is a fake LKE, served on loopback, whose machines join a control plane.
type LKE struct {
	*fake.LKE
	Kubelet *fake.Kubelet
	// Env points a program at it.
	Env []string
}

// StartLKE starts a fake LKE on real time, and a kubelet for its machines whose pods start at once.
func (cp *ControlPlane) StartLKE(t testing.TB, options fake.LKEOptions) *LKE {
	t.Helper()
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	cloud := fake.NewLKE(options)
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	return &LKE{LKE: cloud, Kubelet: cp.StartKubelet(t, fake.KubeletOptions{LKE: cloud}), Env: []string{"LINODE_URL=" + server.URL}}
}

// CloudConfigFile writes a cloud-config for the LKE, followed by more, and returns its path.
func (l *LKE) CloudConfigFile(t testing.TB, more string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(path, []byte(l.CloudConfig()+more), 0o600))
	return path
}

// StartKubelet runs a fake kubelet until the test ends. A control plane needs no more than one.
func (cp *ControlPlane) StartKubelet(t testing.TB, options fake.KubeletOptions) *fake.Kubelet {
	t.Helper()
	kubelet := fake.NewKubelet(cp.Client, options)
	stopped := make(chan error, 1)
	go func() { stopped <- kubelet.Start(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
	return kubelet
}
