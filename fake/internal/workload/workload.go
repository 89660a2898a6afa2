// Package workload stands in for the controller manager: it keeps the pods of
// Deployments, ReplicaSets, StatefulSets, DaemonSets and Jobs as their specs ask.
package workload

import (
	"hash/fnv"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
	"github.com/trimtab-go/trimtab/fake/internal/store"
)

// maxHashes bounds the cache of template hashes.
const maxHashes = 1 << 14

// Controllers run the workloads of one cluster.
type Controllers struct {
	api    *apiserver.Server
	hashes map[types.UID]templateHash
	jobs   map[types.UID]*jobRecord
	alarm  store.Alarm
}

type templateHash struct {
	generation int64
	value      string
}

// New returns the controllers for a server.
func New(api *apiserver.Server) *Controllers {
	return &Controllers{api: api, hashes: map[types.UID]templateHash{}}
}

// IsDue reports whether Sync has work to do although no object has changed.
func (c *Controllers) IsDue() bool { return c.alarm.IsDue(c.api.Now().Time) }

func (c *Controllers) reached(t time.Time) bool { return c.alarm.Reached(t, c.api.Now().Time) }

// Sync takes every workload one move towards its spec. Call it inside Do, until it writes nothing.
func (c *Controllers) Sync() {
	c.alarm = store.Alarm{}
	pods := byOwner[*corev1.Pod](c.api.Pods)
	sets := byOwner[*appsv1.ReplicaSet](c.api.ReplicaSets)
	for _, deployment := range store.List[*appsv1.Deployment](c.api.Deployments) {
		c.syncDeployment(deployment, sets[deployment.UID], pods)
	}
	for _, set := range store.List[*appsv1.ReplicaSet](c.api.ReplicaSets) {
		c.syncReplicaSet(set, pods[set.UID])
	}
	for _, set := range store.List[*appsv1.StatefulSet](c.api.StatefulSets) {
		c.syncStatefulSet(set, pods[set.UID])
	}
	for _, set := range store.List[*appsv1.DaemonSet](c.api.DaemonSets) {
		c.syncDaemonSet(set, pods[set.UID])
	}
	c.syncJobs(pods)
}

func byOwner[T store.Object](table *store.Table) map[types.UID][]T {
	owned := map[types.UID][]T{}
	for _, obj := range store.List[T](table) {
		if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
			owned[ref.UID] = append(owned[ref.UID], obj)
		}
	}
	return owned
}

// hash identifies the revision of an owner's template.
func (c *Controllers) hash(owner store.Object, template *corev1.PodTemplateSpec) string {
	if known, ok := c.hashes[owner.GetUID()]; ok && known.generation == owner.GetGeneration() {
		return known.value
	}
	if len(c.hashes) >= maxHashes {
		clear(c.hashes)
	}
	// Marshalling a quantity caches its text, so it is done on a copy.
	encoded, err := template.DeepCopy().Marshal()
	utilruntime.Must(err)
	sum := fnv.New64a()
	sum.Write(encoded)
	value := store.Suffix(sum.Sum64()) + store.Suffix(sum.Sum64()>>32)
	c.hashes[owner.GetUID()] = templateHash{owner.GetGeneration(), value}
	return value
}

func ownedBy(owner store.Object, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
}

func newPod(owner store.Object, kind string, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), GenerateName: owner.GetName() + "-",
			Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
			OwnerReferences: ownedBy(owner, kind),
		},
		Spec: template.Spec,
	}
}

// failedCreate is the reason of the condition and the Event that report a refused pod.
const failedCreate = "FailedCreate"

// createPod stores a pod, or else records why it was refused in one Event on its owner.
func (c *Controllers) createPod(pod *corev1.Pod) error {
	err := c.api.CreatePod(pod)
	if err != nil {
		owner := metav1.GetControllerOfNoCopy(pod)
		c.api.Replace(c.api.Events, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name + ".failed-create"},
			InvolvedObject: corev1.ObjectReference{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID},
			Type:           corev1.EventTypeWarning, Reason: failedCreate, Message: err.Error(), LastTimestamp: c.api.Now(),
		})
	}
	return err
}

// with returns a copy of set that also has one entry.
func with(set map[string]string, key, value string) map[string]string {
	extended := make(map[string]string, len(set)+1)
	maps.Copy(extended, set)
	extended[key] = value
	return extended
}

// podCounts counts active pods.
type podCounts struct{ active, ready, updated int32 }

// count counts the pods. One is updated if its revision label is the given one.
func count(pods []*corev1.Pod, revision string) podCounts {
	var n podCounts
	for _, pod := range pods {
		if !apiserver.IsActive(pod) {
			continue
		}
		n.active++
		if apiserver.IsReady(pod) {
			n.ready++
		}
		if pod.Labels[appsv1.ControllerRevisionHashLabelKey] == revision {
			n.updated++
		}
	}
	return n
}
