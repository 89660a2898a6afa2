package fake

import (
	"cmp"
	"net/http"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/discovery"
	clientfake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"

	"github.com/trimtab-go/trimtab/fake/internal/store"
	"github.com/trimtab-go/trimtab/internal/plumbing/metricsapi"
)

// cpuWindow is the span of the metrics API's samples.
const cpuWindow = 15 * time.Second

// CustomWorkload is an object of a custom kind that has a scale subresource.
type CustomWorkload struct {
	// APIVersion and Kind are such as "argoproj.io/v1alpha1" and "Rollout".
	APIVersion, Kind string
	// Namespace is the default one if it is empty.
	Namespace, Name string
	Replicas        int32
	// Selector is the one that its scale states, such as "app=web". It may be empty.
	Selector string
	// Owner is its own controller, if it has one.
	Owner *metav1.OwnerReference
}

func (w CustomWorkload) kind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(w.APIVersion, w.Kind)
}

func (w CustomWorkload) namespace() string { return cmp.Or(w.Namespace, metav1.NamespaceDefault) }

// AddCustom installs the workload's kind, and stores the workload in place of any of its name.
// It adds the owned objects as [Cluster.Add] does, with the workload as their controller, and returns
// that reference. Like an operator, the cluster then passes each write to the workload's scale on to
// the last Deployment, ReplicaSet or StatefulSet among them. Pods that it owns itself are the test's to make.
func (c *Cluster) AddCustom(workload CustomWorkload, owned ...runtime.Object) (owner *metav1.OwnerReference) {
	c.requireExtraAPIs()
	scale := &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: workload.namespace(), Name: workload.Name},
		Spec:       autoscalingv1.ScaleSpec{Replicas: workload.Replicas}, Status: autoscalingv1.ScaleStatus{Selector: workload.Selector},
	}
	if workload.Owner != nil {
		scale.OwnerReferences = []metav1.OwnerReference{*workload.Owner}
	}
	c.api.Do(func() {
		c.extensions.AddCustom(workload.kind(), scale)
		owner = metav1.NewControllerRef(scale, workload.kind())
		for _, each := range owned {
			object := each.DeepCopyObject().(store.Object)
			object.SetOwnerReferences([]metav1.OwnerReference{*owner})
			c.api.Replace(c.tableFor(object), object)
			c.extensions.PassReplicas(owner.UID, c.tableFor(object), object)
		}
	})
	return owner
}

// CustomReplicas returns the replicas in the scale of a workload that AddCustom has stored, or else 0.
func (c *Cluster) CustomReplicas(workload CustomWorkload) (replicas int32) {
	c.api.Do(func() {
		if scale := c.extensions.Custom(workload.kind(), workload.namespace(), workload.Name); scale != nil {
			replicas = scale.Spec.Replicas
		}
	})
	return replicas
}

// SetCPUUse serves the metrics API, in which each container of a running pod uses the cores that use
// returns. A negative number leaves the pod out. Use may call the cluster. Nil removes the API.
func (c *Cluster) SetCPUUse(use func(pod *corev1.Pod, container string) (cores float64)) {
	c.requireExtraAPIs()
	c.api.Do(func() {
		if c.extensions.PodMetrics = nil; use != nil {
			c.extensions.PodMetrics = func(pods []*corev1.Pod) metricsapi.List {
				return metricsapi.ListOf(pods, c.clock.Now(), cpuWindow, use)
			}
		}
	})
}

func (c *Cluster) requireExtraAPIs() {
	if c.extended == nil {
		panic("fake: custom kinds and the metrics API need ClusterOptions.ExtraAPIs")
	}
}

// extendedClient adds the connection through which a real clientset reaches any other API.
type extendedClient struct {
	*clientfake.Clientset
	rest rest.Interface
}

func extend(client *clientfake.Clientset, transport http.RoundTripper) *extendedClient {
	remote, err := discovery.NewDiscoveryClientForConfigAndClient(&rest.Config{QPS: -1}, &http.Client{Transport: transport})
	utilruntime.Must(err)
	return &extendedClient{client, remote.RESTClient()}
}

func (c *extendedClient) Discovery() discovery.DiscoveryInterfaces {
	return extendedDiscovery{c.Clientset.Discovery(), c.rest}
}

type extendedDiscovery struct {
	discovery.DiscoveryInterfaces
	rest rest.Interface
}

func (d extendedDiscovery) RESTClient() rest.Interface { return d.rest }
