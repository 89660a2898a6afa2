package store

import (
	"context"
	"errors"
	"slices"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// DropInformer abandons the table's informer, with its handlers and indexes. The next is new.
func (t *Table) DropInformer() { t.informer = nil }

// informer is a cache.SharedIndexInformer that each write updates before it returns.
// It is always synced, needs no goroutine and never resyncs.
type informer struct {
	synced
	table     *Table
	indexer   cache.Indexer
	transform cache.TransformFunc
	handlers  []*registration
	// backlog is the changes kept back while holds is above 0.
	holds   int
	backlog []change
}

type registration struct {
	synced
	handler cache.ResourceEventHandler
}

// Informer returns the table's informer, whose methods are called outside Do.
func (t *Table) Informer() cache.SharedIndexInformer {
	if t.informer == nil {
		indexers := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
		t.informer = &informer{table: t, indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexers)}
		t.informer.fill()
	}
	return t.informer
}

func (i *informer) fill() {
	for _, obj := range List[Object](i.table) {
		utilruntime.Must(i.indexer.Update(i.view(obj)))
	}
}

// view is what the cache holds for obj. A transform may modify its argument, so it gets a copy.
func (i *informer) view(obj Object) any {
	if i.transform == nil {
		return obj
	}
	transformed, err := i.transform(obj.DeepCopyObject())
	utilruntime.Must(err)
	return transformed
}

func (i *informer) apply(c change) {
	var old any = c.old
	if i.transform != nil && c.old != nil {
		old, _, _ = i.indexer.Get(c.old) // its key function cannot fail on an Object
	}
	obj := i.view(c.obj)
	if c.kind == watch.Deleted {
		utilruntime.Must(i.indexer.Delete(obj))
	} else {
		utilruntime.Must(i.indexer.Update(obj))
	}
	for _, r := range i.handlers {
		i.later(func() {
			switch c.kind {
			case watch.Added:
				r.handler.OnAdd(obj, false)
			case watch.Deleted:
				r.handler.OnDelete(obj)
			default:
				r.handler.OnUpdate(old, obj)
			}
		})
	}
}

func (i *informer) later(handle func()) {
	i.table.store.undelivered = append(i.table.store.undelivered, handle)
}

func (i *informer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	r := &registration{handler: handler}
	i.table.store.Do(func() {
		i.handlers = append(i.handlers, r)
		for _, stored := range List[Object](i.table) {
			obj := i.view(stored)
			i.later(func() { handler.OnAdd(obj, true) })
		}
	})
	return r, nil
}

func (i *informer) AddEventHandlerWithResyncPeriod(handler cache.ResourceEventHandler, _ time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(handler)
}

func (i *informer) AddEventHandlerWithOptions(handler cache.ResourceEventHandler, _ cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(handler)
}

func (i *informer) RemoveEventHandler(handle cache.ResourceEventHandlerRegistration) error {
	removed, ok := handle.(*registration)
	if !ok {
		return errors.New("the handler was not added to a fake informer")
	}
	i.table.store.Do(func() {
		i.handlers = slices.DeleteFunc(i.handlers, func(r *registration) bool { return r == removed })
	})
	return nil
}

func (i *informer) SetTransform(transform cache.TransformFunc) error {
	i.table.store.Do(func() {
		i.transform = transform
		i.fill()
	})
	return nil
}

func (i *informer) LastSyncResourceVersion() (version string) {
	i.table.store.Do(func() { version = i.table.store.Version() })
	return version
}

func (i *informer) AddIndexers(indexers cache.Indexers) error { return i.indexer.AddIndexers(indexers) }
func (i *informer) GetIndexer() cache.Indexer                 { return i.indexer }
func (i *informer) GetStore() cache.Store                     { return i.indexer }
func (i *informer) GetController() cache.Controller           { return i }
func (i *informer) Run(stop <-chan struct{})                  { <-stop }
func (i *informer) RunWithContext(ctx context.Context)        { <-ctx.Done() }
func (i *informer) IsStopped() bool                           { return false }

func (i *informer) SetWatchErrorHandler(cache.WatchErrorHandler) error { return nil }
func (i *informer) SetWatchErrorHandlerWithContext(cache.WatchErrorHandlerWithContext) error {
	return nil
}

// synced always reports that the cache has synced.
type synced struct{}

func (synced) HasSynced() bool                       { return true }
func (s synced) HasSyncedChecker() cache.DoneChecker { return s }
func (synced) Name() string                          { return "fake informer" }

func (synced) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}
