package lke

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// stateVersion 1 had one group for each type that has a section, without its type or pools.
const stateVersion = 2

var _ nodegroup.Memory = (*Provider)(nil)

type storedState struct {
	Version int `json:"version"`
	// Groups are by ID.
	Groups map[string]storedGroup `json:"groups"`
}

// storedGroup is which pools a group has, and what its new pools inherit from them.
type storedGroup struct {
	Type           string            `json:"type"`
	Pools          map[int]roleKey   `json:"pools,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
	Taints         []corev1.Taint    `json:"taints,omitempty"`
	Tags           []string          `json:"tags,omitempty"`
	Disks          []storedDisk      `json:"disks,omitempty"`
	FirewallID     int               `json:"firewallID,omitempty"`
	FirewallFrom   int               `json:"firewallFrom,omitempty"`
	DiskEncryption string            `json:"diskEncryption,omitempty"`
	NoPublicIPv4   bool              `json:"noPublicIPv4,omitempty"`
	NoPublicIPv6   bool              `json:"noPublicIPv6,omitempty"`
	UpdateStrategy string            `json:"updateStrategy,omitempty"`
}

type storedDisk struct {
	SizeMiB int    `json:"sizeMiB"`
	Type    string `json:"type"`
}

// Save returns the roles of each type, and the settings that groups have inherited from their pools.
// Adopted pools need nothing, as they are never emptied.
func (p *Provider) Save() ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.persisted = true; p.view.saved != nil {
		return *p.view.saved, nil
	}
	stored := storedState{Version: stateVersion, Groups: map[string]storedGroup{}}
	for _, g := range p.view.groups {
		if g.hasSource() {
			stored.Groups[g.id] = g.stored()
		}
	}
	var data []byte
	if len(stored.Groups) > 0 {
		var err error
		if data, err = json.Marshal(stored); err != nil {
			return nil, err
		}
	}
	p.view.saved = &data
	return data, nil
}

// stored leaves out the settings that the config gives. If they were stored, deleting
// a line from the config would have no effect.
func (g *group) stored() storedGroup {
	stored := storedGroup{
		Type: g.linodeType, Pools: g.members, DiskEncryption: g.source.DiskEncryption, UpdateStrategy: g.source.UpdateStrategy,
		NoPublicIPv4: g.source.Isolation.NoPublicIPv4, NoPublicIPv6: g.source.Isolation.NoPublicIPv6,
	}
	if len(g.config.Labels) == 0 && g.family != nil {
		stored.Labels = g.source.Labels
	}
	if len(g.config.Taints) == 0 && g.family != nil {
		stored.Taints = g.source.Taints
	}
	if len(g.config.Tags) == 0 {
		stored.Tags = usersTags(g.source.Tags, g.provider.config.PoolTag)
	}
	if len(g.config.Disks) == 0 {
		for _, disk := range g.source.Disks {
			stored.Disks = append(stored.Disks, storedDisk(disk))
		}
	}
	if g.config.FirewallID == 0 {
		stored.FirewallID, stored.FirewallFrom = g.source.FirewallID, g.source.firewallFrom
	}
	return stored
}

// Restore brings back the roles and settings that an earlier process saved. It may add
// groups and move pools between them, so Refresh again before using the groups.
func (p *Provider) Restore(data []byte) error {
	stored, err := decodeState(data)
	if err != nil {
		return fmt.Errorf("the groups' remembered settings: %w", err)
	}
	// The rebuild after this update overrides the settings of each group that has a pool.
	p.update(func(time.Time) {
		if stored.Version == 1 {
			stored = p.migrateV1(stored)
		}
		for _, g := range p.named {
			if saved := stored.Groups[g.id]; saved.Type == g.linodeType {
				g.source = saved.inheritance()
			}
		}
		byType := map[string][]string{}
		for _, id := range slices.Sorted(maps.Keys(stored.Groups)) {
			byType[stored.Groups[id].Type] = append(byType[stored.Groups[id].Type], id)
		}
		for linodeType, ids := range byType {
			if _, sold := p.plans[linodeType]; sold && p.family(linodeType).outlivesRestart() {
				p.family(linodeType).restore(ids, stored.Groups)
			}
		}
	})
	return nil
}

// outlivesRestart is false for a type that has no section, and whose pools someone else
// has removed. The minimum would have kept the autoscaler from removing the last of them.
func (f *family) outlivesRestart() bool {
	p := f.provider
	return f.hasSection() || f.first.config.Limits.Min == 0 ||
		slices.ContainsFunc(p.cache.byAge(), func(r *cachedPool) bool { return r.Type == f.linodeType && p.whyIgnored(r.Pool) == "" })
}

// restore replaces the roles with the stored ones. Pools that those lack are sorted in again by the next rebuild.
func (f *family) restore(ids []string, stored map[string]storedGroup) {
	found := f.further
	f.first.source, f.further = inheritance{}, nil
	clear(f.first.members)
	for _, id := range ids {
		saved, g := stored[id], f.first
		if id != f.linodeType {
			if g = f.newRole(roleKeyOf(saved.Labels, saved.Taints)); g.id != id {
				continue // It is a named group.
			}
			if at := slices.IndexFunc(found, func(other *group) bool { return other.id == id }); at >= 0 {
				g = found[at]
			}
			f.further = append(f.further, g)
		}
		g.source = saved.inheritance()
		clear(g.members)
		maps.Copy(g.members, saved.Pools)
		if f.superseded(g) {
			f.forget(g)
		}
	}
}

// superseded reports whether the config has since given a stored role to a named group, or has taken
// its pools away, by adopting or excluding them. A type's own section still wants its settings then.
func (f *family) superseded(g *group) bool {
	p := f.provider
	if p.namedGroupLike(f.linodeType, g.key()) != nil {
		return true
	}
	for id := range g.members {
		if r := p.cache.pools[id]; r == nil || r.adoption == nil && !slices.Contains(p.config.ExcludedPools, id) {
			return false
		}
	}
	return len(g.members) > 0 && (g != f.first || !f.hasSection())
}

// migrateV1 fills in the types. Version 1 described a type's oldest pool or its last one. If the
// type has pools now, they decide its first role, and settings that none has are a further role.
func (p *Provider) migrateV1(old storedState) storedState {
	migrated := storedState{Version: stateVersion, Groups: map[string]storedGroup{}}
	for linodeType, saved := range old.Groups {
		f := p.families[linodeType]
		if f == nil || !f.hasSection() {
			continue
		}
		saved.Type = linodeType
		if !f.first.hasSource() {
			migrated.Groups[linodeType] = saved
			continue
		}
		// Labels and taints that the section gives were not stored, so the role would be incomplete.
		key := roleKeyOf(saved.Labels, saved.Taints)
		if len(f.first.config.Labels)+len(f.first.config.Taints) == 0 && f.roleFor(key) == nil {
			migrated.Groups[f.newRole(key).id] = saved
			for _, g := range f.roles() {
				live := g.stored()
				live.Pools = maps.Clone(live.Pools)
				migrated.Groups[g.id] = live
			}
		}
	}
	return migrated
}

func decodeState(data []byte) (stored storedState, err error) {
	// Unmarshal fills in the version even if a later release changed the type of another field.
	err = json.Unmarshal(data, &stored)
	switch {
	case stored.Version > stateVersion:
		err = nodegroup.ErrNewerVersion
	case err == nil && stored.Version < 1:
		err = errors.New("they have no version")
	}
	return stored, err
}

func (s storedGroup) inheritance() inheritance {
	spec := pool.Spec{
		Type: s.Type, Labels: s.Labels, Taints: s.Taints, Tags: s.Tags,
		FirewallID: s.FirewallID, DiskEncryption: s.DiskEncryption, UpdateStrategy: s.UpdateStrategy,
		Isolation: pool.Isolation{NoPublicIPv4: s.NoPublicIPv4, NoPublicIPv6: s.NoPublicIPv6},
	}
	for _, disk := range s.Disks {
		spec.Disks = append(spec.Disks, pool.Disk(disk))
	}
	return inheritance{Spec: spec, firewallFrom: s.FirewallFrom}
}
