package faults

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	// dedicated is the label and the taint of the nodes that only the workload database runs on.
	dedicated     = "example.com/dedicated"
	dedicatedType = "g6-standard-2"
	database      = "db"
)

func dedicatedPool(count int) pool.Spec {
	return pool.Spec{
		Type: dedicatedType, Count: count, Labels: map[string]string{dedicated: "true"},
		Taints: []corev1.Taint{{Key: dedicated, Value: "true", Effect: corev1.TaintEffectNoSchedule}},
	}
}

func isDedicated(p pool.Pool) bool { return len(p.Taints) > 0 }

func hasOrderTag(p pool.Pool) bool {
	return slices.ContainsFunc(p.Tags, func(tag string) bool { return strings.HasPrefix(tag, orderTagStart) })
}

// addAdoptedPools often adopts a general pool, and often adds dedicated nodes: an adopted pool, or a role of one-node pools.
func (s *simulation) addAdoptedPools() {
	config := &s.config.Cloud
	config.Pools = map[int]lke.PoolConfig{}
	adopt := func(spec pool.Spec, most int) {
		id := s.Cloud.AddPool(spec).ID
		config.Pools[id] = lke.PoolConfig{Limits: nodegroup.Limits{Min: s.between(1, 2), Max: most}}
		if !config.AdoptAllPools {
			config.AdoptedPools = append(config.AdoptedPools, id)
		}
	}
	if s.chance(0.5) {
		config.AdoptAllPools = s.chance(0.3)
		adopt(pool.Spec{Type: s.anyType(), Count: s.between(1, 3)}, s.between(3, 6))
	}
	if s.hasDatabase = s.chance(0.4); !s.hasDatabase {
		return
	}
	if config.AdoptAllPools || s.chance(0.3) {
		// No other group can take its pods, so it needs room for a rollout of the recovery's three.
		adopt(dedicatedPool(s.between(1, 3)), 6)
		return
	}
	s.Cloud.AddPool(dedicatedPool(1))
	// The roles of a type share its maximum, and general nodes that are in use do not make way.
	group := config.Groups[dedicatedType]
	group.Limits.Max += 20
	config.Groups[dedicatedType] = group
}

// The methods below restate the cloud-config's rules, so that the checks do not rest on the code that they check.

func (s *simulation) offLimits(p pool.Pool) bool {
	return p.Autoscaled || slices.Contains(s.config.Cloud.ExcludedPools, p.ID)
}

func (s *simulation) adopts(p pool.Pool) bool {
	config := &s.config.Cloud
	return !s.offLimits(p) && (slices.Contains(config.AdoptedPools, p.ID) || config.AdoptAllPools && (p.Count != 1 || !hasOrderTag(p)))
}

// inTypeGroup reports whether a pool is one of the one-node pools that Trimtab creates and deletes whole.
func (s *simulation) inTypeGroup(p pool.Pool) bool {
	return p.Count == 1 && !s.offLimits(p) && !s.adopts(p)
}

func (s *simulation) manages(p pool.Pool) bool { return s.adopts(p) || s.inTypeGroup(p) }

func (s *simulation) poolLimits(id int) nodegroup.Limits {
	if config, ok := s.config.Cloud.Pools[id]; ok {
		return config.Limits
	}
	return nodegroup.Limits{Min: 1, Max: 100}
}

func (s *simulation) groupSize(pools []pool.Pool, nodeType string) (size int) {
	for _, p := range pools {
		if s.inTypeGroup(p) && p.Type == nodeType {
			size++
		}
	}
	return size
}

func poolWithID(pools []pool.Pool, id int) (_ pool.Pool, found bool) {
	if i := slices.IndexFunc(pools, func(p pool.Pool) bool { return p.ID == id }); i >= 0 {
		return pools[i], true
	}
	return pool.Pool{}, false
}

// checkRoles finds a pool with only a part of the dedicated role, or with another type.
func (s *simulation) checkRoles() {
	want := dedicatedPool(1)
	for _, p := range s.Cloud.Pools() {
		if len(p.Labels)+len(p.Taints) > 0 && (p.Type != want.Type || !maps.Equal(p.Labels, want.Labels) || !slices.Equal(p.Taints, want.Taints)) {
			s.violate(keepsRoles, "pool %d of %s has the labels %v and the taints %v", p.ID, p.Type, p.Labels, p.Taints)
		}
	}
}
