package lke_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

var (
	batchTaints = []corev1.Taint{{Key: "batch", Value: "true", Effect: corev1.TaintEffectNoSchedule}}
	plainPool   = pool.Spec{Type: small}
	batchPool   = pool.Spec{Type: small, Taints: batchTaints}
)

const namedBatch = "[nodegroup \"batch\"]\ntype = g6-standard-2\ntaint = batch=true:NoSchedule\nmin-size = 0\n"

// groupOf refreshes, and returns the ID of a one-node pool's group.
func (w *world) groupOf(poolID int) string {
	w.t.Helper()
	var found []string
	for _, group := range w.refresh().Groups {
		for _, member := range members(group) {
			if member == id(poolID) {
				found = append(found, group.ID())
			}
		}
	}
	require.Len(w.t, found, 1)
	return found[0]
}

func TestEveryRoleCanBeBoughtAgain(t *testing.T) {
	specs := []pool.Spec{
		plainPool, batchPool,
		{Type: small, Labels: map[string]string{"team": "a"}},
		{Type: small, Labels: map[string]string{"team": "b"}},
		{Type: small, Labels: map[string]string{"team": "b"}, Taints: batchTaints},
		{Type: small, Taints: []corev1.Taint{{Key: "batch", Value: "true", Effect: corev1.TaintEffectNoExecute}}},
	}
	for _, config := range []string{"", emptyGroup} {
		for kept := range specs {
			w := newWorld(t, fake.LKEOptions{}, config)
			for _, spec := range specs {
				w.AddPool(spec)
			}
			var roles []string
			for i, p := range w.Pools() {
				if roles = append(roles, w.groupOf(p.ID)); i != kept {
					require.NoError(t, w.group(roles[i]).Remove(w.ctx, id(p.ID)))
				}
			}
			require.Equal(t, small, roles[0])
			w.restartRemembering(config)
			w.restartRemembering(config)
			require.ElementsMatch(t, roles, w.groupIDs())
			for i, role := range roles {
				made := w.growGroup(role)
				require.Equal(t, specs[i].Labels, made.Labels)
				require.Equal(t, specs[i].Taints, made.Taints)
				require.Equal(t, role, w.groupOf(made.ID))
			}
		}
	}
}

func TestTheOrderOfTaintsMakesNoRole(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	w.AddPool(pool.Spec{Type: small, Taints: []corev1.Taint{batchTaints[0], modelPool.Taints[0]}})
	w.AddPool(pool.Spec{Type: small, Taints: []corev1.Taint{modelPool.Taints[0], batchTaints[0]}})
	require.Equal(t, []string{small}, w.groupIDs())
}

func TestATypesLimitsCoverItsRolesTogether(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "[nodegroup \"g6-standard-2\"]\nmin-size = 2\nmax-size = 4")
	w.AddPool(batchPool)
	w.AddPool(plainPool)
	w.AddPool(batchPool)
	groups := w.refresh().Groups
	batch, plain := groups[0], groups[1]
	require.Equal(t, nodegroup.Limits{Min: 1, Max: 3}, batch.Limits())
	require.Equal(t, nodegroup.Limits{Min: 1, Max: 2}, plain.Limits())

	_, err := plain.Grow(w.ctx, 1)
	require.NoError(t, err)
	_, err = batch.Grow(w.ctx, 1)
	require.ErrorIs(t, err, nodegroup.ErrTooLarge)
	require.Equal(t, nodegroup.Limits{Min: 0, Max: 2}, batch.Limits())
	require.Equal(t, nodegroup.Limits{Min: 2, Max: 2}, plain.Limits())
}

func TestASectionKeepsThePoolsThatItHasLabelled(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup+"label = v=1")
	w.add(small)
	w.grow()
	w.restart(emptyGroup + "label = v=1")
	require.Equal(t, []string{small}, w.groupIDs())
	w.restartRemembering(emptyGroup + "label = v=2")
	require.Equal(t, map[string]string{"v": "2"}, w.grow().Labels)
	require.Equal(t, []string{small}, w.groupIDs())
	require.Len(t, w.group(small).Instances(), 3)
}

func TestASectionDescribesThePoolsThatAgreeWithIt(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup+"taint = batch=true:NoSchedule")
	plain, batch := w.add(small), w.AddPool(batchPool).ID
	require.Equal(t, small, w.groupOf(batch))
	require.Empty(t, w.growGroup(w.groupOf(plain)).Taints)
}

func TestASectionThatComesToMatchARoleTakesItOver(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	w.add(small)
	w.AddPool(batchPool)
	w.restartRemembering(emptyGroup + "taint = batch=true:NoSchedule")
	require.Equal(t, small, w.groupOf(w.grow().ID))
}

