package idoplugin

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

// backlog makes calls one at a time, with the intents taking turns. It holds only the
// latest call of each intent, so it stays small however slow the plug-in is.
type backlog struct {
	queue *workqueue.Typed[types.NamespacedName]
	calls sync.Map
}

func newBacklog() *backlog { return &backlog{queue: workqueue.NewTyped[types.NamespacedName]()} }

func (b *backlog) put(name types.NamespacedName, call func(context.Context)) {
	b.calls.Store(name, call)
	b.queue.Add(name)
}

// run returns when ctx ends.
func (b *backlog) run(ctx context.Context) {
	context.AfterFunc(ctx, b.queue.ShutDown)
	for {
		name, shutDown := b.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if call, ok := b.calls.LoadAndDelete(name); ok {
			call.(func(context.Context))(ctx)
		}
		b.queue.Done(name)
	}
}
