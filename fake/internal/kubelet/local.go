package kubelet

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
	"github.com/trimtab-go/trimtab/fake/internal/store"
)

// Local is the API of the in-memory server, for use inside its Do. It serves every node.
func Local(server *apiserver.Server) API {
	return local{server, server.Table(storagev1.SchemeGroupVersion.WithResource("csinodes"))}
}

type local struct {
	server   *apiserver.Server
	csiNodes *store.Table
}

func (l local) Nodes() []*corev1.Node           { return store.List[*corev1.Node](l.server.Nodes) }
func (l local) Pods() []*corev1.Pod             { return store.List[*corev1.Pod](l.server.Pods) }
func (l local) NodeIsGone(string) bool          { return true }
func (l local) UpdatePodStatus(pod *corev1.Pod) { l.server.Pods.Put(pod) }
func (l local) DeletePod(pod *corev1.Pod)       { l.server.Delete(l.server.Pods, pod, new(int64(0))) }

func (l local) CreateNode(node *corev1.Node, csi *storagev1.CSINode) bool {
	l.server.Insert(l.csiNodes, csi)
	l.server.Insert(l.server.Nodes, node)
	return true
}

func (l local) UpdateNode(node *corev1.Node) bool {
	l.server.Nodes.Put(node)
	return true
}

func (l local) DeleteNode(node *corev1.Node) {
	l.server.Nodes.Remove(node)
	l.csiNodes.Remove(node)
}
