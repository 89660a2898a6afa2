package actuator

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent"
)

// perIntent holds a value for each intent, and makes a Forgetter of what embeds it.
type perIntent[T any] struct {
	mu     sync.Mutex
	values map[types.NamespacedName]T
}

func (p *perIntent[T]) put(subject intent.Subject, value T) {
	p.update(subject, func(held *T) { *held = value })
}

// update changes the value in place. One that is not there starts as zero.
func (p *perIntent[T]) update(subject intent.Subject, change func(*T)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.values == nil {
		p.values = map[types.NamespacedName]T{}
	}
	value := p.values[subject.Intent]
	change(&value)
	p.values[subject.Intent] = value
}

// take removes the value and returns it.
func (p *perIntent[T]) take(subject intent.Subject) (T, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	value, ok := p.values[subject.Intent]
	delete(p.values, subject.Intent)
	return value, ok
}

func (p *perIntent[T]) Forget(_ context.Context, subject intent.Subject) error {
	p.take(subject)
	return nil
}
