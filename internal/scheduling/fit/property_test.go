package fit_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

func indexOf[T runtime.Object](objects []runtime.Object) cache.Indexer {
	index := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{})
	for _, object := range objects {
		if _, ok := object.(T); ok {
			_ = index.Add(object)
		}
	}
	return index
}

// clusterOf lists the objects, and the namespaces and bound volumes that random pods use.
func clusterOf(objects ...runtime.Object) fit.Cluster {
	for _, namespace := range namespaces {
		objects = append(objects, namespace)
		for i := range claimsPerNamespace {
			pv, pvc := boundVolume(namespace.Name, i)
			objects = append(objects, pv, pvc)
		}
	}
	return fit.Cluster{
		Namespaces:     corelisters.NewNamespaceLister(indexOf[*corev1.Namespace](objects)),
		Claims:         corelisters.NewPersistentVolumeClaimLister(indexOf[*corev1.PersistentVolumeClaim](objects)),
		Volumes:        corelisters.NewPersistentVolumeLister(indexOf[*corev1.PersistentVolume](objects)),
		StorageClasses: storagelisters.NewStorageClassLister(indexOf[*storagev1.StorageClass](objects)),
		CSINodes:       storagelisters.NewCSINodeLister(indexOf[*storagev1.CSINode](objects)),
	}
}

// plainNode is what a snapshot should hold for a node, kept with no counters and no journal.
type plainNode struct {
	object *corev1.Node
	live   *fit.Node
	pods   map[*fit.Shape]int
}

func clonePlain(nodes []plainNode) []plainNode {
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i].pods = maps.Clone(nodes[i].pods)
	}
	return nodes
}

type walk struct {
	dice
	cluster  fit.Cluster
	snapshot *fit.Snapshot
	shapes   []*fit.Shape
	spare    []*corev1.Node
	nodes    []plainNode
	marks    []fit.Mark
	saved    [][]plainNode
}

func newWalk(seed uint64) *walk {
	w := &walk{dice: newDice(seed)}
	var csiNodes []runtime.Object
	for i := range 40 {
		node, csiNode := w.node(fmt.Sprint("node-", i))
		w.spare, csiNodes = append(w.spare, node), append(csiNodes, csiNode)
	}
	shapes := fit.NewShapes()
	for range 10 {
		pod := w.pod()
		w.shapes = append(w.shapes, shapes.OfTemplate(pod.Namespace, templateOf(pod)))
	}
	w.cluster = clusterOf(csiNodes...)
	w.snapshot = fit.NewSnapshot(w.cluster)
	return w
}

func (w *walk) step() {
	if len(w.nodes) == 0 || w.percent(15) {
		w.nodes = append(w.nodes, plainNode{w.spare[0], w.snapshot.AddNode(w.spare[0]), map[*fit.Shape]int{}})
		w.spare = w.spare[1:]
		return
	}
	i, shape, count := w.IntN(len(w.nodes)), oneOf(w.dice, w.shapes...), 1+w.IntN(2)
	switch node, roll := &w.nodes[i], w.IntN(20); {
	case roll < 10:
		w.snapshot.Place(node.live, shape, count)
		node.pods[shape] += count
	case roll < 14:
		w.snapshot.Remove(node.live, shape, count)
		node.pods[shape] = max(node.pods[shape]-count, 0)
	case roll == 14:
		taint := w.taint()
		w.snapshot.Taint(node.live, taint)
		node.object = node.object.DeepCopy()
		node.object.Spec.Taints = append(node.object.Spec.Taints, taint)
	case roll == 15:
		w.snapshot.RemoveNode(node.live)
		w.nodes = slices.Delete(w.nodes, i, i+1)
	case roll < 18 || len(w.marks) == 0:
		w.marks, w.saved = append(w.marks, w.snapshot.Mark()), append(w.saved, clonePlain(w.nodes))
	default:
		back := w.IntN(len(w.marks))
		w.snapshot.Undo(w.marks[back])
		w.nodes, w.marks, w.saved = w.saved[back], w.marks[:back], w.saved[:back]
	}
}

func (w *walk) rebuild() (*fit.Snapshot, []*fit.Node) {
	fresh := fit.NewSnapshot(w.cluster)
	var nodes []*fit.Node
	for _, plain := range w.nodes {
		node := fresh.AddNode(plain.object)
		for _, shape := range w.shapes {
			fresh.Place(node, shape, plain.pods[shape])
		}
		nodes = append(nodes, node)
	}
	return fresh, nodes
}

func TestChangesAndUndoAgreeWithAFreshSnapshot(t *testing.T) {
	for seed := range uint64(150) {
		w := newWalk(seed)
		for step := range 40 {
			w.step()
			fresh, nodes := w.rebuild()
			shape := oneOf(w.dice, w.shapes...)
			for i, plain := range w.nodes {
				require.Equal(t, fresh.Room(nodes[i], shape), w.snapshot.Room(plain.live, shape), "seed %d, step %d", seed, step)
				require.Equal(t, nodes[i].Requested(), plain.live.Requested(), "seed %d, step %d", seed, step)
			}
		}
	}
}

func TestRoomIsHowManyPodsFitOneAtATime(t *testing.T) {
	roomy := 0
	for seed := range uint64(150) {
		w := newWalk(seed)
		for range 25 {
			w.step()
		}
		for _, plain := range w.nodes {
			for _, shape := range w.shapes {
				room, mark, placed := w.snapshot.Room(plain.live, shape), w.snapshot.Mark(), 0
				for ; w.snapshot.Why(plain.live, shape) == ""; placed++ {
					w.snapshot.Place(plain.live, shape, 1)
				}
				w.snapshot.Undo(mark)
				require.Equal(t, placed, room, "seed %d", seed)
				roomy += min(room/2, 1)
			}
		}
	}
	require.Greater(t, roomy, 500, "too few cases had room for several pods")
}
