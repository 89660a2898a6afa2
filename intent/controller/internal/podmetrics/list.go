// Package podmetrics reads the pods' CPU use from the metrics API, and turns it into a utilization
// by the rules of the HorizontalPodAutoscaler.
package podmetrics

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/internal/plumbing/metricsapi"
	"github.com/trimtab-go/trimtab/internal/plumbing/untyped"
)

// listTimeout keeps a metrics-server that hangs from using up the time of the intent's other objectives.
const listTimeout = 10 * time.Second

// Lister makes one request for all the intents of a namespace. It is safe for concurrent use.
type Lister struct {
	resource untyped.Resource
	clock    clock.PassiveClock
	maxAge   time.Duration

	mu    sync.Mutex
	lists map[string]*list
}

// list is one reply, or the error in its place.
type list struct {
	asked time.Time
	once  sync.Once
	byPod map[string]*metricsapi.Sample
	err   error
}

// NewLister returns a Lister that shares each reply for maxAge.
func NewLister(client kubernetes.Interface, clock clock.PassiveClock, maxAge time.Duration) *Lister {
	pods := schema.GroupVersionResource{Group: "metrics.k8s.io", Version: "v1beta1", Resource: "pods"}
	return &Lister{resource: untyped.Resource{Client: client, GroupVersionResource: pods}, clock: clock, maxAge: maxAge, lists: map[string]*list{}}
}

// List returns a namespace's samples by the pod's name. They are shared: never modify them.
func (l *Lister) List(ctx context.Context, namespace string) (map[string]*metricsapi.Sample, error) {
	l.mu.Lock()
	now := l.clock.Now()
	maps.DeleteFunc(l.lists, func(_ string, each *list) bool { return now.Sub(each.asked) >= l.maxAge })
	shared := l.lists[namespace]
	if shared == nil {
		shared = &list{asked: now}
		l.lists[namespace] = shared
	}
	l.mu.Unlock()
	shared.once.Do(func() { shared.byPod, shared.err = l.fetch(ctx, namespace) })
	return shared.byPod, shared.err
}

func (l *Lister) fetch(ctx context.Context, namespace string) (map[string]*metricsapi.Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var reply metricsapi.List
	switch err := l.resource.List(ctx, namespace, &reply); {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("the cluster does not serve %s: install metrics-server", l.resource.GroupVersion())
	case apierrors.IsForbidden(err):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%s does not answer, so check metrics-server: %w", l.resource.GroupVersion(), err)
	}
	byPod := make(map[string]*metricsapi.Sample, len(reply.Items))
	for i := range reply.Items {
		byPod[reply.Items[i].Name] = &reply.Items[i]
	}
	return byPod, nil
}
