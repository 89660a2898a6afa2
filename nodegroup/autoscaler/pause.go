package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
)

// resumeGrace is how long owners have to renew their reservations after a pause.
const resumeGrace = 15 * time.Minute

// pausedBy returns what pauses the autoscaler, or "".
func (a *Autoscaler) pausedBy() string {
	namespace, _ := a.watcher.scheduling.Namespaces.Get(kube.PauseNamespace) // A cache fails only to find it.
	return kube.PausedBy(namespace)
}

// untilPaused lets a pause stop the writes of a scan that began before it.
func (a *Autoscaler) untilPaused(ctx context.Context) context.Context {
	return fence.With(ctx, func() error {
		if cause := a.pausedBy(); cause != "" {
			return fmt.Errorf("paused, as %s: %w", cause, context.Canceled)
		}
		return nil
	})
}

// notePause reports each change of the switch.
func (r *reporter) notePause(ctx context.Context, cause string) {
	if cause == r.pausedBy {
		return
	}
	if r.pausedBy = cause; cause == "" {
		klog.FromContext(ctx).Info("Resumed")
		r.event(r.subject, corev1.EventTypeNormal, "Resumed", "nodes are bought and removed again")
		return
	}
	klog.FromContext(ctx).Info("Paused, so no node is bought or removed", "because", cause)
	r.event(r.subject, corev1.EventTypeWarning, "Paused", "no node is bought or removed: "+cause)
}

// prolong keeps every reservation from lapsing during a pause, in which its owner renews nothing.
// It stores the later expiry too, since another leader may be the one that resumes.
func (l *ledger) prolong(ctx context.Context, now time.Time) error {
	l.mu.Lock()
	owners := slices.Sorted(maps.Keys(l.entries))
	l.mu.Unlock()
	until, writes := now.Add(resumeGrace), 0
	var errs []error
	for _, owner := range owners {
		unlock := l.lock(owner)
		if e, _, _ := l.get(owner); e.reservation != nil && !e.expires.After(until) {
			if e.expires = until; e.stored.Before(until) && writes < maxSwept {
				writes++
				stored, err := l.storeExpiry(ctx, owner, until.Add(resumeGrace))
				e.stored, errs = stored, append(errs, err)
			}
			l.set(owner, e)
		}
		unlock()
	}
	return errors.Join(errs...)
}

// storeExpiry changes only the expiry in an owner's ConfigMap. It returns the entry's new stored time.
func (l *ledger) storeExpiry(ctx context.Context, owner string, expires time.Time) (time.Time, error) {
	data, found, err := l.store.read(ctx, reservationName(owner), reservationKey)
	if err != nil {
		return time.Time{}, err
	}
	r, _, unreadable := decodeReservation(data)
	if found && unreadable == nil && r.Owner == owner {
		if err := l.write(ctx, r, expires); err != nil {
			return time.Time{}, err
		}
	}
	return expires, nil
}
