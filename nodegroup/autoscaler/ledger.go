package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

const (
	// unreadHold is how long a newer version's reservation is honoured if it has no expiry.
	unreadHold = time.Hour
	// maxSwept bounds the expired reservations that one scan deletes.
	maxSwept = 50
)

// ledger holds the reservations, each with a ConfigMap of its own. It is safe for concurrent use.
type ledger struct {
	store  store
	shapes *fit.Shapes
	// writing orders the writes for one owner, and is taken before mu.
	writing [64]sync.Mutex
	seed    maphash.Seed

	mu sync.Mutex
	// entries is by owner, and nil unless this process leads.
	entries map[string]entry
	// newer is when each ConfigMap of a newer version expires.
	newer map[string]time.Time
	// leading is the fence of the leader that loaded the entries. An owner calls with a context of its own, which lacks it.
	leading func() error
}

type entry struct {
	// reservation is nil if the entry only stands for a ConfigMap that may be left after a failed write or deletion.
	reservation *placement.ReservationSpec
	selector    *metav1.LabelSelector
	expires     time.Time
	// stored is the expiry in the ConfigMap, or zero if a failed write has left its contents unknown.
	stored time.Time
}

func (e entry) live(now time.Time) bool { return e.reservation != nil && now.Before(e.expires) }

func newLedger(store store, shapes *fit.Shapes) *ledger {
	return &ledger{store: store, shapes: shapes, seed: maphash.MakeSeed()}
}

func (l *ledger) load(ctx context.Context, now time.Time) error {
	objects, err := l.store.list(ctx, reservationLabel)
	if err != nil {
		return err
	}
	entries, newer := make(map[string]entry, len(objects)), map[string]time.Time{}
	for i := range objects {
		object := &objects[i]
		e, err := l.decode(object.Name, object.Data[reservationKey])
		if err == nil {
			entries[e.reservation.Owner] = e
			continue
		}
		if errors.Is(err, decide.ErrNewerVersion) {
			newer[object.Name] = cmp.Or(e.expires, now.Add(unreadHold))
		}
		klog.FromContext(ctx).Error(err, "A stored reservation cannot be read, and is left as it is", "configMap", klog.KObj(object))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries, l.newer, l.leading = entries, newer, fence.Of(ctx)
	return nil
}

func (l *ledger) decode(name, data string) (entry, error) {
	r, expires, err := decodeReservation(data)
	e := entry{selector: r.Selector, expires: expires, stored: expires}
	if err = cmp.Or(err, checkDemand(r.Demand)); err != nil {
		return e, err
	}
	if name != reservationName(r.Owner) {
		return e, fmt.Errorf("the reservation of %q belongs in %s", r.Owner, reservationName(r.Owner))
	}
	workload, err := parseDemand(r.Demand, nil, l.shapes)
	if err == nil {
		e.reservation, err = newReservation(r, workload)
	}
	return e, err
}

func (l *ledger) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

// current lists the reservations in force, from the highest priority down, and names one that cannot be read.
func (l *ledger) current(now time.Time) (reservations []*placement.ReservationSpec, unread string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		if e.live(now) {
			reservations = append(reservations, e.reservation)
		}
	}
	slices.SortFunc(reservations, func(a, b *placement.ReservationSpec) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), strings.Compare(a.Owner, b.Owner))
	})
	for name, expires := range l.newer {
		if now.Before(expires) {
			unread = max(unread, name)
		}
	}
	return reservations, unread
}

func (l *ledger) get(owner string) (e entry, found bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries == nil {
		return entry{}, false, nodegroup.ErrUnavailable
	}
	e, found = l.entries[owner]
	return e, found, nil
}

func (l *ledger) set(owner string, e entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries != nil {
		l.entries[owner] = e
	}
}

func (l *ledger) lock(owner string) (unlock func()) {
	mu := &l.writing[maphash.String(l.seed, owner)%uint64(len(l.writing))]
	mu.Lock()
	return mu.Unlock
}

// storeFor never writes over a newer version's ConfigMap: its owner's reservation is held in memory alone.
// It also adds the leader's fence to the context.
func (l *ledger) storeFor(ctx context.Context, name string) (context.Context, store) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.store
	if _, newer := l.newer[name]; newer {
		s.readOnly = true
	}
	return fence.With(ctx, l.leading), s
}

