package kubelet

import (
	"cmp"
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
)

const (
	heartbeat     = 10 * time.Second
	leaseDuration = 4 * heartbeat
)

// Remote is the API of a real server. It serves only the nodes that carry Annotation,
// so that it can do no harm to real ones.
type Remote struct {
	ctx    context.Context // for the Remote's requests, as its methods take no context
	client kubernetes.Interface
	nodes  corelisters.NodeLister
	pods   corelisters.PodLister

	served   sets.Set[string]
	lastBeat time.Time
}

// NewRemote reads from the factory, which the caller then starts.
func NewRemote(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory) *Remote {
	core := factory.Core().V1()
	return &Remote{ctx: ctx, client: client, nodes: core.Nodes().Lister(), pods: core.Pods().Lister(), served: sets.New[string]()}
}

// Nodes implements API.
func (r *Remote) Nodes() []*corev1.Node {
	nodes, _ := r.nodes.List(labels.Everything()) // a lister cannot fail
	nodes = slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return node.Annotations[Annotation] == "" })
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, node := range nodes {
		r.served.Insert(node.Name)
	}
	return nodes
}

// Pods implements API.
func (r *Remote) Pods() []*corev1.Pod {
	pods, _ := r.pods.List(labels.Everything()) // a lister cannot fail
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

// NodeIsGone implements API. It asks the server, as the cache may lag behind a new node of an old name.
func (r *Remote) NodeIsGone(name string) bool {
	if !r.served.Has(name) {
		return false
	}
	_, err := r.client.CoreV1().Nodes().Get(r.ctx, name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

// CreateNode implements API.
func (r *Remote) CreateNode(node *corev1.Node, csi *storagev1.CSINode) bool {
	node, err := r.client.CoreV1().Nodes().Create(r.ctx, node, metav1.CreateOptions{})
	if !r.succeeded(err, "create a node") {
		return false
	}
	csi.OwnerReferences = ownedBy(node)
	_, err = r.client.StorageV1().CSINodes().Create(r.ctx, csi, metav1.CreateOptions{})
	r.succeeded(err, "create a CSINode")
	return true
}

// UpdateNode implements API.
func (r *Remote) UpdateNode(node *corev1.Node) bool {
	nodes := r.client.CoreV1().Nodes()
	if old, err := r.nodes.Get(node.Name); err != nil || !equality.Semantic.DeepEqual(&old.Status, &node.Status) {
		updated, err := nodes.UpdateStatus(r.ctx, node, metav1.UpdateOptions{})
		if !r.succeeded(err, "update a node's status") {
			return false
		}
		node.ResourceVersion = updated.ResourceVersion
	}
	_, err := nodes.Update(r.ctx, node, metav1.UpdateOptions{})
	return r.succeeded(err, "update a node")
}

// DeleteNode implements API.
func (r *Remote) DeleteNode(node *corev1.Node) {
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(node.UID))}
	r.succeeded(r.client.CoreV1().Nodes().Delete(r.ctx, node.Name, options), "delete a node")
}

// UpdatePodStatus implements API.
func (r *Remote) UpdatePodStatus(pod *corev1.Pod) {
	_, err := r.client.CoreV1().Pods(pod.Namespace).UpdateStatus(r.ctx, pod, metav1.UpdateOptions{})
	r.succeeded(err, "update a pod's status")
}

// DeletePod implements API.
func (r *Remote) DeletePod(pod *corev1.Pod) {
	options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
	r.succeeded(r.client.CoreV1().Pods(pod.Namespace).Delete(r.ctx, pod.Name, options), "delete a pod")
}

// KeepAlive renews the Leases of ready nodes, for a control plane that watches them,
// and lifts the taint of a new node, for one that does not.
func (r *Remote) KeepAlive(now time.Time) {
	beat := now.Sub(r.lastBeat) >= heartbeat
	if beat {
		r.lastBeat = now
	}
	for _, node := range r.Nodes() {
		if !apiserver.NodeIsReady(node) {
			continue
		}
		if slices.ContainsFunc(node.Spec.Taints, isNotReadyTaint) {
			next := *node
			next.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), isNotReadyTaint)
			r.UpdateNode(&next)
		}
		if beat {
			r.renewLease(node, now)
		}
	}
}

func (r *Remote) renewLease(node *corev1.Node, now time.Time) {
	leases := r.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	spec := coordinationv1.LeaseSpec{
		HolderIdentity: &node.Name, LeaseDurationSeconds: new(int32(leaseDuration.Seconds())), RenewTime: new(metav1.NewMicroTime(now)),
	}
	lease, err := leases.Get(r.ctx, node.Name, metav1.GetOptions{})
	if err == nil {
		lease.Spec = spec
		_, err = leases.Update(r.ctx, lease, metav1.UpdateOptions{})
	} else if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: node.Name, OwnerReferences: ownedBy(node)}, Spec: spec}
		_, err = leases.Create(r.ctx, lease, metav1.CreateOptions{})
	}
	r.succeeded(err, "renew a node's Lease")
}

func ownedBy(node *corev1.Node) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
}

// succeeded logs an error, unless a stale cache explains it.
func (r *Remote) succeeded(err error, action string) bool {
	stale := apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err)
	if err != nil && !stale && r.ctx.Err() == nil {
		klog.FromContext(r.ctx).Error(err, "The fake kubelet could not "+action)
	}
	return err == nil
}
