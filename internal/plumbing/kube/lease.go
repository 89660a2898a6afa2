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
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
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
}

// Lead waits for the Lease, and then calls act, whose context ends when ctx does or the
// Lease is lost. The Lease is renewed until act returns, and then released, so that a
// successor never overlaps with a leader that is winding down.
//
// It returns ErrLostLease, or else act's error, or nil if ctx ended first.
func Lead(ctx context.Context, client kubernetes.Interface, lease Lease, act func(context.Context) error) error {
	host, _ := os.Hostname() // the UUID alone is unique
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name},
		Client:     client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}
	elected := make(chan context.Context, 1)
	duration := cmp.Or(lease.Duration, defaultLeaseDuration)
	// ReleaseOnCancel is off. With it, the elector tries to release a lost Lease before it
	// cancels the context, and the old leader would go on acting for that long.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, Name: lease.Name,
		LeaseDuration: duration, RenewDeadline: duration * 10 / 15, RetryPeriod: duration * 2 / 15,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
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
	case leading := <-elected:
		acting, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(leading, stop)()
		err = act(acting)
		if leading.Err() != nil {
			return fmt.Errorf("%w %s", ErrLostLease, lock.Describe())
		}
		return err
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
