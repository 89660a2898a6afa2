package lke

import (
	"cmp"
	"slices"

	"github.com/trimtab-go/trimtab/pool"
)

const encrypted = "enabled"

// inheritance is what a group's new pools take from its earlier ones.
type inheritance struct {
	pool.Spec
	// firewallFrom is the pool whose firewall it is.
	firewallFrom int
}

// follow takes the settings of the oldest of a group's pools. It keeps the disk encryption, isolation
// and firewall that any pool has had, so that they do not depend on which pool is deleted first.
// Only taking the firewall off the pool that it came from gives it up.
func (h *inheritance) follow(members []*cachedPool) {
	next := inheritance{Spec: members[0].Spec}
	for _, r := range members {
		next.protectLike(r.Spec)
		if next.firewallFrom == 0 && r.FirewallID != 0 {
			next.firewallFrom = r.ID
		}
	}
	before := h.Spec
	if slices.ContainsFunc(members, func(r *cachedPool) bool { return r.ID == h.firewallFrom }) {
		before.FirewallID = 0
	}
	next.protectLike(before)
	*h = next
}

// protectLike adds the protections of another pool.
func (h *inheritance) protectLike(other pool.Spec) {
	if other.DiskEncryption == encrypted {
		h.DiskEncryption = encrypted
	}
	h.Isolation.NoPublicIPv4 = h.Isolation.NoPublicIPv4 || other.Isolation.NoPublicIPv4
	h.Isolation.NoPublicIPv6 = h.Isolation.NoPublicIPv6 || other.Isolation.NoPublicIPv6
	h.FirewallID = cmp.Or(h.FirewallID, other.FirewallID)
}

// commonProtection is for a group that has never had a pool. It has disk encryption if any
// of the cluster's pools does, and the isolation and the firewall that all of them share.
func commonProtection(pools []*cachedPool) (common pool.Spec) {
	for i, r := range pools {
		if r.DiskEncryption == encrypted {
			common.DiskEncryption = encrypted
		}
		if i == 0 {
			common.Isolation, common.FirewallID = r.Isolation, r.FirewallID
		}
		common.Isolation.NoPublicIPv4 = common.Isolation.NoPublicIPv4 && r.Isolation.NoPublicIPv4
		common.Isolation.NoPublicIPv6 = common.Isolation.NoPublicIPv6 && r.Isolation.NoPublicIPv6
		if r.FirewallID != common.FirewallID {
			common.FirewallID = 0
		}
	}
	return common
}

// lostProtection names a protection that was asked for and that a pool lacks, or returns "".
func lostProtection(asked, got pool.Spec) string {
	switch {
	case asked.DiskEncryption == encrypted && got.DiskEncryption != encrypted:
		return "disk encryption"
	case asked.Isolation.NoPublicIPv4 && !got.Isolation.NoPublicIPv4, asked.Isolation.NoPublicIPv6 && !got.Isolation.NoPublicIPv6:
		return "isolation"
	case asked.FirewallID != 0 && got.FirewallID == 0:
		return "firewall"
	}
	return ""
}
