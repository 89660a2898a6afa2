// Package kubelet does what the machines of a cluster would: it registers their
// nodes, and starts, resizes and ends their pods. It runs on the fake API or a real one.
package kubelet

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
	"github.com/trimtab-go/trimtab/fake/internal/store"
)

// API is what a Kubelet needs of a cluster. A write may fail unnoticed: the next
// sync sees that it is still to be done. Objects are shared, and never modified.
type API interface {
	// Nodes and Pods are sorted.
	Nodes() []*corev1.Node
	Pods() []*corev1.Pod
	// NodeIsGone reports whether a node that Nodes leaves out is known not to exist.
	NodeIsGone(name string) bool

	// CreateNode and UpdateNode report whether they succeeded.
	CreateNode(node *corev1.Node, csi *storagev1.CSINode) bool
	UpdateNode(node *corev1.Node) bool
	DeleteNode(node *corev1.Node)
	UpdatePodStatus(pod *corev1.Pod)
	// DeletePod deletes with no grace period.
	DeletePod(pod *corev1.Pod)
}

// Timing is how long pods take.
type Timing struct {
	Startup, Shutdown time.Duration
}

// Kubelet serves every node of an API. It is not safe for concurrent use.
type Kubelet struct {
	api    API
	clock  clock.PassiveClock
	timing Timing

	applied map[string]*corev1.Node // by name, the machine's node as last registered
	crashes map[types.UID]*crash
	now     metav1.Time
	alarm   store.Alarm
}

// New returns a kubelet.
func New(api API, clk clock.PassiveClock, timing Timing) *Kubelet {
	return &Kubelet{api: api, clock: clk, timing: timing, crashes: map[types.UID]*crash{}}
}

// IsDue reports whether SyncPods has work to do although no object has changed.
func (k *Kubelet) IsDue() bool { return len(k.crashes) > 0 || k.alarm.IsDue(k.clock.Now()) }

// reached reports whether a time has come, and otherwise remembers to come back for it.
func (k *Kubelet) reached(t time.Time) bool { return k.alarm.Reached(t, k.now.Time) }

// host is a node with its pods.
type host struct {
	node *corev1.Node
	pods []*corev1.Pod
}

// SyncPods brings every bound pod up to date.
func (k *Kubelet) SyncPods() {
	k.now, k.alarm = metav1.NewTime(k.clock.Now()), store.Alarm{}
	nodes, pods := k.api.Nodes(), k.api.Pods()
	hosts := make([]host, len(nodes))
	byName := make(map[string]*host, len(nodes))
	for i, node := range nodes {
		hosts[i].node = node
		byName[node.Name] = &hosts[i]
	}
	for _, pod := range pods {
		switch h := byName[pod.Spec.NodeName]; {
		case h != nil && !apiserver.IsTerminal(pod):
			h.pods = append(h.pods, pod)
		case h == nil && pod.Spec.NodeName != "" && k.api.NodeIsGone(pod.Spec.NodeName):
			k.api.DeletePod(pod)
		}
	}
	for i := range hosts {
		k.syncHost(&hosts[i])
	}
	k.forgetCrashes(pods)
}

func (k *Kubelet) syncHost(h *host) {
	alive := apiserver.NodeIsReady(h.node)
	for i, pod := range h.pods {
		switch {
		case pod.DeletionTimestamp != nil:
			if alive && k.reached(k.endOf(pod)) {
				k.api.DeletePod(pod)
			}
		case alive:
			h.pods[i] = k.run(h, pod)
		case apiserver.IsReady(pod):
			next := *pod
			k.setReady(&next, false)
			k.api.UpdatePodStatus(&next)
		}
	}
}

// endOf is when a deleted pod has shut down, or is killed.
func (k *Kubelet) endOf(pod *corev1.Pod) time.Time {
	grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
	return pod.DeletionTimestamp.Add(min(k.timing.Shutdown-grace, 0))
}
