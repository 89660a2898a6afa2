package store

import (
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// historyLength is how many changes a watch may miss after its list before it must list again.
	historyLength = 128
	// watchBuffer is how far a watcher may lag before it is closed, as a real server closes it.
	watchBuffer = 4096
)

type watcher struct {
	table   *Table
	matches func(Object) bool
	events  chan watch.Event
}

// Watch reports changes to matching objects after a resource version. With none,
// it starts by reporting every matching object as added.
func (t *Table) Watch(version string, matches func(Object) bool) (watch.Interface, error) {
	missed, err := t.since(version)
	if err != nil {
		return nil, err
	}
	w := &watcher{table: t, matches: matches, events: make(chan watch.Event, len(missed)+watchBuffer)}
	for _, c := range missed {
		w.send(c)
	}
	t.watchers = append(t.watchers, w)
	return w, nil
}

func (t *Table) since(version string) ([]change, error) {
	var changes []change
	if version == "" || version == "0" {
		for _, obj := range List[Object](t) {
			changes = append(changes, change{kind: watch.Added, obj: obj})
		}
		return changes, nil
	}
	revision, err := strconv.ParseUint(version, 10, 64)
	if err != nil {
		return nil, apierrors.NewBadRequest("invalid resource version " + strconv.Quote(version))
	}
	if revision < t.expired {
		return nil, apierrors.NewResourceExpired("too old resource version: " + version)
	}
	for _, c := range t.history {
		if c.revision > revision {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

func (t *Table) remember(c change) {
	if len(t.history) == 2*historyLength {
		t.expired = t.history[historyLength-1].revision
		t.history = slices.Delete(t.history, 0, historyLength)
	}
	t.history = append(t.history, c)
}

// send reports whether the watcher is still open.
func (w *watcher) send(c change) bool {
	was := c.old != nil && w.matches(c.old)
	is := c.kind != watch.Deleted && w.matches(c.obj)
	kind := watch.Modified
	switch {
	case !was && !is:
		return true
	case !was:
		kind = watch.Added
	case !is:
		kind = watch.Deleted
	}
	select {
	case w.events <- watch.Event{Type: kind, Object: c.obj.DeepCopyObject()}:
		return true
	default:
		close(w.events)
		return false
	}
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.events }

func (w *watcher) Stop() {
	w.table.store.Do(func() {
		if i := slices.Index(w.table.watchers, w); i >= 0 {
			w.table.watchers = slices.Delete(w.table.watchers, i, i+1)
			close(w.events)
		}
	})
}
