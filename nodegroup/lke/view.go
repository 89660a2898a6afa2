package lke

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

const providerIDPrefix = "linode://"

// view is derived from the cache after each change, so that reading it costs nothing.
type view struct {
	inventory nodegroup.Inventory
	// groups are those that are made of one-node pools.
	groups       []*group
	byProviderID map[string]nodegroup.InstanceID
	// byHash goes by the last part of a node's ID, with which its name ends too.
	byHash map[string][]namedNode
	// needCreationTime lists the managed Linodes whose creation time has not been read.
	needCreationTime []int
	// saved is nil until Save has been called on this view.
	saved *[]byte
}

type namedNode struct {
	instance nodegroup.InstanceID
	poolID   string
	assigned bool
}

func instanceID(poolID int) nodegroup.InstanceID { return nodegroup.InstanceID(strconv.Itoa(poolID)) }

func providerID(linodeID int) string {
	if linodeID == 0 {
		return ""
	}
	return providerIDPrefix + strconv.Itoa(linodeID)
}

// adopts reports whether the config asks for a pool to be a group of its own.
func (c Config) adopts(p pool.Pool) bool {
	ours := p.Count == 1 && slices.ContainsFunc(p.Tags, isOrderTag)
	return slices.Contains(c.AdoptedPools, p.ID) || c.AdoptAllPools && !ours
}

// whyIgnored returns the reason that a pool joins no group, or "" if it joins one.
func (p *Provider) whyIgnored(candidate pool.Pool) string {
	_, sold := p.plans[candidate.Type]
	adopted := p.config.adopts(candidate)
	switch {
	case slices.Contains(p.config.ExcludedPools, candidate.ID):
		return "it is listed in do-not-import-pool-id"
	case p.config.OnlyOwnedPools && !slices.Contains(candidate.Tags, p.config.PoolTag) && !slices.Contains(p.config.AdoptedPools, candidate.ID):
		return fmt.Sprintf("it lacks the tag %q, and only-owned-pools is set", p.config.PoolTag)
	case candidate.Autoscaled && adopted:
		return "LKE's own autoscaler manages it; to hand it over, turn that autoscaler off for the pool"
	case candidate.Autoscaled:
		return fmt.Sprintf("LKE's own autoscaler manages it; to hand it over, turn that autoscaler off for the pool and add %d to adopt-pools in the cloud-config", candidate.ID)
	case candidate.Count != 1 && !adopted:
		return fmt.Sprintf("it has %d nodes and is not adopted; to have it managed, add %d to adopt-pools in the cloud-config", candidate.Count, candidate.ID)
	case candidate.Locked:
		return "a resource lock protects it"
	case !sold:
		return fmt.Sprintf("Linode's catalogue has no price for its type, %q", candidate.Type)
	}
	return ""
}

func (p *Provider) whyNotAdopted(candidate pool.Pool) string {
	return cmp.Or(p.whyIgnored(candidate), "the pool is no longer adopted")
}

// rebuildView must be called with mu held.
func (p *Provider) rebuildView(now time.Time) {
	v := view{
		inventory:    nodegroup.Inventory{StartupTaints: startupTaints},
		byProviderID: make(map[string]nodegroup.InstanceID, len(p.cache.pools)),
		byHash:       make(map[string][]namedNode, len(p.cache.pools)),
	}
	pools := p.cache.byAge()
	var oneNode []*cachedPool
	for _, r := range pools {
		reason := p.whyIgnored(r.Pool)
		if reason == "" && p.config.adopts(r.Pool) {
			v.inventory.Groups = append(v.inventory.Groups, p.adopt(r, now))
			for _, m := range r.adoption.machines {
				v.index(m.id, m.node)
				v.manage(m)
			}
			continue
		}
		r.adoption = nil
		v.index(r.id, r.Nodes...)
		if reason != "" {
			v.inventory.Ignored = append(v.inventory.Ignored, nodegroup.Ignored{ID: r.id, Nodes: max(r.Count, len(r.Nodes)), Reason: reason})
			continue
		}
		oneNode = append(oneNode, r)
		v.manage(&r.machine)
	}
	maps.DeleteFunc(p.adopted, func(id int, g *adoptedGroup) bool {
		if p.cache.pools[id] == nil {
			g.instances = nil
		}
		return p.cache.pools[id] == nil
	})
	v.groups = p.regroup(oneNode, pools)
	for _, g := range v.groups {
		v.inventory.Groups = append(v.inventory.Groups, g)
	}
	slices.SortFunc(v.inventory.Groups, func(a, b nodegroup.NodeGroup) int { return strings.Compare(a.ID(), b.ID()) })
	p.view = v
}

