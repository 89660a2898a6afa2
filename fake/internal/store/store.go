// Package store holds the fake cluster's objects and tells informers and watches of each change.
//
// Stored objects are shared with informer caches and never modified: a write
// replaces one with a copy, which may be shallow.
package store

import (
	"fmt"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"
)

// Object is any Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Store is a set of tables under one lock. Its methods and theirs must be called
// inside Do, unless they say otherwise.
type Store struct {
	clock clock.PassiveClock

	mu       sync.Mutex
	tables   []*Table
	byName   map[schema.GroupVersionResource]*Table
	revision uint64
	serial   uint64

	undelivered []func()
	delivering  bool
}

// New returns an empty store.
func New(clk clock.PassiveClock) *Store {
	return &Store{clock: clk, byName: map[schema.GroupVersionResource]*Table{}}
}

// Do runs f under the store's lock, and then the event handlers of what it wrote.
// They run outside the lock, so they may use the API themselves.
func (s *Store) Do(f func()) {
	func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		f()
	}()
	s.deliver()
}

// deliver runs the queued event handlers. If another caller is already doing so, it leaves them to that one, which keeps their order.
func (s *Store) deliver() {
	s.mu.Lock()
	if s.delivering {
		s.mu.Unlock()
		return
	}
	s.delivering = true
	for len(s.undelivered) > 0 {
		batch := s.undelivered
		s.undelivered = nil
		s.mu.Unlock()
		for _, handle := range batch {
			handle()
		}
		s.mu.Lock()
	}
	s.delivering = false
	s.mu.Unlock()
}

// Now is the time on the store's clock.
func (s *Store) Now() metav1.Time { return metav1.NewTime(s.clock.Now()) }

// Version is the resource version of the last write.
func (s *Store) Version() string { return strconv.FormatUint(s.revision, 10) }

// Table returns a resource's table, making it if need be.
func (s *Store) Table(resource schema.GroupVersionResource) *Table {
	t := s.byName[resource]
	if t == nil {
		t = &Table{Resource: resource, store: s, rows: map[types.NamespacedName]*row{}}
		s.byName[resource] = t
		s.tables = append(s.tables, t)
	}
	return t
}

// Tables lists the tables in the order in which they were made.
func (s *Store) Tables() []*Table { return s.tables }

// Identify gives a new object what it lacks of a name, a UID and a creation time.
// The same sequence of calls always gives the same names.
func (s *Store) Identify(obj Object) {
	s.serial++
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		obj.SetName(obj.GetGenerateName() + Suffix(s.serial))
	}
	if obj.GetUID() == "" {
		obj.SetUID(types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012x", s.serial)))
	}
	if created := obj.GetCreationTimestamp(); created.IsZero() {
		obj.SetCreationTimestamp(s.Now())
	}
}

// Suffix turns n into five characters that look random. It repeats only after 14 million.
func Suffix(n uint64) string {
	const (
		alphabet = "bcdfghjklmnpqrstvwxz2456789"
		base     = uint64(len(alphabet))
		space    = base * base * base * base * base
		stride   = 8868113 // shares no factor with space
	)
	n = n % space * stride % space
	var suffix [5]byte
	for i := range suffix {
		suffix[i] = alphabet[n%base]
		n /= base
	}
	return string(suffix[:])
}

// change is one write. old is nil for an addition.
type change struct {
	kind     watch.EventType
	old, obj Object
	revision uint64
}
