package store

import (
	"cmp"
	"reflect"
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// Table holds the objects of one resource.
type Table struct {
	Resource schema.GroupVersionResource

	store    *Store
	rows     map[types.NamespacedName]*row
	revision uint64

	// order is sorted only when read, so that loading a large cluster is not quadratic.
	order    []*row
	unsorted bool

	// OnChange, if set, sees each write. Old is nil for a new object, and next for a deleted one.
	OnChange func(old, next Object)

	informer *informer
	watchers []*watcher
	history  []change
	expired  uint64 // the newest revision that has left history
}

type row struct {
	key types.NamespacedName
	obj Object // nil once deleted
}

// Key is an object's namespace and name.
func Key(obj Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// Revision grows with each write to the table.
func (t *Table) Revision() uint64 { return t.revision }

// Len is the number of objects.
func (t *Table) Len() int { return len(t.rows) }

// Get returns an object, or nil.
func (t *Table) Get(namespace, name string) Object {
	if r := t.rows[types.NamespacedName{Namespace: namespace, Name: name}]; r != nil {
		return r.obj
	}
	return nil
}

// Get returns a table's object as a T, or nil.
func Get[T Object](t *Table, namespace, name string) T {
	obj, _ := t.Get(namespace, name).(T)
	return obj
}

// List returns a table's objects, sorted by namespace and name.
func List[T Object](t *Table) []T { return objectsOf[T](t.sorted()) }

// ListIn is List for one namespace.
func ListIn[T Object](t *Table, namespace string) []T {
	rows := t.sorted()
	from := sort.Search(len(rows), func(i int) bool { return rows[i].key.Namespace >= namespace })
	to := sort.Search(len(rows), func(i int) bool { return rows[i].key.Namespace > namespace })
	return objectsOf[T](rows[from:to])
}

func (t *Table) sorted() []*row {
	if t.unsorted {
		t.compact()
		slices.SortFunc(t.order, func(a, b *row) int {
			return cmp.Or(cmp.Compare(a.key.Namespace, b.key.Namespace), cmp.Compare(a.key.Name, b.key.Name))
		})
		t.unsorted = false
	}
	return t.order
}

func objectsOf[T Object](rows []*row) []T {
	objects := make([]T, 0, len(rows))
	for _, r := range rows {
		if r.obj != nil {
			objects = append(objects, r.obj.(T))
		}
	}
	return objects
}

// Put adds or replaces an object. It takes ownership, and sets the resource version.
func (t *Table) Put(obj Object) {
	key := Key(obj)
	r := t.rows[key]
	c := change{kind: watch.Modified, obj: obj}
	if r == nil {
		r = &row{key: key}
		t.rows[key] = r
		t.order = append(t.order, r)
		t.unsorted = true
		c.kind = watch.Added
	}
	c.old, r.obj = r.obj, obj
	t.publish(c)
}

// Remove deletes an object at once, if it exists.
func (t *Table) Remove(obj Object) {
	r := t.rows[Key(obj)]
	if r == nil {
		return
	}
	old := r.obj
	r.obj = nil
	delete(t.rows, r.key)
	if len(t.order) > 2*len(t.rows) {
		t.compact()
	}
	t.publish(change{kind: watch.Deleted, old: old, obj: Shallow(old)})
}

func (t *Table) compact() {
	t.order = slices.DeleteFunc(t.order, func(r *row) bool { return r.obj == nil })
}

func (t *Table) publish(c change) {
	t.store.revision++
	t.revision, c.revision = t.store.revision, t.store.revision
	c.obj.SetResourceVersion(t.store.Version())
	if t.OnChange != nil {
		t.OnChange(c.old, t.Get(c.obj.GetNamespace(), c.obj.GetName()))
	}
	if t.informer != nil {
		t.informer.receive(c)
	}
	t.remember(c)
	t.watchers = slices.DeleteFunc(t.watchers, func(w *watcher) bool { return !w.send(c) })
}

// Shallow returns a copy of obj that shares its maps and slices.
func Shallow(obj Object) Object {
	original := reflect.ValueOf(obj).Elem()
	clone := reflect.New(original.Type())
	clone.Elem().Set(original)
	return clone.Interface().(Object)
}
