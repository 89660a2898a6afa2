package fakelke

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/pool"
)

// Options describes a fake Linode account and its first cluster. The zero value works.
type Options struct {
	// Clock defaults to a new virtual one, which stands still until it is stepped.
	Clock clock.PassiveClock
	// Seed decides node names, order tags, and which nodes a lowered count removes.
	Seed uint64
	// BootTime is the time from an order to a usable node. The default is three
	// minutes. A negative value makes nodes usable at once.
	BootTime time.Duration
	// ClusterID, Region and Token default to 1000, "us-east" and "fake-linode-token".
	ClusterID int
	Region    string
	Token     string
	// Plans replaces the built-in catalogue, which is what Plans returns.
	Plans []pool.Plan
	// PageSize, if set, caps a page below Linode's 500 items.
	PageSize int
	// Enterprise makes the cluster LKE Enterprise: a new pool needs a Kubernetes
	// version, and lists no nodes until they have machines.
	Enterprise bool
	// Versions are the Kubernetes versions on offer, such as "1.34". The first cluster runs the
	// first of them. By default it runs 1.34, and 1.29 to 1.35 are on offer.
	Versions []string
	// ControlPlaneStartup is how long a cluster that is created through the API answers 503 for
	// its kubeconfig and endpoints. The default is no time at all. Linode takes two to five minutes.
	ControlPlaneStartup time.Duration
}

// LKE is a Linode account in memory, which begins with one Kubernetes cluster. It serves Linode's
// API as an http.Handler, and in process through Client and Provider. Its other methods inspect
// or change it directly, without a request. It is safe for concurrent use.
//
// The API can create more clusters. Client, Provider, CloudConfig, AddPool, Pools and Machines
// concern the first one alone. Faults, limits and the bill concern the whole account.
//
// It starts no goroutine: each call first advances the machines to the clock's time.
type LKE struct {
	opts  Options
	plans map[string]pool.Plan
	first *cluster

	mu     sync.Mutex
	random *rand.Rand
	// clusters and pools are in order of ID.
	clusters                                []*cluster
	pools                                   []*nodePool
	lastClusterID, lastPoolID, lastLinodeID int
	// deletedUsage is the billing record of deleted machines.
	deletedUsage []billedPeriod
	// revision counts changes. machines and listing are cached for the present one.
	revision uint64
	machines []Machine
	listing  *poolListing
	// nextStage is the earliest time at which a machine moves on, or zero.
	nextStage time.Time
	clients   uint64
	script    faultScript
}

type nodePool struct {
	id      int
	cluster *cluster
	label   string
	spec    pool.Spec
	// version is what new nodes run on Enterprise. On the standard tier they follow the cluster.
	version    string
	autoscaler autoscalerJSON
	locked     bool
	machines   []*machine
}

// New returns an account whose one cluster has no pools.
func New(opts Options) *LKE {
	if opts.Clock == nil {
		opts.Clock = NewClock()
	}
	if opts.Plans == nil {
		opts.Plans = Plans()
	}
	version := defaultVersion
	if len(opts.Versions) > 0 {
		version = opts.Versions[0]
	} else {
		opts.Versions = defaultVersions()
	}
	opts.BootTime = max(cmp.Or(opts.BootTime, 3*time.Minute), 0)
	opts.ClusterID = cmp.Or(opts.ClusterID, 1000)
	opts.Region = cmp.Or(opts.Region, "us-east")
	opts.Token = cmp.Or(opts.Token, "fake-linode-token")
	opts.PageSize = max(cmp.Or(opts.PageSize, maxPageSize), 1)
	l := &LKE{
		opts:          opts,
		plans:         map[string]pool.Plan{},
		lastClusterID: opts.ClusterID,
		random:        rand.New(rand.NewPCG(opts.Seed, 0)),
		lastPoolID:    100,
		lastLinodeID:  5000,
		revision:      1,
		script:        newFaultScript(),
	}
	now := opts.Clock.Now()
	l.first = &cluster{id: opts.ClusterID, label: "fake", region: opts.Region, version: version, created: now, updated: now}
	if opts.Enterprise {
		l.first.enterprise, l.first.highAvailability, l.first.version = true, true, enterpriseBuild(version)
	}
	l.clusters = []*cluster{l.first}
	for _, plan := range opts.Plans {
		l.plans[plan.ID] = plan
	}
	return l
}

// Clock returns the clock that the cluster runs on.
func (l *LKE) Clock() clock.PassiveClock { return l.opts.Clock }

// lock takes the mutex, brings the machines up to the clock's time, and returns that time.
func (l *LKE) lock() time.Time {
	now := l.opts.Clock.Now()
	l.mu.Lock()
	if !l.nextStage.IsZero() && !now.Before(l.nextStage) {
		l.changed(now)
	}
	return now
}

// changed drops what is cached and advances the machines. Call it after every change to pools or machines.
func (l *LKE) changed(now time.Time) {
	l.revision++
	l.machines, l.listing, l.nextStage = nil, nil, time.Time{}
	for _, p := range l.pools {
		for _, m := range p.machines {
			if next := m.advance(now); !next.IsZero() && (l.nextStage.IsZero() || next.Before(l.nextStage)) {
				l.nextStage = next
			}
		}
	}
}

