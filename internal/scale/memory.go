package scale

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/internal/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	memoryVersion = 1
	// guessedLead stands in until a node has been seen to arrive.
	guessedLead    = 5 * time.Minute
	keptLeads      = 12
	maxLeadSeconds = 24 * 60 * 60
	// removalRest is how long a node is left alone after its removal first failed. Each further
	// failure makes it four times as long, as every try may evict pods for nothing.
	removalRest = 15 * time.Minute
)

// ErrNewerVersion means that stored data must be left as it is.
var ErrNewerVersion = errors.New("written by a newer version of Trimtab")

// Memory is what scans pass on to later ones. It is not safe for concurrent use.
type Memory struct {
	durable
	// Unsaved is set when the part that should outlive the process changes.
	Unsaved bool

	scans    uint64
	machines map[nodegroup.InstanceID]*machine
	lessons  map[string]*lesson
	// pausedUntil stops purchases while the outcome of an order is in doubt.
	pausedUntil time.Time
	// awaited are the machines that an earlier process ordered, until the cloud lists them.
	awaited map[nodegroup.InstanceID]boot
	// lastOrder is when this process or the last began its latest order.
	lastOrder time.Time
	// inherited is Ordering as an earlier process left it, and unsure is true if an order of this one may yet show.
	inherited time.Time
	unsure    bool
	// futile are the shapes that a node bought for them could not host.
	futile   map[*fit.Shape]Backoff
	moved    map[types.UID]move
	doubts   map[*census.Class]*doubt
	searched search
	// granted is how many pods each owner had room for in the last scan.
	granted map[string]int
}

// durable is the stored form of Memory.
type durable struct {
	Version int `json:"version"`
	// Backoffs are by group.
	Backoffs map[string]Backoff `json:"backoffs,omitempty"`
	Account  Backoff            `json:"account,omitzero"`
	// Booting are the machines that were seen new, and not yet usable.
	Booting map[nodegroup.InstanceID]boot `json:"booting,omitempty"`
	// Ordering is when an order was begun whose outcome is not known.
	Ordering time.Time `json:"ordering,omitzero"`
	// Refill is how many dead machines each group must replace to be at its minimum again.
	Refill map[string]int `json:"refill,omitempty"`
	// LeadSeconds are the latest times from order to usable node.
	LeadSeconds []int `json:"leadSeconds,omitempty"`
	// Loops are by the controller whose pods needed a new node when they were moved.
	Loops         map[types.UID]Backoff `json:"loops,omitempty"`
	Consolidation consolidation         `json:"consolidation,omitzero"`
}

// boot is a machine on its way.
type boot struct {
	Since time.Time `json:"since"`
	// Ordered is true if the autoscaler bought it, and so knows that it has never been a working node.
	Ordered bool `json:"ordered,omitempty"`
}

// machine is what is remembered of one instance.
type machine struct {
	lastScan      uint64
	providerID    string
	joinedAt      time.Time
	failed        bool
	settlingSince time.Time
	missingSince  time.Time
	unneededSince time.Time
	unreadySince  time.Time
	emptySince    time.Time
	// resting keeps the node for a while after its removal failed.
	resting  Reason
	failures int
	// boughtFor is the packing that it was bought for, which first fit might not find again.
	boughtFor []fit.Batch
	incoming  []route
}

// recycled reports whether the cloud has put another machine behind an instance that had joined.
func (m *machine) recycled(instance nodegroup.Instance) bool {
	changed := m.providerID != "" && instance.ProviderID != "" && m.providerID != instance.ProviderID
	return !m.joinedAt.IsZero() && (changed || instance.Created.After(m.joinedAt.Add(clockSkew)))
}

// NewMemory returns the memory of a first start.
func NewMemory() *Memory {
	return &Memory{
		durable:  durable{Version: memoryVersion},
		machines: map[nodegroup.InstanceID]*machine{},
		lessons:  map[string]*lesson{},
		moved:    map[types.UID]move{},
		doubts:   map[*census.Class]*doubt{},
	}
}

// Marshal gives the part that should outlive the process.
func (m *Memory) Marshal() ([]byte, error) { return json.Marshal(m.durable) }

// Restore takes up what Marshal gave. On an error it changes nothing.
func (m *Memory) Restore(data []byte) error {
	switch version := versionOf(data); {
	case version > memoryVersion:
		return ErrNewerVersion
	case version != memoryVersion:
		return errors.New("not a JSON object with a version")
	}
	var restored durable
	if err := json.Unmarshal(data, &restored); err != nil {
		return fmt.Errorf("version %d: %w", memoryVersion, err)
	}
	restored.LeadSeconds = slices.DeleteFunc(restored.LeadSeconds, func(seconds int) bool { return seconds < 0 || seconds > maxLeadSeconds })
	m.durable, m.awaited = restored, maps.Clone(restored.Booting)
	m.inherited, m.lastOrder = restored.Ordering, restored.Ordering
	return nil
}

func (m *Memory) machine(id nodegroup.InstanceID) *machine {
	record := m.machines[id]
	if record == nil {
		record = &machine{}
		m.machines[id] = record
	}
	record.lastScan = m.scans
	return record
}

