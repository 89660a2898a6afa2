package lke_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func TestNewPoolsLoseNoProtection(t *testing.T) {
	protected := pool.Spec{Type: small, DiskEncryption: "enabled", FirewallID: 7, Isolation: pool.Isolation{NoPublicIPv4: true}}
	bare := pool.Spec{Type: small, DiskEncryption: "disabled"}
	for name, setUp := range map[string]func(w *world){
		"of the only pool": func(w *world) { w.AddPool(protected) },
		"of a newer pool":  func(w *world) { w.AddPool(bare); w.AddPool(protected) },
		"of a pool that has gone": func(w *world) {
			gone := w.AddPool(protected).ID
			w.AddPool(bare)
			require.NoError(t, w.group(small).Remove(w.ctx, id(gone)))
			w.restartRemembering(emptyGroup)
		},
		"of the cluster, in a group that never had a pool": func(w *world) {
			other := protected
			other.Type, other.Count = large, 3
			w.AddPool(other)
		},
	} {
		w := newWorld(t, fake.LKEOptions{Enterprise: true}, emptyGroup)
		setUp(w)
		made := w.grow()
		require.Equal(t, "enabled", made.DiskEncryption, name)
		require.Equal(t, 7, made.FirewallID, name)
		require.Equal(t, protected.Isolation, made.Isolation, name)
	}
}

func TestAFirewallThatIsTakenOffIsGivenUp(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{Enterprise: true}, "")
	only := w.AddPool(pool.Spec{Type: small, FirewallID: 7}).ID
	w.refresh()
	w.UpdatePool(only, func(p *pool.Pool) { p.FirewallID = 0 })
	require.Zero(t, w.grow().FirewallID)
}

func TestOrdersStopIfLinodeDropsAProtection(t *testing.T) {
	for want, spec := range map[string]pool.Spec{
		"disk encryption":          {Type: small, DiskEncryption: "enabled"},
		"disk encryption that was": {Type: large, DiskEncryption: "enabled"},
		"firewall":                 {Type: small, DiskEncryption: "disabled", FirewallID: 7},
		"isolation":                {Type: small, DiskEncryption: "disabled", Isolation: pool.Isolation{NoPublicIPv6: true}},
	} {
		w := newWorld(t, fake.LKEOptions{}, emptyGroup)
		w.AddPool(spec)
		w.OnCall(func(call fake.LKECall) (fault fake.LKEFault) {
			if call.Op == fake.LKECreatePool {
				made := w.AddPool(pool.Spec{Type: small, DiskEncryption: "disabled", Tags: call.Tags})
				fault = fake.LKEReply(200, "application/json", fmt.Sprintf(`{"id":%d,"type":%q,"count":1}`, made.ID, small))
			}
			return fault
		})
		for range 2 {
			_, err := w.group(small).Grow(w.ctx, 3)
			require.ErrorContains(t, err, "without the "+want)
			require.Len(t, w.Pools(), 2)
		}
	}
}
