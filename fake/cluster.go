package fake

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	clientfake "k8s.io/client-go/kubernetes/fake"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
	"github.com/trimtab-go/trimtab/fake/internal/kubelet"
	"github.com/trimtab-go/trimtab/fake/internal/scheduler"
	"github.com/trimtab-go/trimtab/fake/internal/store"
	"github.com/trimtab-go/trimtab/fake/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	// advanceStep is how far Advance moves the clock between steps.
	advanceStep = 15 * time.Second
	// maxRounds bounds one Step, in case objects never settle.
	maxRounds = 10_000
)

// ClusterOptions configures a Cluster. The zero value works.
type ClusterOptions struct {
	// Clock defaults to the LKE's, or else to a new one.
	Clock *Clock
	// LKE, if set, gives the cluster a node for each of its machines.
	LKE *LKE
	// Provider is any other cloud. Each Step refreshes it, and gives each of its running
	// instances a node like the group's template. It cannot be used with LKE.
	Provider nodegroup.Provider
	// PodStartup is how long a pod takes from being bound to being ready. See also [WithStartup].
	PodStartup time.Duration
	// PodShutdown is how long a deleted pod takes to end, if its grace period allows.
	PodShutdown time.Duration
	// ExtraAPIs lets Client reach custom kinds and the metrics API, which [Cluster.AddCustom] and
	// [Cluster.SetCPUUse] need. The client is then no longer client-go's own fake Clientset.
	ExtraAPIs bool
}

// Cluster is an in-memory Kubernetes cluster that moves only when it is stepped.
// It starts no goroutine, and the same calls always give the same objects.
// It is safe for concurrent use.
type Cluster struct {
	clock     *Clock
	cloud     machineSource // nil if there is none
	api       *apiserver.Server
	client    *clientfake.Clientset
	informers informers.SharedInformerFactory
	// extended is the client with the extensions, or nil.
	extended   *extendedClient
	extensions *apiserver.Extensions

	workloads  *workload.Controllers
	scheduler  *scheduler.Scheduler
	kubelet    *kubelet.Kubelet
	inputs     []*store.Table
	settled    uint64 // the revision of the inputs when the last Step ended
	registered uint64 // the revision of the cloud then
}