// adopt returns a pool's own group, brought up to date.
func (p *Provider) adopt(r *cachedPool, now time.Time) *adoptedGroup {
	if r.adoption == nil {
		r.adoption = &adoption{deletedAt: map[string]time.Time{}}
	}
	if p.adopted[r.ID] == nil {
		p.adopted[r.ID] = &adoptedGroup{provider: p, poolID: r.ID, changing: semaphore.NewWeighted(1)}
	}
	r.adoption.sync(r.Pool, now)
	p.adopted[r.ID].rebuild(r)
	return p.adopted[r.ID]
}

// regroup sorts the managed one-node pools into groups, and returns those. Both lists come oldest first.
func (p *Provider) regroup(oneNode, all []*cachedPool) []*group {
	for _, g := range p.named {
		clear(g.members)
	}
	byFamily := map[*family][]*cachedPool{}
	for _, r := range oneNode {
		if g := p.namedGroupOf(r); g != nil {
			g.members[r.ID] = r.key
		} else {
			f := p.family(r.Type)
			byFamily[f] = append(byFamily[f], r)
		}
	}
	groups := slices.Clone(p.named)
	for _, g := range groups {
		g.rebuild(all)
	}
	for _, linodeType := range slices.Sorted(maps.Keys(p.families)) {
		f := p.families[linodeType]
		f.assign(byFamily[f])
		for _, g := range f.roles() {
			g.rebuild(all)
			groups = append(groups, g)
		}
		f.shareLimits()
	}
	return groups
}

func (v *view) index(id nodegroup.InstanceID, nodes ...pool.Node) {
	for _, node := range nodes {
		if node.LinodeID != 0 {
			v.byProviderID[providerID(node.LinodeID)] = id
		}
		if node.ID != "" {
			poolID, hash := splitHash(node.ID)
			v.byHash[hash] = append(v.byHash[hash], namedNode{instance: id, poolID: poolID, assigned: node.LinodeID != 0})
		}
	}
}

func splitHash(name string) (rest, hash string) {
	at := strings.LastIndexByte(name, '-')
	return name[:max(at, 0)], name[at+1:]
}

// named finds a node by its name, which is lke<cluster>-<pool>-<hash>. The pool's part is
// its ID or else the label that it had at the time, and then the hash alone must tell.
func (v *view) named(clusterID int, name string) (namedNode, bool) {
	nodeID, inCluster := strings.CutPrefix(name, "lke"+strconv.Itoa(clusterID)+"-")
	poolPart, hash := splitHash(nodeID)
	nodes := v.byHash[hash]
	if i := slices.IndexFunc(nodes, func(n namedNode) bool { return n.poolID == poolPart }); i >= 0 {
		return nodes[i], true
	}
	if inCluster && len(nodes) == 1 {
		return nodes[0], true
	}
	return namedNode{}, false
}

func (v *view) manage(m *machine) {
	if !m.createdIsExact && m.node.LinodeID != 0 {
		v.needCreationTime = append(v.needCreationTime, m.node.LinodeID)
	}
}

func compareInstances(a, b nodegroup.Instance) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
}

// Identify goes by the node's provider ID or, while either side lacks one, by its name
// or pool label. The Node that a recycled machine leaves behind matches nothing, so it
// cannot get its pool's new machine deleted.
func (p *Provider) Identify(node *corev1.Node) (nodegroup.InstanceID, bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if id, ok := p.view.byProviderID[node.Spec.ProviderID]; ok {
		return id, true
	}
	initialized := node.Spec.ProviderID != ""
	if initialized && !strings.HasPrefix(node.Spec.ProviderID, providerIDPrefix) {
		return "", false
	}
	if named, ok := p.view.named(p.cluster.ID, node.Name); ok && (!initialized || !named.assigned) {
		return named.instance, true
	}
	// The label does not say which node of an adopted pool this is.
	if id, err := strconv.Atoi(node.Labels[poolIDLabel]); err == nil && !initialized {
		if r := p.cache.pools[id]; r != nil && r.adoption == nil {
			return r.id, true
		}
	}
	return "", false
}
