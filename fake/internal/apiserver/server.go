// Package apiserver gives a store the behaviour of the Kubernetes API.
package apiserver

import (
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/fake/internal/store"
)

// Server is a store with the API's rules. Its methods must be called inside Do,
// unless they say otherwise.
type Server struct {
	*store.Store
	Pods, Nodes, Budgets, Events, Jobs                 *store.Table
	Deployments, ReplicaSets, StatefulSets, DaemonSets *store.Table
	// Webhook is nil unless a test has set one.
	Webhook Webhook

	priorities, limitRanges, quotas *store.Table
	scheme                          *runtime.Scheme

	// budgetIndex is nil, and usage lacks a namespace, until it is next needed.
	budgetIndex budgetIndex
	usage       map[string][]podUsage

	hooksMu sync.Mutex
	hooks   [2][]*func(Request) error // by Moment
}

// Moment is when a hook sees a request.
type Moment int

// A request is seen before it is served, or after it has succeeded.
const (
	Before Moment = iota
	After
)

// Request is a call to the API.
type Request struct {
	Verb, Resource, Subresource, Namespace, Name string
}

// New returns a server for the scheme's types.
func New(clk clock.PassiveClock, scheme *runtime.Scheme) *Server {
	s := store.New(clk)
	core, apps := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion
	server := &Server{
		Store:        s,
		Pods:         s.Table(core.WithResource("pods")),
		Nodes:        s.Table(core.WithResource("nodes")),
		Events:       s.Table(core.WithResource("events")),
		Budgets:      s.Table(policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")),
		Deployments:  s.Table(apps.WithResource("deployments")),
		ReplicaSets:  s.Table(apps.WithResource("replicasets")),
		StatefulSets: s.Table(apps.WithResource("statefulsets")),
		DaemonSets:   s.Table(apps.WithResource("daemonsets")),
		Jobs:         s.Table(batchv1.SchemeGroupVersion.WithResource("jobs")),
		usage:        map[string][]podUsage{},
		priorities:   s.Table(schedulingv1.SchemeGroupVersion.WithResource("priorityclasses")),
		limitRanges:  s.Table(core.WithResource("limitranges")),
		quotas:       s.Table(core.WithResource("resourcequotas")),
		scheme:       scheme,
	}
	server.Pods.OnChange, server.Budgets.OnChange, server.quotas.OnChange = server.podChanged, server.budgetChanged, server.quotaChanged
	return server
}

// TableFor returns the table for objects of obj's type.
func (s *Server) TableFor(obj runtime.Object) (*store.Table, error) {
	kinds, _, err := s.scheme.ObjectKinds(obj)
	if err != nil {
		return nil, fmt.Errorf("the fake cluster does not serve %T: %w", obj, err)
	}
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	return s.Table(resource), nil
}

// Intercept has hook see each request until remove is called. Call both outside Do.
func (s *Server) Intercept(when Moment, hook func(Request) error) (remove func()) {
	s.hooksMu.Lock()
	defer s.hooksMu.Unlock()
	s.hooks[when] = append(slices.Clone(s.hooks[when]), &hook)
	return func() {
		s.hooksMu.Lock()
		defer s.hooksMu.Unlock()
		s.hooks[when] = slices.DeleteFunc(slices.Clone(s.hooks[when]), func(h *func(Request) error) bool { return h == &hook })
	}
}

// Serve answers the requests of a client-go fake. Call it outside Do.
func (s *Server) Serve(client *k8stesting.Fake) {
	// The fake holds its lock while it reacts. Letting go of it allows hooks and event
	// handlers to use the client, and the recorded actions to be dropped.
	unlocked := func(action k8stesting.Action, react func() error) (err error) {
		client.Unlock()
		defer client.Lock()
		client.ClearActions()
		if err := s.runHooks(Before, action); err != nil {
			return err
		}
		s.Do(func() { err = react() })
		if err != nil || action.GetVerb() == "watch" {
			return err
		}
		return s.runHooks(After, action)
	}
	client.PrependReactor("*", "*", func(action k8stesting.Action) (_ bool, reply runtime.Object, err error) {
		err = unlocked(action, func() (err error) {
			reply, err = s.react(action)
			return err
		})
		if err != nil || reply == nil {
			return true, nil, err
		}
		return true, reply.DeepCopyObject(), nil
	})
	client.PrependWatchReactor("*", func(action k8stesting.Action) (_ bool, w watch.Interface, err error) {
		err = unlocked(action, func() (err error) {
			w, err = s.watch(action.(k8stesting.WatchAction))
			return err
		})
		return true, w, err
	})
}

func (s *Server) runHooks(when Moment, action k8stesting.Action) error {
	s.hooksMu.Lock()
	hooks := s.hooks[when]
	s.hooksMu.Unlock()
	for _, hook := range hooks {
		if err := (*hook)(requestOf(action)); err != nil {
			return err
		}
	}
	return nil
}

func requestOf(action k8stesting.Action) Request {
	r := Request{
		Verb:        action.GetVerb(),
		Resource:    action.GetResource().Resource,
		Subresource: action.GetSubresource(),
		Namespace:   action.GetNamespace(),
	}
	switch action := action.(type) {
	case interface{ GetName() string }:
		r.Name = action.GetName()
	case interface{ GetObject() runtime.Object }:
		if obj, ok := action.GetObject().(store.Object); ok {
			r.Name = obj.GetName()
		}
	}
	return r
}
