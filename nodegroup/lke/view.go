package lke

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

const providerIDPrefix = "linode://"

// view is derived from the cache after each change, so that reading it costs nothing.
type view struct {
	inventory    nodegroup.Inventory
	byProviderID map[string]nodegroup.InstanceID
	byName       map[string]namedNode
	// needCreationTime lists the managed Linodes whose creation time has not been read.
	needCreationTime []int
	// saved is nil until Save has been called on this view.
	saved *[]byte
}

type namedNode struct {
	instance nodegroup.InstanceID
	assigned bool
}

func instanceID(poolID int) nodegroup.InstanceID { return nodegroup.InstanceID(strconv.Itoa(poolID)) }

func providerID(linodeID int) string {
	if linodeID == 0 {
		return ""
	}
	return providerIDPrefix + strconv.Itoa(linodeID)
}

func (r *cachedPool) instance() nodegroup.Instance {
	state := nodegroup.Creating
	if r.node.Ready && r.node.LinodeID != 0 {
		state = nodegroup.Running
	}
	return nodegroup.Instance{ID: instanceID(r.ID), ProviderID: providerID(r.node.LinodeID), State: state, Created: r.created}
}

// whyIgnored returns the reason that a pool joins no group, or "" if it joins one.
func (p *Provider) whyIgnored(candidate pool.Pool) string {
	_, sold := p.plans[candidate.Type]
	switch {
	case slices.Contains(p.config.ExcludedPools, candidate.ID):
		return "it is listed in do-not-import-pool-id"
	case p.config.OnlyOwnedPools && !slices.Contains(candidate.Tags, p.config.PoolTag):
		return fmt.Sprintf("it lacks the tag %q, and only-owned-pools is set", p.config.PoolTag)
	case candidate.Autoscaled:
		return "LKE's own autoscaler manages it"
	case candidate.Count != 1:
		return fmt.Sprintf("it has %d nodes, and only one-node pools are managed", candidate.Count)
	case candidate.Locked:
		return "a resource lock protects it"
	case !sold:
		return fmt.Sprintf("Linode's catalogue has no price for its type, %q", candidate.Type)
	}
	return ""
}

// rebuildView must be called with mu held.
func (p *Provider) rebuildView() {
	v := view{
		inventory:    nodegroup.Inventory{StartupTaints: startupTaints},
		byProviderID: make(map[string]nodegroup.InstanceID, len(p.cache.pools)),
		byName:       make(map[string]namedNode, len(p.cache.pools)),
	}
	members := map[string][]*cachedPool{}
	for name := range p.config.Groups {
		members[name] = nil
	}
	for _, r := range p.cache.byAge() {
		v.index(r)
		if reason := p.whyIgnored(r.Pool); reason != "" {
			v.inventory.Ignored = append(v.inventory.Ignored, nodegroup.Ignored{ID: instanceID(r.ID), Nodes: max(r.Count, len(r.Nodes)), Reason: reason})
			continue
		}
		members[r.Type] = append(members[r.Type], r)
		if !r.createdIsExact && r.node.LinodeID != 0 {
			v.needCreationTime = append(v.needCreationTime, r.node.LinodeID)
		}
	}
	for name := range members {
		if p.groups[name] == nil {
			p.groups[name] = newGroup(p, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.groups)) {
		p.groups[name].rebuild(members[name])
		v.inventory.Groups = append(v.inventory.Groups, p.groups[name])
	}
	p.view = v
}

func (v *view) index(r *cachedPool) {
	id := instanceID(r.ID)
	for _, node := range r.Nodes {
		if node.LinodeID != 0 {
			v.byProviderID[providerID(node.LinodeID)] = id
		}
		if node.ID != "" {
			v.byName[node.ID] = namedNode{instance: id, assigned: node.LinodeID != 0}
		}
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
	nodeID := strings.TrimPrefix(node.Name, "lke"+strconv.Itoa(p.cluster.ID)+"-")
	if named, ok := p.view.byName[nodeID]; ok && (!initialized || !named.assigned) {
		return named.instance, true
	}
	if id, err := strconv.Atoi(node.Labels[poolIDLabel]); err == nil && !initialized && p.cache.pools[id] != nil {
		return instanceID(id), true
	}
	return "", false
}