// AddPool adds a pool whose nodes are usable at once and billed from now. A Count of
// 0 means 1. It panics on a type that is not in the catalogue, or if the cluster has been deleted.
func (l *LKE) AddPool(spec pool.Spec) pool.Pool {
	if _, ok := l.plans[spec.Type]; !ok {
		panic(fmt.Sprintf("fakelke: no plan %q in the catalogue", spec.Type))
	}
	now := l.lock()
	defer l.mu.Unlock()
	if l.findCluster(l.first.id) == nil {
		panic("fakelke: the cluster has been deleted")
	}
	p := l.addPool(l.first, spec)
	l.resize(p, cmp.Or(spec.Count, 1), now, machineAlreadyUp)
	return l.describe(p)
}

// addPool returns a new pool, which has no machines until it is resized.
func (l *LKE) addPool(c *cluster, spec pool.Spec) *nodePool {
	l.lastPoolID++
	count := cmp.Or(spec.Count, 1)
	p := &nodePool{id: l.lastPoolID, cluster: c, spec: cloneSpec(spec), autoscaler: autoscalerJSON{Min: count, Max: count}}
	p.spec.DiskEncryption = cmp.Or(spec.DiskEncryption, "enabled")
	if c.enterprise {
		p.version = cmp.Or(spec.KubernetesVersion, c.version)
	}
	l.pools = append(l.pools, p)
	return p
}

func (l *LKE) poolsOf(c *cluster) []*nodePool {
	return slices.DeleteFunc(slices.Clone(l.pools), func(p *nodePool) bool { return p.cluster != c })
}

// resize removes nodes at random, as LKE does.
func (l *LKE) resize(p *nodePool, count int, now time.Time, bootTime time.Duration) {
	for len(p.machines) > count {
		l.removeMachine(p, l.random.IntN(len(p.machines)), now)
	}
	for len(p.machines) < count {
		p.machines = append(p.machines, l.newMachine(p, now, bootTime))
	}
	p.spec.Count = count
	l.changed(now)
}

func (l *LKE) removeMachine(p *nodePool, index int, now time.Time) {
	l.deletedUsage = append(l.deletedUsage, l.usage(p, p.machines[index], now))
	p.machines = slices.Delete(p.machines, index, index+1)
	p.spec.Count = len(p.machines)
}

func (l *LKE) findPool(id int) *nodePool {
	if at, ok := slices.BinarySearchFunc(l.pools, id, func(p *nodePool, id int) int { return p.id - id }); ok {
		return l.pools[at]
	}
	return nil
}

// withPool reports whether the pool exists, and if so runs act under the lock.
func (l *LKE) withPool(id int, act func(p *nodePool, now time.Time)) bool {
	now := l.lock()
	defer l.mu.Unlock()
	p := l.findPool(id)
	if p != nil {
		act(p, now)
	}
	return p != nil
}

// UpdatePool changes a pool as another tool might, and reports whether it exists. Edits
// to Count, Labels, Taints, Tags, FirewallID, Autoscaled and Locked take effect. A lower
// Count removes nodes at random. The edit function may not call the LKE.
func (l *LKE) UpdatePool(id int, edit func(*pool.Pool)) bool {
	return l.withPool(id, func(p *nodePool, now time.Time) {
		edited := l.describe(p)
		edit(&edited)
		spec := cloneSpec(edited.Spec)
		p.spec.Labels, p.spec.Taints, p.spec.Tags, p.spec.FirewallID = spec.Labels, spec.Taints, spec.Tags, spec.FirewallID
		p.autoscaler.Enabled, p.locked = edited.Autoscaled, edited.Locked
		l.resize(p, max(spec.Count, 0), now, l.opts.BootTime)
	})
}

// DeletePool deletes a pool as another tool might, and reports whether it existed.
func (l *LKE) DeletePool(id int) bool { return l.withPool(id, l.deletePool) }

func (l *LKE) deletePool(p *nodePool, now time.Time) {
	for len(p.machines) > 0 {
		l.removeMachine(p, 0, now)
	}
	l.pools = slices.DeleteFunc(l.pools, func(other *nodePool) bool { return other == p })
	l.changed(now)
}

// RecyclePool replaces all of a pool's machines with new ones, which have new names
// and must boot. It reports whether the pool exists.
func (l *LKE) RecyclePool(id int) bool { return l.withPool(id, l.recyclePool) }

func (l *LKE) recyclePool(p *nodePool, now time.Time) {
	for i := range p.machines {
		l.recycle(p, i, now)
	}
}

func (l *LKE) recycle(p *nodePool, index int, now time.Time) {
	l.deletedUsage = append(l.deletedUsage, l.usage(p, p.machines[index], now))
	p.machines[index] = l.newMachine(p, now, l.opts.BootTime)
	l.changed(now)
}

// Pools returns the pools as they really are, oldest first.
func (l *LKE) Pools() []pool.Pool {
	l.lock()
	defer l.mu.Unlock()
	return mapAll(l.poolsOf(l.first), l.describe)
}

func (l *LKE) describe(p *nodePool) pool.Pool {
	described := pool.Pool{ID: p.id, Spec: cloneSpec(p.spec), Autoscaled: p.autoscaler.Enabled, Locked: p.locked}
	for _, m := range p.machines {
		if m.stage > MachineOrdered || !p.cluster.enterprise {
			described.Nodes = append(described.Nodes, m.describe())
		}
	}
	return described
}

func cloneSpec(spec pool.Spec) pool.Spec {
	spec.Disks, spec.Taints, spec.Tags = slices.Clone(spec.Disks), slices.Clone(spec.Taints), slices.Clone(spec.Tags)
	spec.Labels = maps.Clone(spec.Labels)
	return spec
}