// forget drops what no longer matters, so that memory does not grow with time.
func (m *Memory) forget(now time.Time) {
	stored := len(m.Booting) + len(m.Backoffs) + len(m.Loops)
	maps.DeleteFunc(m.machines, func(_ nodegroup.InstanceID, record *machine) bool { return record.lastScan != m.scans })
	maps.DeleteFunc(m.Booting, func(id nodegroup.InstanceID, _ boot) bool {
		return m.machines[id] == nil && m.awaited[id].Since.IsZero()
	})
	maps.DeleteFunc(m.Backoffs, func(_ string, b Backoff) bool { return now.Sub(b.Until) > backoffMemory })
	maps.DeleteFunc(m.Loops, func(_ types.UID, b Backoff) bool { return now.Sub(b.Until) > loopMemory })
	maps.DeleteFunc(m.moved, func(_ types.UID, moved move) bool { return now.Sub(moved.at) > moved.grace+loopWindow })
	maps.DeleteFunc(m.doubts, func(_ *census.Class, d *doubt) bool { return d.lastScan != m.scans })
	maps.DeleteFunc(m.futile, func(_ *fit.Shape, b Backoff) bool { return now.Sub(b.Until) > lastFlaw })
	maps.DeleteFunc(m.lessons, func(_ string, l *lesson) bool { return now.Sub(later(l.seenAt, l.flaw.Until)) > lastFlaw })
	m.Unsaved = m.Unsaved || stored != len(m.Booting)+len(m.Backoffs)+len(m.Loops)
}

// noteBooting takes a machine that first shows just after an order for part of it, as the reply may have been lost.
func (m *Memory) noteBooting(id nodegroup.InstanceID, since time.Time) {
	if _, known := m.Booting[id]; !known {
		put(&m.Booting, id, boot{since.UTC(), since.Sub(m.lastOrder).Abs() < listLag})
		m.Unsaved = true
	}
}

func (m *Memory) noteLead(lead time.Duration) {
	m.LeadSeconds = append(m.LeadSeconds, max(int(lead.Round(time.Second).Seconds()), 0))
	m.LeadSeconds = slices.Delete(m.LeadSeconds, 0, max(len(m.LeadSeconds)-keptLeads, 0))
	m.Unsaved = true
}

// lead is the upper quartile of the latest arrivals: a late node costs more than an early one.
func (m *Memory) lead() time.Duration {
	if len(m.LeadSeconds) == 0 {
		return guessedLead
	}
	var buffer [keptLeads]int
	sorted := append(buffer[:0], m.LeadSeconds...)
	slices.Sort(sorted)
	return time.Duration(sorted[len(sorted)*3/4]) * time.Second
}

// owed updates and returns how many replacements a group is due, between two bounds.
func (m *Memory) owed(group string, least, most int) int {
	old, known := m.Refill[group]
	owed := max(min(max(old, least), most), 0)
	if owed > 0 {
		put(&m.Refill, group, owed)
	} else if known {
		delete(m.Refill, group)
	}
	m.Unsaved = m.Unsaved || owed != old
	return owed
}

// BeginOrders notes that purchases are about to be made. If the memory is saved before they
// are, a successor will not repeat them while the cloud's lists lag behind.
func (m *Memory) BeginOrders(now time.Time) {
	m.Ordering, m.lastOrder, m.unsure, m.Unsaved = now.UTC(), now, false, true
}

// EndOrders notes that every purchase has been recorded by Bought, or was never made.
func (m *Memory) EndOrders() {
	if !m.unsure {
		m.Ordering, m.Unsaved = time.Time{}, true
	}
}

// Bought records the outcome of a purchase, in the memory and in the purchase's Book.
func (m *Memory) Bought(now time.Time, purchase Purchase, made []nodegroup.Instance, err error) {
	for i, n := range purchase.nodes[:min(len(made), len(purchase.nodes))] {
		n.instance, n.state, n.record = made[i], upcoming, m.machine(made[i].ID)
		n.record.boughtFor, n.record.incoming = n.boughtFor, n.incoming
		put(&m.Booting, made[i].ID, boot{now.UTC(), true})
		if n.refill && m.Refill[purchase.Group] > 0 {
			m.Refill[purchase.Group]--
		}
		if n.replacement {
			m.Consolidation.New = append(m.Consolidation.New, made[i].ID)
		}
	}
	purchase.Withdraw(len(made))
	if err != nil {
		m.orderFailed(now, purchase.Group, err)
		return
	}
	if m.Account != (Backoff{}) {
		m.Account, m.Unsaved = Backoff{}, true
	}
	if b, failed := m.Backoffs[purchase.Group]; failed && b.DistrustedUntil.IsZero() {
		delete(m.Backoffs, purchase.Group)
		m.Unsaved = true
	}
}

// NotRemoved records that a node's removal failed or was given up, so that it is not tried again at once.
func (m *Memory) NotRemoved(now time.Time, id nodegroup.InstanceID, why string) {
	if record := m.machines[id]; record != nil {
		record.resting = Reason{Code: RemovalFailed, Subject: why, Until: now.Add(min(removalRest<<min(2*record.failures, 10), lastRest))}
		record.failures++
		record.unneededSince, record.emptySince = time.Time{}, time.Time{}
	}
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// since returns when a condition began, and starts the count if it begins now.
func since(start *time.Time, now time.Time) time.Time {
	if start.IsZero() {
		*start = now
	}
	return *start
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