// lookUp parses a demand, and finds what its owner holds.
func (l *ledger) lookUp(demand nodegroup.Demand, now time.Time) (workload placement.Workload, held nodegroup.Claim, err error) {
	if err := checkDemand(demand); err != nil {
		return workload, held, err
	}
	e, _, err := l.get(demand.Owner)
	if err != nil {
		return workload, held, err
	}
	var parsed *census.Selector
	if e.live(now) {
		if !e.reservation.SizeOnly {
			held = e.reservation.Claim
		}
		if e.reservation.Selector.Namespace() == demand.Namespace && sameSelector(e.selector, demand.Selector) {
			parsed = &e.reservation.Selector
		}
	}
	workload, err = parseDemand(demand, parsed, l.shapes)
	return workload, held, err
}

// reserve reports whether the new reservation may need a node that the old one did not.
func (l *ledger) reserve(ctx context.Context, r nodegroup.Reservation, now time.Time) (grew bool, err error) {
	if r.TTL <= 0 || r.TTL > maxTTL {
		return false, fmt.Errorf("its TTL is %v; it must be above 0, and at most %v", r.TTL, maxTTL)
	}
	workload, _, err := l.lookUp(r.Demand, now)
	if err != nil {
		return false, err
	}
	reservation, err := newReservation(r, workload)
	if err != nil {
		return false, err
	}
	defer l.lock(r.Owner)()
	e, _, err := l.get(r.Owner)
	if err != nil {
		return false, err
	}
	if !e.live(now) {
		e.reservation = nil
	}
	old := e.reservation
	same := old != nil && sameTerms(old, reservation) && sameSelector(e.selector, r.Selector)
	// The owner is alive, so what it holds is renewed even if the write below fails.
	e.expires = now.Add(r.TTL)
	defer func() { l.set(r.Owner, e) }()
	if same && !e.stored.Before(e.expires) {
		return false, nil
	}
	// Storing a later expiry than is due lets most renewals do without a write.
	stored := e.expires.Add(r.TTL / 2)
	if err := l.write(ctx, r, stored); err != nil {
		e.stored = time.Time{}
		return false, err
	}
	if e.stored = stored; same {
		return false, nil
	}
	e.reservation, e.selector = reservation, r.Selector.DeepCopy()
	return old == nil || r.Pods > old.Pods || r.MilliCPU > old.MilliCPU || r.Memory > old.Memory || !slices.Equal(r.Release, old.Release), nil
}

func (l *ledger) write(ctx context.Context, r nodegroup.Reservation, expires time.Time) error {
	data, err := encodeReservation(r, expires)
	if err != nil {
		return err
	}
	name := reservationName(r.Owner)
	ctx, store := l.storeFor(ctx, name)
	return store.write(ctx, document{name: name, key: reservationKey, data: data, labels: map[string]string{reservationLabel: "true"}, overwrite: true})
}

func (l *ledger) cancel(ctx context.Context, owner string) error {
	return l.drop(ctx, owner, func(entry) bool { return true })
}

func (l *ledger) drop(ctx context.Context, owner string, due func(entry) bool) error {
	defer l.lock(owner)()
	e, found, err := l.get(owner)
	if !found || !due(e) {
		return err
	}
	// It ends now in any case. If its ConfigMap cannot be deleted, a sweep tries again.
	l.set(owner, entry{})
	name := reservationName(owner)
	ctx, store := l.storeFor(ctx, name)
	if err := store.delete(ctx, document{name: name, overwrite: true}); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.entries, owner)
	return nil
}

// sweep deletes expired reservations.
func (l *ledger) sweep(ctx context.Context, now time.Time) error {
	expired := func(e entry) bool { return !now.Before(e.expires) }
	var owners []string
	l.mu.Lock()
	for owner, e := range l.entries {
		if expired(e) {
			owners = append(owners, owner)
		}
	}
	l.mu.Unlock()
	slices.Sort(owners)
	for _, owner := range owners[:min(len(owners), maxSwept)] {
		if err := l.drop(ctx, owner, expired); err != nil {
			return err
		}
	}
	return nil
}
