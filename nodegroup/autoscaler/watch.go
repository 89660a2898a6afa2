package autoscaler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

// maxChanged bounds the names kept between scans. Beyond it, listing every pod costs no more.
const maxChanged = 100_000

// watcher turns informer caches into a scan's input, redoing only what has changed.
type watcher struct {
	pods, nodes, daemonSets, budgets, attachments cache.SharedIndexInformer

	hasSynced  []cache.InformerSynced
	removers   []func() error
	scheduling fit.Cluster
	shapes     *fit.Shapes
	wake       func()

	census        *census.Census
	daemons       map[*appsv1.DaemonSet]daemon
	parsedBudgets []cluster.Budget
	budgetsParsed atomic.Bool

	mu sync.Mutex
	// changed is nil if the census must be made afresh.
	changed map[types.NamespacedName]struct{}
}

// daemon is a DaemonSet's shape, and that of the pod which it was checked against.
type daemon struct{ shape, observed *fit.Shape }

func newWatcher(factory informers.SharedInformerFactory, shapes *fit.Shapes, wake func()) (*watcher, error) {
	core, storage := factory.Core().V1(), factory.Storage().V1()
	w := &watcher{
		pods:        core.Pods().Informer(),
		nodes:       core.Nodes().Informer(),
		daemonSets:  factory.Apps().V1().DaemonSets().Informer(),
		budgets:     factory.Policy().V1().PodDisruptionBudgets().Informer(),
		attachments: storage.VolumeAttachments().Informer(),
		shapes:      shapes,
		wake:        wake,
		scheduling: fit.Cluster{
			Namespaces:     core.Namespaces().Lister(),
			Claims:         core.PersistentVolumeClaims().Lister(),
			Volumes:        core.PersistentVolumes().Lister(),
			StorageClasses: storage.StorageClasses().Lister(),
			CSINodes:       storage.CSINodes().Lister(),
		},
	}
	for _, informer := range []cache.SharedIndexInformer{
		w.pods, w.nodes, w.daemonSets, w.budgets, w.attachments, core.Namespaces().Informer(), core.PersistentVolumeClaims().Informer(),
		core.PersistentVolumes().Informer(), storage.StorageClasses().Informer(), storage.CSINodes().Informer(),
	} {
		w.hasSynced = append(w.hasSynced, informer.HasSynced)
	}
	for _, err := range []error{
		handle(w, w.pods, w.podChanged),
		handle(w, w.nodes, w.nodeChanged),
		handle(w, w.budgets, func(_, _ *policyv1.PodDisruptionBudget) { w.budgetsParsed.Store(false) }),
	} {
		if err != nil {
			w.close()
			return nil, fmt.Errorf("watching the cluster: %w", err)
		}
	}
	return w, nil
}

// handle calls changed with nil for an object that did not exist before, or does not now.
func handle[T any](w *watcher, informer cache.SharedIndexInformer, changed func(old, current *T)) error {
	typed := func(obj any) *T {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		object, _ := obj.(*T)
		return object
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(nil, typed(obj)) },
		UpdateFunc: func(old, obj any) { changed(typed(old), typed(obj)) },
		DeleteFunc: func(obj any) { changed(typed(obj), nil) },
	})
	if err == nil {
		w.removers = append(w.removers, func() error { return informer.RemoveEventHandler(registration) })
	}
	return err
}

func (w *watcher) close() {
	for _, remove := range w.removers {
		_ = remove() // It fails only for a registration that is not the informer's.
	}
}

func (w *watcher) synced() bool {
	return !slices.ContainsFunc(w.hasSynced, func(hasSynced cache.InformerSynced) bool { return !hasSynced() })
}

func (w *watcher) waitForSync(ctx context.Context) bool {
	return w.synced() || cache.WaitForCacheSync(ctx.Done(), w.hasSynced...)
}

