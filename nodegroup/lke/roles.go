package lke

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file sorts one-node pools into groups. The pools of a type that belong to no named group
// are split into roles by their labels and taints. The first role has the type as its ID, and is
// the one that the type's section gives labels and taints to. All share the type's limits.

// roleKey is a digest of labels and taints. It is stored, so its form must not change.
type roleKey string

func roleKeyOf(labels map[string]string, taints []corev1.Taint) roleKey {
	lines := make([]string, 0, len(labels)+len(taints))
	for key, value := range labels {
		lines = append(lines, "label "+key+"="+value)
	}
	for _, taint := range taints {
		lines = append(lines, "taint "+taint.Key+"="+taint.Value+":"+string(taint.Effect))
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	return roleKey(hex.EncodeToString(sum[:4]))
}

// family is the roles of one Linode type.
type family struct {
	provider   *Provider
	linodeType string
	first      *group
	// further holds the other roles, in the order in which they were found.
	further []*group
}

func (p *Provider) family(linodeType string) *family {
	if p.families[linodeType] == nil {
		f := &family{provider: p, linodeType: linodeType}
		f.first = newGroup(p, linodeType, linodeType, p.config.Groups[linodeType])
		f.first.family, p.families[linodeType] = f, f
	}
	return p.families[linodeType]
}

func (f *family) hasSection() bool {
	_, ok := f.provider.config.Groups[f.linodeType]
	return ok
}

// roles leaves out a first role that neither a section nor a pool describes.
func (f *family) roles() []*group {
	if !f.first.hasSource() && !f.hasSection() {
		return f.further
	}
	return append([]*group{f.first}, f.further...)
}

// newRole returns a further role, which the caller must give a source.
func (f *family) newRole(key roleKey) *group {
	config := f.first.config
	config.Labels, config.Taints = nil, nil
	g := newGroup(f.provider, f.linodeType+"-role-"+string(key), f.linodeType, config)
	g.family = f
	return g
}

// roleFor returns the role that has or makes pools with a key, or nil.
func (f *family) roleFor(key roleKey) *group {
	for _, g := range f.further {
		if g.key() == key {
			return g
		}
	}
	if g := f.first; g.hasSource() && (g.key() == key || slices.Contains(slices.Collect(maps.Values(g.members)), key)) {
		return g
	}
	return nil
}

// buyerOf returns the role that ordered a pool, or nil. The pool joins that role even if Linode made
// it with other labels, or the role would never see its order filled and would buy again and again.
func (f *family) buyerOf(r *cachedPool) *group {
	for _, g := range f.roles() {
		if g.id == r.orderedBy {
			return g
		}
	}
	return nil
}

// assign gives each of the type's pools, which come oldest first, a role. A pool keeps
// its role until its labels or taints are edited.
func (f *family) assign(pools []*cachedPool) {
	loose := f.releaseChanged(pools)
	known := len(f.further)
	for _, r := range loose {
		g := cmp.Or(f.buyerOf(r), f.roleFor(r.key))
		if g == nil {
			g = f.newRole(r.key)
			g.source.Spec = r.Spec
			f.further = append(f.further, g)
		}
		g.members[r.ID] = r.key
	}
	if !f.first.hasSource() && len(f.first.members) == 0 {
		f.chooseFirst(known)
	}
	// Two roles that make the same pools would take each other's.
	if g := f.roleFor(f.first.key()); g != nil && g != f.first && f.first.hasSource() {
		f.mergeIntoFirst(g)
	}
}

// releaseChanged takes out of each role the pools that have gone or been edited, and returns the pools
// that have no role. A role whose last pool was edited is forgotten, as its owner has replaced it on purpose.
func (f *family) releaseChanged(pools []*cachedPool) (loose []*cachedPool) {
	unheld := make(map[int]bool, len(pools))
	for _, r := range pools {
		unheld[r.ID] = true
	}
	for _, g := range slices.Clone(f.roles()) {
		edited := false
		maps.DeleteFunc(g.members, func(id int, was roleKey) bool {
			r := f.provider.cache.pools[id]
			edited = edited || r != nil && r.key != was
			if !unheld[id] || r.key != was {
				return true
			}
			delete(unheld, id)
			return false
		})
		if edited && len(g.members) == 0 {
			f.forget(g)
		}
	}
	return slices.DeleteFunc(pools, func(r *cachedPool) bool { return !unheld[r.ID] })
}

func (f *family) mergeIntoFirst(g *group) {
	maps.Copy(f.first.members, g.members)
	f.forget(g)
}

func (f *family) forget(g *group) {
	clear(g.members)
	if g == f.first {
		g.source = inheritance{}
	}
	f.further = slices.DeleteFunc(f.further, func(other *group) bool { return other == g })
}

// chooseFirst makes the oldest of the further roles the first, unless it disagrees with the type's section
// and someone has made pools that agree. A role that is among the known ones is already being bought
// with its own labels and taints, so it is not chosen if the section would change them.
func (f *family) chooseFirst(known int) {
	var chosen *group
	for i, g := range f.further {
		agrees := f.first.keyFrom(g.source.Spec) == g.key()
		if agrees && (chosen == nil || !slices.ContainsFunc(g.source.Tags, isOrderTag)) {
			chosen = g
			break
		}
		if chosen == nil && i >= known {
			chosen = g
		}
	}
	if chosen != nil {
		f.first.source = chosen.source
		f.mergeIntoFirst(chosen)
	}
}

// shareLimits gives each role a part of the type's limits. A role may grow into all the room that
// the others leave. The minimum is split, so that roles that shrink at once cannot pass it together.
// It goes first to the untainted roles, whose nodes any pod can use.
func (f *family) shareLimits() {
	roles := slices.Clone(f.roles())
	slices.SortStableFunc(roles, func(a, b *group) int { return min(len(a.spec.Taints), 1) - min(len(b.spec.Taints), 1) })
	limits := f.first.config.Limits
	lacking, room := limits.Min, limits.Max
	for _, g := range roles {
		g.limits.Min = min(lacking, len(g.instances))
		lacking, room = lacking-g.limits.Min, room-g.size()
	}
	for i, g := range roles {
		if i == 0 {
			g.limits.Min += lacking
		}
		g.limits.Max = max(g.size()+room, g.limits.Min)
	}
}

// namedGroupOf returns the named group that a pool belongs to, or nil. That is the one that
// bought it, or else the first with the same labels and taints.
func (p *Provider) namedGroupOf(r *cachedPool) *group {
	for _, g := range p.named {
		if g.linodeType == r.Type && slices.Contains(r.Tags, groupTagPrefix+g.id) {
			return g
		}
	}
	if slices.Contains(r.Tags, groupTagPrefix+r.Type) {
		return nil
	}
	return p.namedGroupLike(r.Type, r.key)
}

// namedGroupLike gives way to the type's own section, if that has the same labels and taints.
func (p *Provider) namedGroupLike(linodeType string, key roleKey) *group {
	for _, g := range p.named {
		if g.linodeType == linodeType && g.key() == key {
			if own, ok := p.config.Groups[linodeType]; ok && roleKeyOf(own.Labels, own.Taints) == key {
				return nil
			}
			return g
		}
	}
	return nil
}
