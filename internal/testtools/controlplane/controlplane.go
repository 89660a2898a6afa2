// Package controlplane runs a real Kubernetes control plane on loopback for a test,
// with the fake LKE for its machines. Tests that use it carry the build tag
// controlplane, and .ci/control-plane runs them.
package controlplane

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const (
	startTimeout = 2 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// ControlPlane is etcd, an API server, a scheduler and a controller manager. Nothing watches
// the health of its nodes, and a new node is not tainted as unready.
type ControlPlane struct {
	// Client, Intents, Config and the file Kubeconfig are the administrator's.
	Client     kubernetes.Interface
	Intents    v1alpha1.Interface
	Config     *rest.Config
	Kubeconfig string

	// APIServer can be sent SIGSTOP and SIGCONT, to make an outage.
	APIServer *Process
	// WebhookAddress is where the API server calls the webhook of the last Deploy that had one.
	WebhookAddress string
	// MayDeny lists the resources, such as "pods/eviction", that a test expects RBAC to deny.
	MayDeny []string

	dir   string
	users sync.Map // by kubeconfig
}

// Start returns a control plane that is ready for pods in the default namespace. It ends with the test.
func Start(t testing.TB) *ControlPlane {
	t.Helper()
	cp := &ControlPlane{dir: t.TempDir()}
	address, token := FreeAddress(t), rand.Text()
	cp.Config = &rest.Config{Host: "https://" + address, BearerToken: token, QPS: 500, Burst: 1000}
	cp.Config.CAData = cp.writeCredentials(t, token)
	cp.Kubeconfig = cp.writeKubeconfig(t, token)
	var err error
	cp.Client, err = kubernetes.NewForConfig(cp.Config)
	require.NoError(t, err)
	cp.Intents, err = v1alpha1.NewForConfig(cp.Config)
	require.NoError(t, err)

	etcd, etcdURL := cp.startEtcd(t)
	cp.APIServer = cp.startAPIServer(t, address, etcdURL)
	await(t, "the API server", func(ctx context.Context) error {
		return cp.Client.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	}, etcd, cp.APIServer)

	common := []string{"--kubeconfig=" + cp.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"}
	scheduler := startServer(t, "kube-scheduler", common...)
	manager := startServer(t, "kube-controller-manager", append(common,
		"--controllers=*,-node-lifecycle-controller", "--flex-volume-plugin-dir="+cp.path("flex"),
		"--service-account-private-key-file="+cp.path("accounts.key"), "--root-ca-file="+cp.path("server.crt"))...)
	await(t, "the default service account", func(ctx context.Context) error {
		_, err := cp.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	}, scheduler, manager)
	return cp
}

func (cp *ControlPlane) path(name string) string { return filepath.Join(cp.dir, name) }

// writeCredentials returns the server's certificate.
func (cp *ControlPlane) writeCredentials(t testing.TB, adminToken string) []byte {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	accountsKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)
	for name, content := range map[string][]byte{
		"server.crt": certificate, "server.key": key, "accounts.key": accountsKey,
		"tokens.csv": []byte(adminToken + ",admin,1,system:masters\n"), "audit.yaml": []byte(auditPolicy),
	} {
		require.NoError(t, os.WriteFile(cp.path(name), content, 0o600))
	}
	return certificate
}

func (cp *ControlPlane) writeKubeconfig(t testing.TB, token string) string {
	const name = "test"
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: cp.Config.Host, CertificateAuthorityData: cp.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path))
	return path
}

func (cp *ControlPlane) startEtcd(t testing.TB) (_ *Process, url string) {
	url, peer := "http://"+FreeAddress(t), "http://"+FreeAddress(t)
	return startServer(t, "etcd", "--data-dir="+cp.path("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer), url
}

func (cp *ControlPlane) startAPIServer(t testing.TB, address, etcdURL string) *Process {
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	return startServer(t, "kube-apiserver", "--etcd-servers="+etcdURL,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--tls-cert-file="+cp.path("server.crt"), "--tls-private-key-file="+cp.path("server.key"),
		"--token-auth-file="+cp.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://"+address, "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-key-file="+cp.path("accounts.key"), "--service-account-signing-key-file="+cp.path("accounts.key"),
		"--disable-admission-plugins=TaintNodesByCondition", "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--audit-policy-file="+cp.path("audit.yaml"), "--audit-log-path="+cp.path("audit.log"))
}

func startServer(t testing.TB, name string, args ...string) *Process {
	t.Helper()
	return start(t, program(t, name), nil, serverLogLines, args...)
}

// await waits until check passes, and fails early if a process that it depends on exits.
func await(t testing.TB, what string, check func(context.Context) error, needs ...*Process) {
	t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(t.Context(), pollInterval, startTimeout, true, func(ctx context.Context) (bool, error) {
		for _, p := range needs {
			require.True(t, p.Running(), "%s exited while waiting for %s", p.name, what)
		}
		last = check(ctx)
		return last == nil, nil
	})
	require.NoError(t, err, "waiting for %s: %v", what, last)
}
