package cluster

import (
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

const (
	// firstCooldown is how long a node is left alone after its removal first failed. Each further
	// failure makes it four times as long, as every try may evict pods for nothing.
	firstCooldown   = 15 * time.Minute
	longestCooldown = 24 * time.Hour
)

// Machine is what is remembered of one instance from scan to scan. It is one record for
// all phases, so that it is forgotten as a whole when the instance goes or is recycled.
type Machine struct {
	// Joined runs from when it first became a usable node.
	Joined            Timer
	settling, missing Timer
	lastScan          uint64
	providerID        string
	// failed is true once its failure to boot has been reported.
	failed bool

	// BoughtFor is the packing that scale-up bought it for. Placement tries that first, as first fit might not find it again.
	BoughtFor []fit.Batch
	// Incoming is the same for the pods that scale-down means to move to it.
	Incoming []Route

	// Scale-down starts these timers. Jobs runs from when running Jobs first kept the node.
	Unneeded, Unready, Empty, Jobs Timer
	// Undisturbed is true if this process began its drain, and has evicted no pod since.
	Undisturbed bool
	// Cooldown keeps the node for a while after its removal failed.
	Cooldown        verdict.Reason
	removalFailures int
}

// Route is pods that are meant to move to a node from another.
type Route struct {
	From string
	// Owner is empty unless the pods are reserved.
	Owner string
	fit.Batch
}

// CoolingDown reports whether it is too soon to try the machine's removal again.
func (m *Machine) CoolingDown(now time.Time) bool { return now.Before(m.Cooldown.Until) }

// RemovalFailed records that the machine's removal failed or was given up.
func (m *Machine) RemovalFailed(now time.Time, why string) {
	wait := min(firstCooldown<<min(2*m.removalFailures, 10), longestCooldown)
	m.Cooldown = verdict.Reason{Code: verdict.RemovalFailed, Subject: why, Until: now.Add(wait)}
	m.removalFailures++
	m.Unneeded.Stop()
	m.Empty.Stop()
	m.Jobs.Stop()
}

// recycled reports whether the cloud has put another machine behind an instance that had joined.
func (m *Machine) recycled(instance nodegroup.Instance) bool {
	changed := m.providerID != "" && instance.ProviderID != "" && m.providerID != instance.ProviderID
	return m.Joined.Running() && (changed || instance.Created.After(m.Joined.Since().Add(clockSkew)))
}

// Timer notes since when a condition has held. The zero value is stopped.
type Timer struct{ since time.Time }

// Start starts the timer unless it is running, and returns when it was started.
func (t *Timer) Start(now time.Time) time.Time {
	if !t.Running() {
		t.since = now
	}
	return t.since
}

// Stop records that the condition no longer holds.
func (t *Timer) Stop() { t.since = time.Time{} }

// Running reports whether the condition holds.
func (t *Timer) Running() bool { return !t.since.IsZero() }

// Since is when the timer was started, or zero if it is stopped.
func (t *Timer) Since() time.Time { return t.since }
