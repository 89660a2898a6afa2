package apiserver

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/fake/internal/store"
)

// maxEvents stands in for the real server's expiry of Events.
const maxEvents = 1000

// Insert stores a new object with its defaults, and with whatever status it has.
func (s *Server) Insert(table *store.Table, obj store.Object) {
	s.prepare(obj)
	table.Put(obj)
	if table == s.Events && table.Len() > maxEvents {
		s.expireEvents()
	}
}

// Replace stores obj, status and all, over any object of its name.
func (s *Server) Replace(table *store.Table, obj store.Object) {
	if old := table.Get(obj.GetNamespace(), obj.GetName()); old != nil {
		s.setDefaults(obj)
		inherit(obj, old)
	}
	s.Insert(table, obj)
}

func (s *Server) prepare(obj store.Object) {
	s.Identify(obj)
	s.setDefaults(obj)
	if obj.GetGeneration() == 0 && part(obj, "Spec").IsValid() {
		obj.SetGeneration(1)
	}
}

func (s *Server) expireEvents() {
	events := store.List[*corev1.Event](s.Events)
	slices.SortStableFunc(events, func(a, b *corev1.Event) int { return cmp.Compare(a.UID, b.UID) })
	for _, event := range events[:maxEvents/4] {
		s.Events.Remove(event)
	}
}

func (s *Server) create(t target, obj store.Object, dry bool) (store.Object, error) {
	obj.SetNamespace(cmp.Or(obj.GetNamespace(), t.namespace))
	switch {
	case t.namespace != "" && obj.GetNamespace() != t.namespace:
		return nil, apierrors.NewBadRequest("the object's namespace does not match the request's")
	case obj.GetName() == "" && obj.GetGenerateName() == "":
		return nil, invalid(obj, "metadata.name", "name or generateName is required")
	case obj.GetResourceVersion() != "":
		return nil, apierrors.NewBadRequest("resourceVersion should not be set on objects to be created")
	case t.table.Get(obj.GetNamespace(), obj.GetName()) != nil:
		return nil, apierrors.NewAlreadyExists(t.table.Resource.GroupResource(), obj.GetName())
	}
	obj.SetUID("")
	obj.SetCreationTimestamp(metav1.Time{})
	if status := part(obj, "Status"); status.IsValid() && t.table != s.Nodes {
		status.SetZero()
	}
	if pod, isPod := obj.(*corev1.Pod); isPod {
		if err := s.admitPod(nil, pod); err != nil {
			return nil, err
		}
	} else if err := s.admitObject(t.table, obj); err != nil {
		return nil, err
	}
	if dry {
		s.prepare(obj)
	} else {
		s.Insert(t.table, obj)
	}
	return obj, nil
}

func (s *Server) update(t target, sent store.Object, dry bool) (store.Object, error) {
	t.namespace = cmp.Or(t.namespace, sent.GetNamespace())
	old, err := t.find()
	if err != nil {
		return nil, err
	}
	if err := t.checkPreconditions(old, sent.GetUID(), sent.GetResourceVersion()); err != nil {
		return nil, err
	}
	next, err := s.merge(t, old, sent)
	if err != nil {
		return nil, err
	}
	inherit(next, old)
	switch {
	case dry, equality.Semantic.DeepEqual(old, next):
	case isFinished(next):
		s.remove(t.table, next)
	default:
		t.table.Put(next)
	}
	if t.subresource == "resize" {
		s.SyncQuotas()
	}
	if t.subresource == "scale" {
		return scaleOf(next)
	}
	return next, nil
}

// merge returns a new object: old with the part of sent that the subresource may change.
func (s *Server) merge(t target, old, sent store.Object) (store.Object, error) {
	switch t.subresource {
	case "":
		s.setDefaults(sent)
		copyPart(sent, old, "Status")
		return sent, validateUpdate(old, sent)
	case "status":
		next := store.Shallow(old)
		copyPart(next, sent, "Status")
		return next, nil
	case "scale":
		return scaled(old, sent)
	case "resize":
		return s.resized(old.(*corev1.Pod), sent.(*corev1.Pod))
	}
	return nil, apierrors.NewMethodNotSupported(t.table.Resource.GroupResource(), "update "+t.subresource)
}

