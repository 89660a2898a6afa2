package daemon

import (
	"errors"
	"flag"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
)

// The default limits on requests to the API server.
const (
	DefaultQPS   = 50
	DefaultBurst = 100
)

// KubeFlags say how to reach the API server.
type KubeFlags struct {
	Kubeconfig string
	QPS        float64
	Burst      int
}

// AddKubeFlags defines --kubeconfig, --kube-client-qps and --kube-client-burst.
func AddKubeFlags(flags *flag.FlagSet) *KubeFlags {
	k := &KubeFlags{}
	flags.StringVar(&k.Kubeconfig, "kubeconfig", "", "kubeconfig `file`; without one, the pod's service account is used")
	flags.Float64Var(&k.QPS, "kube-client-qps", DefaultQPS, "requests a second to the API server")
	flags.IntVar(&k.Burst, "kube-client-burst", DefaultBurst, "requests to the API server in one burst")
	return k
}

// Connect returns a client and its configuration, with no network.
func (k *KubeFlags) Connect() (*rest.Config, kubernetes.Interface, error) {
	config, err := k.Config()
	if err != nil {
		return nil, nil, err
	}
	return NewClient(config)
}

// Config returns what the flags describe. It never falls back on $KUBECONFIG or
// ~/.kube/config: a program that deletes machines must not guess its cluster.
func (k *KubeFlags) Config() (*rest.Config, error) {
	if !(k.QPS > 0) {
		return nil, fmt.Errorf("--kube-client-qps must be above 0, not %v", k.QPS)
	}
	if k.Burst < 1 {
		return nil, fmt.Errorf("--kube-client-burst must be at least 1, not %d", k.Burst)
	}
	config, err := k.load()
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = float32(k.QPS), k.Burst
	return config, nil
}

// NewClient returns a client that sends no write of a former leader, and a copy of the
// configuration that makes more such clients.
func NewClient(config *rest.Config) (*rest.Config, kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.Wrap(fence.Transport)
	builtIn := rest.CopyConfig(config)
	builtIn.ContentType = runtime.ContentTypeProtobuf
	builtIn.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	client, err := kubernetes.NewForConfig(builtIn)
	if err != nil {
		return nil, nil, fmt.Errorf("create the Kubernetes client: %w", err)
	}
	return config, client, nil
}

func (k *KubeFlags) load() (*rest.Config, error) {
	if k.Kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if errors.Is(err, rest.ErrNotInCluster) {
			return nil, errors.New("not running in a cluster: pass --kubeconfig")
		}
		if err != nil {
			return nil, fmt.Errorf("read the pod's service account: %w", err)
		}
		return config, nil
	}
	// clientcmd's deferred loader is not used, as it falls back on the in-cluster configuration if the file is empty.
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: k.Kubeconfig}).Load()
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("it has no current context with a server")
	}
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig %s: %w", k.Kubeconfig, err)
	}
	return config, nil
}
