package autoscaler

import (
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// cacheLag is the longest that an informer is expected to trail a write.
const cacheLag = time.Minute

// recentWrites keeps a scan from repeating what an earlier one did, while the caches do not show it yet.
type recentWrites struct {
	mu      sync.Mutex
	nodes   map[string]writtenNode
	evicted map[types.UID]time.Time
}

type writtenNode struct {
	*corev1.Node
	at time.Time
}

func newRecentWrites() *recentWrites {
	return &recentWrites{nodes: map[string]writtenNode{}, evicted: map[types.UID]time.Time{}}
}

func (r *recentWrites) expire(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.nodes, func(_ string, n writtenNode) bool { return now.Sub(n.at) > cacheLag })
	maps.DeleteFunc(r.evicted, func(_ types.UID, at time.Time) bool { return now.Sub(at) > cacheLag })
}

func (r *recentWrites) wroteNode(now time.Time, node *corev1.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes[node.Name] = writtenNode{node, now}
}

// latest returns the cached node, or what was written over it since.
func (r *recentWrites) latest(cached *corev1.Node) *corev1.Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	if written, ok := r.nodes[cached.Name]; ok {
		if order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, written.ResourceVersion); err == nil && order < 0 {
			return written.Node
		}
	}
	return cached
}

func (r *recentWrites) evictedPod(now time.Time, pod *corev1.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.evicted[pod.UID] = now
}

func (r *recentWrites) wasEvicted(pod *corev1.Pod) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, evicted := r.evicted[pod.UID]
	return evicted && pod.UID != ""
}