// inherit copies to next the metadata that only the server sets.
func inherit(next, old store.Object) {
	next.GetObjectKind().SetGroupVersionKind(old.GetObjectKind().GroupVersionKind())
	next.SetNamespace(old.GetNamespace())
	next.SetUID(old.GetUID())
	next.SetResourceVersion(old.GetResourceVersion())
	next.SetCreationTimestamp(old.GetCreationTimestamp())
	next.SetDeletionTimestamp(old.GetDeletionTimestamp())
	next.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	next.SetGeneration(old.GetGeneration())
	if spec := part(next, "Spec"); spec.IsValid() && !equality.Semantic.DeepEqual(spec.Addr().Interface(), part(old, "Spec").Addr().Interface()) {
		next.SetGeneration(old.GetGeneration() + 1)
	}
}

func part(obj store.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

func copyPart(to, from store.Object, name string) {
	if field := part(to, name); field.IsValid() {
		field.Set(part(from, name))
	}
}

func (t target) checkPreconditions(old store.Object, uid types.UID, version string) error {
	switch {
	case uid != "" && uid != old.GetUID():
		return apierrors.NewConflict(t.table.Resource.GroupResource(), t.name, errors.New("the UID in the precondition is another object's"))
	case version != "" && version != old.GetResourceVersion():
		return apierrors.NewConflict(t.table.Resource.GroupResource(), t.name, errors.New("the object has been modified"))
	}
	return nil
}

func (t target) findToDelete(options metav1.DeleteOptions) (store.Object, error) {
	obj, err := t.find()
	if want := options.Preconditions; err == nil && want != nil {
		err = t.checkPreconditions(obj, ptr.Deref(want.UID, ""), ptr.Deref(want.ResourceVersion, ""))
	}
	return obj, err
}

func (s *Server) delete(t target, options metav1.DeleteOptions) error {
	obj, err := t.findToDelete(options)
	if err == nil && !isDry(options.DryRun) {
		s.Delete(t.table, obj, options.GracePeriodSeconds)
	}
	return err
}

// Delete begins to delete a stored object. A running pod stays until its kubelet ends it,
// unless grace is 0, and any object stays while it has finalizers.
func (s *Server) Delete(table *store.Table, obj store.Object, grace *int64) {
	var seconds int64
	if pod, ok := obj.(*corev1.Pod); ok && pod.Spec.NodeName != "" && !IsTerminal(pod) {
		seconds = ptr.Deref(grace, *pod.Spec.TerminationGracePeriodSeconds)
	}
	if seconds == 0 && len(obj.GetFinalizers()) == 0 {
		s.remove(table, obj)
		return
	}
	if granted := obj.GetDeletionGracePeriodSeconds(); granted != nil && *granted <= seconds {
		return
	}
	next := store.Shallow(obj)
	next.SetDeletionTimestamp(new(metav1.NewTime(s.Now().Add(time.Duration(seconds) * time.Second))))
	next.SetDeletionGracePeriodSeconds(&seconds)
	table.Put(next)
}

func isFinished(obj store.Object) bool {
	return obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0 && ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0) == 0
}

// remove also does the garbage collector's work. It acts only on a deletion, so a
// test may give a pod an owner that never existed.
func (s *Server) remove(table *store.Table, obj store.Object) {
	table.Remove(obj)
	if table == s.Pods || table == s.Events || table == s.Nodes {
		return
	}
	isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == obj.GetUID() }
	for _, other := range s.Tables() {
		for _, dependent := range store.List[store.Object](other) {
			if slices.ContainsFunc(dependent.GetOwnerReferences(), isOwner) {
				s.Delete(other, dependent, nil)
			}
		}
	}
}