func TestEditingARolesLastPoolReplacesTheRole(t *testing.T) {
	for _, whileStopped := range []bool{false, true} {
		for edited := range 2 {
			w := newWorld(t, fake.LKEOptions{}, emptyGroup)
			pools := []int{w.add(small), w.AddPool(batchPool).ID}
			data := w.save()
			w.UpdatePool(pools[edited], func(p *pool.Pool) { p.Labels = map[string]string{"new": "label"} })
			if whileStopped {
				w.restart(emptyGroup)
				require.NoError(t, w.restore(data))
			}
			require.Len(t, w.groupIDs(), 2)
			require.Equal(t, "label", w.growGroup(w.groupOf(pools[edited])).Labels["new"])
			require.Empty(t, w.growGroup(w.groupOf(pools[1-edited])).Labels)
		}
	}
}

func TestAPoolJoinsTheRoleThatOrderedItEvenIfItCameOutOtherwise(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	w.add(small)
	role := w.groupOf(w.AddPool(batchPool).ID)
	w.OnCall(func(call fake.LKECall) (fault fake.LKEFault) {
		if call.Op == fake.LKECreatePool {
			w.AddPool(pool.Spec{Type: small, Tags: call.Tags})
			fault = fake.LKELostRequest()
		}
		return fault
	})
	made := w.growGroup(role).ID
	require.Equal(t, role, w.groupOf(made))
	w.restartRemembering("")
	require.Equal(t, role, w.groupOf(made))
	w.UpdatePool(made, func(p *pool.Pool) { p.Labels = map[string]string{"new": "label"} })
	require.NotEqual(t, role, w.groupOf(made))
}

func TestAPoolThatChangedRoleSinceTheScanIsSpared(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	w.add(small)
	edited := w.add(small)
	group := w.group(small)
	w.UpdatePool(edited, func(p *pool.Pool) { p.Taints = batchTaints })
	require.ErrorIs(t, group.Remove(w.ctx, id(edited)), nodegroup.ErrSpared)
}

func TestWhatTheConfigTakesAwayIsNotRemembered(t *testing.T) {
	for config, want := range map[string][]string{
		"do-not-import-pool-id = 102, 103": {small},
		"adopt-pools = all":                {"pool-101", "pool-102", "pool-103"},
		namedBatch:                         {"batch", small, large},
	} {
		w := newWorld(t, fake.LKEOptions{}, "")
		w.add(small)
		w.AddPool(batchPool)
		w.add(large)
		w.restartRemembering(config)
		require.Equal(t, want, w.groupIDs(), config)
	}
}

func TestATypeThatWasRemovedByHandIsGoneAfterARestart(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	w.add(small)
	removed := w.add(large)
	w.refresh()
	w.DeletePool(removed)
	w.restartRemembering("")
	require.Equal(t, []string{small}, w.groupIDs())
}

func TestNamedGroups(t *testing.T) {
	const twins = "[nodegroup \"one\"]\ntype = g6-standard-2\n[nodegroup \"two\"]\ntype = g6-standard-2\ndisk = raw:9\n"
	const config = emptyGroup + "max-size = 2\n" + namedBatch + twins
	w := newWorld(t, fake.LKEOptions{}, config)
	require.Equal(t, small, w.groupOf(w.add(small)))
	require.Equal(t, "batch", w.groupOf(w.AddPool(batchPool).ID))
	bought := map[string]pool.Pool{}
	for _, group := range w.groupIDs() {
		bought[group] = w.growGroup(group)
		require.Equal(t, group == "batch", len(bought[group].Taints) > 0)
	}
	w.restart(strings.Replace(config, "batch=true", "batch=changed", 1))
	for group, made := range bought {
		require.Equal(t, group, w.groupOf(made.ID), "even with nothing stored, and after a change of taint")
	}
}

func TestANamedGroupNeedsATypeAndANameOfItsOwn(t *testing.T) {
	for config, want := range map[string]string{
		"[nodegroup \"batch\"]":                               "a named group needs a type key",
		"[nodegroup \"batch\"]\ntype = g9":                    "type g9: not a Linode type",
		"[nodegroup \"g6-standard-4\"]\ntype = g6-standard-2": "cannot name a group of g6-standard-2",
	} {
		w := newWorld(t, fake.LKEOptions{}, config)
		require.ErrorContains(t, w.provider.Verify(w.ctx), want)
	}
	w := newWorld(t, fake.LKEOptions{}, emptyGroup+"type = G6-standard-2")
	require.Equal(t, small, w.groupOf(w.AddPool(batchPool).ID))
}