// NewCluster returns an empty cluster. It panics if options has both an LKE and a Provider.
func NewCluster(options ClusterOptions) *Cluster {
	cloud, err := newMachineSource(options.LKE, options.Provider)
	utilruntime.Must(err)
	c := &Cluster{clock: options.Clock, cloud: cloud, client: clientfake.NewSimpleClientset()}
	if c.clock == nil && options.LKE != nil {
		c.clock, _ = options.LKE.Clock().(*Clock)
	}
	if c.clock == nil {
		c.clock = NewClock()
	}
	scheme := runtime.NewScheme()
	utilruntime.Must(clientfake.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	c.api = apiserver.New(c.clock, scheme)
	c.api.Serve(&c.client.Fake)
	c.extensions = apiserver.NewExtensions(c.api)
	if options.ExtraAPIs {
		c.extended = extend(c.client, c.extensions)
	}
	c.ResetInformers()
	c.workloads = workload.New(c.api)
	c.kubelet = kubelet.New(kubelet.Local(c.api), c.clock, kubelet.Timing{Startup: options.PodStartup, Shutdown: options.PodShutdown})
	for _, kind := range steppedKinds() {
		c.inputs = append(c.inputs, c.tableFor(kind))
	}
	return c
}

// Clock returns the cluster's clock.
func (c *Cluster) Clock() *Clock { return c.clock }

// Client returns a client with the API server's rules: resource versions, generations,
// patches, graceful deletion, LimitRanges and ResourceQuotas for pods, and the status,
// scale, resize and eviction subresources.
func (c *Cluster) Client() kubernetes.Interface {
	if c.extended != nil {
		return c.extended
	}
	return c.client
}

// Step does all that Kubernetes would by the clock's time: it registers and removes nodes,
// runs the workload controllers, binds pods, and starts, resizes and ends them.
func (c *Cluster) Step() {
	var machines []kubelet.Machine
	var revision uint64
	if c.cloud != nil {
		// A provider may use the cluster's client, so it is asked outside the lock.
		machines, revision = c.cloud.machines(context.Background())
	}
	c.api.Do(func() {
		if revision == c.registered && c.revision() == c.settled && !c.kubelet.IsDue() && !c.workloads.IsDue() {
			c.api.SyncQuotas() // They also count objects that give Step no other work.
			return
		}
		// A concurrent Step may have seen the cloud later than this one did.
		if revision >= c.registered {
			c.registered = revision
			c.kubelet.Register(machines)
		}
		for range maxRounds {
			c.settled = c.revision()
			c.kubelet.SyncPods()
			c.workloads.Sync()
			c.scheduler.Sync()
			if c.revision() == c.settled {
				break
			}
		}
		// No round reads these statuses, so they are written once, and leave no work behind.
		settled := c.revision() == c.settled
		c.api.SyncBudgets()
		c.api.SyncQuotas()
		if settled {
			c.settled = c.revision()
		}
	})
}

func (c *Cluster) revision() (latest uint64) {
	for _, table := range c.inputs {
		latest = max(latest, table.Revision())
	}
	return latest
}

// Advance lets d pass, 15 seconds at a time. After each move of the clock it calls
// Step and then each function, which typically steps a controller.
func (c *Cluster) Advance(d time.Duration, each ...func()) {
	for ; d > 0; d -= advanceStep {
		c.clock.Step(min(d, advanceStep))
		c.Step()
		for _, f := range each {
			f()
		}
	}
}

// Add stores copies of objects, with their status, in place of any of the same name.
// It is no request, so Intercept does not see it. It panics on a kind that is neither
// built into Kubernetes nor an Intent or KPIProfile.
func (c *Cluster) Add(objects ...runtime.Object) {
	c.api.Do(func() {
		for _, obj := range objects {
			c.api.Replace(c.tableFor(obj), obj.DeepCopyObject().(store.Object))
		}
	})
}

func (c *Cluster) tableFor(obj runtime.Object) *store.Table {
	table, err := c.api.TableFor(obj)
	utilruntime.Must(err)
	return table
}

// Pods returns every pod, sorted by namespace and name. Do not modify them.
func (c *Cluster) Pods() []*corev1.Pod { return listOf[*corev1.Pod](c, c.api.Pods) }

// Nodes returns every node, sorted by name. Do not modify them.
func (c *Cluster) Nodes() []*corev1.Node { return listOf[*corev1.Node](c, c.api.Nodes) }

// ReadyPods returns the pods with the label app=name that are ready and not being deleted.
func (c *Cluster) ReadyPods(name string) []*corev1.Pod {
	var ready []*corev1.Pod
	for _, pod := range c.Pods() {
		if pod.Labels[appLabel] == name && apiserver.IsActive(pod) && apiserver.IsReady(pod) {
			ready = append(ready, pod)
		}
	}
	return ready
}

func listOf[T store.Object](c *Cluster, table *store.Table) (objects []T) {
	c.api.Do(func() { objects = store.List[T](table) })
	return objects
}

// Request is a call to the Kubernetes API, in the terms of RBAC.
type Request struct {
	// Verb is get, list, watch, create, update, patch, delete or delete-collection.
	Verb string
	// Resource and Subresource are such as "pods" and "eviction".
	Resource, Subresource string
	Namespace, Name       string
}

// Intercept has hook see every request of Client and Intents before it is served,
// until remove is called. If hook returns an error, the request fails with it.
// Step and the informers make no requests.
func (c *Cluster) Intercept(hook func(Request) error) (remove func()) {
	return c.api.Intercept(apiserver.Before, func(r apiserver.Request) error { return hook(Request(r)) })
}

// InterceptReplies is like Intercept, but hook runs after a request has taken effect:
// an error stands for a lost reply.
func (c *Cluster) InterceptReplies(hook func(Request) error) (remove func()) {
	return c.api.Intercept(apiserver.After, func(r apiserver.Request) error { return hook(Request(r)) })
}

// SetAdmission has webhook see each pod that is created or resized, in place of any
// earlier webhook. It may change the pod, or refuse it with an error. Old is nil for a
// new pod. It must not call the cluster. Nil removes it.
func (c *Cluster) SetAdmission(webhook func(old, pod *corev1.Pod) error) {
	// Pods that were refused are tried again at the next Step.
	c.api.Do(func() { c.api.Webhook, c.settled = webhook, 0 })
}

// Crash describes a container's failure.
type Crash struct {
	// Container defaults to the pod's first.
	Container string
	// Reason is such as "OOMKilled". The default is "Error".
	Reason string
	// For is how long the container stays down before it restarts. If the pod's restart
	// policy is Never, the pod fails instead.
	For time.Duration
}

// Crash has a container of a running pod fail now. It shows at the next Step.
func (c *Cluster) Crash(namespace, pod string, crash Crash) (err error) {
	c.api.Do(func() { err = c.kubelet.Crash(namespace, pod, kubelet.Crash(crash)) })
	return err
}

// SetNodeReady makes a node fail or recover. A failed node gets no new pods, and its own
// are unready and cannot finish terminating.
func (c *Cluster) SetNodeReady(name string, ready bool) (err error) {
	c.api.Do(func() {
		node := store.Get[*corev1.Node](c.api.Nodes, "", name)
		if node == nil {
			err = fmt.Errorf("there is no node %q", name)
		} else if apiserver.NodeIsReady(node) != ready {
			c.api.Nodes.Put(kubelet.WithReadiness(node, ready, c.api.Now()))
		}
	})
	return err
}
