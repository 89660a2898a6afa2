package idoplugin

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

// callQueue makes calls one at a time, with the intents taking turns. It holds only the
// latest call of each intent, so it stays small however slow the plug-in is.
type callQueue struct {
	queue *workqueue.Typed[types.NamespacedName]
	calls sync.Map
}

func newCallQueue() *callQueue { return &callQueue{queue: workqueue.NewTyped[types.NamespacedName]()} }

func (q *callQueue) put(name types.NamespacedName, call func(context.Context)) {
	q.calls.Store(name, call)
	q.queue.Add(name)
}

// run returns when ctx ends.
func (q *callQueue) run(ctx context.Context) {
	context.AfterFunc(ctx, q.queue.ShutDown)
	for {
		name, shutDown := q.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if call, ok := q.calls.LoadAndDelete(name); ok {
			call.(func(context.Context))(ctx)
		}
		q.queue.Done(name)
	}
}
