package fake

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/fake/internal/kubelet"
	"github.com/trimtab-go/trimtab/nodegroup"
)

const kubeletInterval = 100 * time.Millisecond

// KubeletOptions configures a Kubelet. Its fields are those of [ClusterOptions], in real time.
type KubeletOptions struct {
	LKE                     *LKE
	Provider                nodegroup.Provider
	PodStartup, PodShutdown time.Duration
}

// Kubelet stands in for the machines of a real control plane that has none, as Step does
// in a Cluster. It registers the cloud's nodes, and starts, resizes and ends the pods on
// them and on nodes made by [Node]. It touches no other node or pod.
type Kubelet struct {
	client  kubernetes.Interface
	options KubeletOptions
	calls   chan func(*kubelet.Kubelet)
}

// NewKubelet returns a Kubelet for the cluster behind client.
func NewKubelet(client kubernetes.Interface, options KubeletOptions) *Kubelet {
	return &Kubelet{client: client, options: options, calls: make(chan func(*kubelet.Kubelet))}
}

// Start runs until ctx ends, and then returns nil. It logs failed requests, and tries them again.
func (k *Kubelet) Start(ctx context.Context) error {
	source, err := newMachineSource(k.options.LKE, k.options.Provider)
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(k.client, 0)
	defer factory.Shutdown()
	api := kubelet.NewRemote(ctx, k.client, factory)
	factory.StartWithContext(ctx)
	factory.WaitForCacheSyncWithContext(ctx)

	agent := kubelet.New(api, clock.RealClock{}, kubelet.Timing{Startup: k.options.PodStartup, Shutdown: k.options.PodShutdown})
	wait.NonSlidingUntilWithContext(ctx, func(context.Context) {
		select {
		case call := <-k.calls:
			call(agent)
		default:
		}
		if source != nil {
			if machines, revision := source.machines(ctx); revision > 0 {
				agent.Register(machines)
			}
		}
		api.KeepAlive(time.Now())
		agent.SyncPods()
	}, kubeletInterval)
	return nil
}

// Crash has a container of a running pod fail now. It waits for Start to be running.
func (k *Kubelet) Crash(ctx context.Context, namespace, pod string, crash Crash) error {
	result := make(chan error, 1)
	select {
	case k.calls <- func(agent *kubelet.Kubelet) { result <- agent.Crash(namespace, pod, kubelet.Crash(crash)) }:
		return <-result
	case <-ctx.Done():
		return ctx.Err()
	}
}
