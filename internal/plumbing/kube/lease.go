// Package kube holds what both controllers need of Kubernetes: leader election,
// Events, and caches that keep only the fields that are used.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
)

const (
	defaultLeaseDuration = 15 * time.Second
	releaseTimeout       = 3 * time.Second
)

// ErrLostLease is returned by Lead if the Lease could not be renewed in time.
var ErrLostLease = errors.New("lost the leader's Lease")

// Lease names a lock that one process holds at a time.
type Lease struct {
	Namespace, Name string
	// Duration is how long others wait for a silent leader, in whole seconds. The default is 15s.
	Duration time.Duration
	// OnForeignHolder, if set, is called after each read of the Lease: with its holder if that
	// is not Trimtab, and otherwise with "". It is also called with "" once the Lease is taken.
	OnForeignHolder func(holder string)
}

func (l Lease) duration() time.Duration      { return cmp.Or(l.Duration, defaultLeaseDuration) }
func (l Lease) renewDeadline() time.Duration { return l.duration() * 10 / 15 }
func (l Lease) retryPeriod() time.Duration   { return l.duration() * 2 / 15 }

// Lead waits for the Lease, and then calls act, whose context ends when ctx does or the
// Lease is lost. That context is also fenced by the Lease's age: call [fence.Check] before each
// write. The Lease is renewed until act returns, and then released, so that a successor never
// overlaps with a leader that is winding down.
//
// It returns ErrLostLease, or else act's error, or nil if ctx ended first.
func Lead(ctx context.Context, client kubernetes.Interface, lease Lease, act func(context.Context) error) error {
	host, _ := os.Hostname() // the identity is unique without it
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name},
		Client:     client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: newIdentity(host)},
	}
	acting, stop := context.WithCancel(ctx)
	defer stop()
	term := lease.NewTerm(clock.RealClock{}, stop)
	elected := make(chan struct{})
	// ReleaseOnCancel is off. With it, the elector tries to release a lost Lease before it
	// cancels the context, and the old leader would go on acting for that long.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: observedLock{lock, term, host, lease.OnForeignHolder}, Name: lease.Name,
		LeaseDuration: lease.duration(), RenewDeadline: lease.renewDeadline(), RetryPeriod: lease.retryPeriod(),
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: func() { term.lose("it could not be renewed") },
		},
	})
	if err != nil {
		return fmt.Errorf("elect a leader with the Lease %s: %w", lock.Describe(), err)
	}

	election, stopElection := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(election)
	}()
	defer func() {
		stopElection()
		<-ended
		if elector.IsLeader() {
			release(ctx, lock)
		}
	}()

	select {
	case <-ctx.Done():
		return nil
	case <-elected:
		err = act(fence.With(acting, term.Check))
		if lost := termEnded(""); errors.As(term.Check(), &lost) {
			// It must not wrap the cancellation, which callers take for a clean stop.
			return fmt.Errorf("%w %s: %s", ErrLostLease, lock.Describe(), string(lost))
		}
		return err
	}
}

// observedLock follows the elector's reads and writes of the Lease.
type observedLock struct {
	resourcelock.Interface
	term            *Term
	host            string
	onForeignHolder func(holder string)
}

func (l observedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil {
		l.heldBy(record.HolderIdentity)
	}
	return record, raw, err
}

func (l observedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.wrote(record, l.Interface.Create(ctx, record))
}

func (l observedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.wrote(record, l.Interface.Update(ctx, record))
}

func (l observedLock) wrote(record resourcelock.LeaderElectionRecord, err error) error {
	if err == nil {
		l.term.Renewed(record.RenewTime.Time)
		l.heldBy(record.HolderIdentity)
	}
	return err
}

func (l observedLock) heldBy(holder string) {
	if holder != l.Identity() {
		l.term.lose(fmt.Sprintf("its holder is now %q", holder))
	}
	if isTrimtab(holder, l.host) {
		holder = ""
	}
	if l.onForeignHolder != nil {
		l.onForeignHolder(holder)
	}
}

// release lets a successor start at once. If it fails, the Lease runs out by itself.
func release(ctx context.Context, lock resourcelock.Interface) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	record, _, err := lock.Get(ctx)
	if err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		err = lock.Update(ctx, *record)
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not release the Lease", "lease", lock.Describe())
	}
}