func (w *watcher) podChanged(old, current *corev1.Pod) {
	pod := cmp.Or(current, old)
	w.mu.Lock()
	if pod == nil || len(w.changed) >= maxChanged {
		w.changed = nil
	} else if w.changed != nil {
		w.changed[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = struct{}{}
	}
	w.mu.Unlock()
	if current != nil && census.IsUnschedulable(current) && (old == nil || !census.IsUnschedulable(old)) {
		w.wake()
	}
}

// nodeChanged brings a scan forward when a node may have become usable, which quotes and consolidations wait for.
func (w *watcher) nodeChanged(old, current *corev1.Node) {
	if old != nil && current != nil && cluster.IsReady(current) && (!cluster.IsReady(old) || len(current.Spec.Taints) < len(old.Spec.Taints)) {
		w.wake()
	}
}

func list[T metav1.Object](informer cache.SharedIndexInformer) []T {
	stored := informer.GetStore().List()
	objects := make([]T, len(stored))
	for i, obj := range stored {
		objects[i] = obj.(T)
	}
	return objects
}

// sorted lists a cache by namespace and name, so that no decision depends on the order of a map.
func sorted[T metav1.Object](informer cache.SharedIndexInformer) []T {
	objects := list[T](informer)
	slices.SortFunc(objects, func(a, b T) int {
		if order := strings.Compare(a.GetNamespace(), b.GetNamespace()); order != 0 {
			return order
		}
		return strings.Compare(a.GetName(), b.GetName())
	})
	return objects
}

func (w *watcher) listNodes() []*corev1.Node { return sorted[*corev1.Node](w.nodes) }

// observe fills in all that the input takes from Kubernetes, except the nodes.
func (w *watcher) observe(ctx context.Context, in *cluster.Input) {
	w.updateCensus()
	in.Pods, in.Scheduling, in.HasVolumes = w.census, w.scheduling, w.volumeCheck()
	in.DaemonSets, in.Scheduling.DaemonSets = w.listDaemons()
	if !w.budgetsParsed.Swap(true) {
		w.parsedBudgets = parseBudgets(ctx, sorted[*policyv1.PodDisruptionBudget](w.budgets))
	}
	in.Budgets = w.parsedBudgets
}

func (w *watcher) updateCensus() {
	w.mu.Lock()
	changed := w.changed
	if changed != nil && len(changed) == 0 {
		w.mu.Unlock()
		return
	}
	w.changed = map[types.NamespacedName]struct{}{}
	w.mu.Unlock()

	if changed == nil {
		w.census = census.Of(w.shapes, list[*corev1.Pod](w.pods))
		return
	}
	names := slices.AppendSeq(make([]types.NamespacedName, 0, len(changed)), maps.Keys(changed))
	slices.SortFunc(names, func(a, b types.NamespacedName) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	// Deletions come last, so that a class of pods keeps its identity while they are replaced.
	gone := names[:0]
	for _, name := range names {
		if obj, exists, _ := w.pods.GetStore().GetByKey(cache.NamespacedNameAsObjectName(name).String()); exists {
			w.census.Put(obj.(*corev1.Pod))
		} else {
			gone = append(gone, name)
		}
	}
	for _, name := range gone {
		w.census.Delete(name)
	}
}

func (w *watcher) listDaemons() (uids []types.UID, shapes []*fit.Shape) {
	daemonSets := sorted[*appsv1.DaemonSet](w.daemonSets)
	if len(w.daemons) == 0 || len(w.daemons) > 2*len(daemonSets) {
		w.daemons = make(map[*appsv1.DaemonSet]daemon, len(daemonSets))
	}
	for _, daemonSet := range daemonSets {
		if daemonSet.DeletionTimestamp != nil {
			continue
		}
		var observed *fit.Shape
		if classes := w.census.Controlled(daemonSet.UID); len(classes) > 0 {
			observed = classes[len(classes)-1].Shape
		}
		known, ok := w.daemons[daemonSet]
		if !ok || known.observed != observed {
			known = daemon{w.shapes.OfDaemonSet(daemonSet, observed), observed}
			w.daemons[daemonSet] = known
		}
		uids, shapes = append(uids, daemonSet.UID), append(shapes, known.shape)
	}
	return uids, shapes
}

func parseBudgets(ctx context.Context, objects []*policyv1.PodDisruptionBudget) []cluster.Budget {
	budgets := make([]cluster.Budget, 0, len(objects))
	for _, object := range objects {
		selector, err := census.NewSelector(object.Namespace, object.Spec.Selector)
		if err != nil {
			// The Eviction API skips it too.
			klog.FromContext(ctx).V(1).Info("Ignoring a disruption budget with an invalid selector", "budget", klog.KObj(object), "err", err)
			continue
		}
		status := &object.Status
		budget := cluster.Budget{Name: object.Namespace + "/" + object.Name, Selector: selector}
		budget.UnreadyMayGo = ptr.Deref(object.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
			status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
		if status.ObservedGeneration >= object.Generation {
			budget.Allowed = max(int(status.DisruptionsAllowed), 0)
		}
		// A budget that counts unavailable pods allows no more when a ready one is added.
		if needed, err := intstr.GetScaledValueFromIntOrPercent(object.Spec.MinAvailable, int(status.ExpectedPods)+1, true); err == nil {
			budget.SurgeHelps = needed <= int(status.CurrentHealthy)
		}
		budgets = append(budgets, budget)
	}
	return budgets
}

// volumeCheck reads the attachments only if it is asked, which is when a drain is nearly done.
func (w *watcher) volumeCheck() func(node string) bool {
	var attached map[string]bool
	return func(node string) bool {
		if attached == nil {
			attached = map[string]bool{}
			for _, obj := range w.attachments.GetStore().List() {
				attached[obj.(*storagev1.VolumeAttachment).Spec.NodeName] = true
			}
		}
		return attached[node]
	}
}
