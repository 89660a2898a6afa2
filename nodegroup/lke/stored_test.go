package lke_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

func (w *world) save() []byte {
	w.t.Helper()
	w.refresh()
	data, err := w.provider.Save()
	require.NoError(w.t, err)
	return data
}

func (w *world) restore(data []byte) error {
	w.refresh()
	return w.provider.Restore(data)
}

// restartRemembering restarts as the autoscaler does.
func (w *world) restartRemembering(lines string) {
	w.t.Helper()
	data := w.save()
	w.restart(lines)
	require.NoError(w.t, w.restore(data))
}

func TestAnEmptyGroupsSettingsOutliveARestart(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	require.Nil(t, w.save())
	first := w.AddPool(modelPool).ID
	second := w.grow().ID
	w.DeletePool(first)
	w.refresh()
	w.DeletePool(second)
	w.clock.Step(time.Minute)
	require.Empty(t, w.group(small).Instances())
	require.NotContains(t, w.log(), "only in memory")

	w.restartRemembering(emptyGroup)
	w.restartRemembering(emptyGroup)
	require.Equal(t, modelPool.Taints, w.group(small).Template().Taints)
	require.Equal(t, modelPool, withoutOurTags(t, w.grow().Spec))
}

func TestVersion1IsMigrated(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	require.NoError(t, w.restore([]byte(fixture(t, "memory-v1.json"))))
	w.restartRemembering(emptyGroup)
	require.Equal(t, modelPool, withoutOurTags(t, w.grow().Spec))
}

func TestAnExistingPoolOverridesVersion1WhichBecomesARole(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	w.add(small)
	require.NoError(t, w.restore([]byte(fixture(t, "memory-v1.json"))))
	require.Empty(t, w.grow().Labels)
	require.Equal(t, modelPool, withoutOurTags(t, w.growGroup(w.groupIDs()[1]).Spec))
}

func TestTheStoredFormat(t *testing.T) {
	const config = "[nodegroup \"batch\"]\ntype = g6-standard-4\nlabel = a=b"
	isolated := modelPool
	isolated.Isolation = pool.Isolation{NoPublicIPv4: true, NoPublicIPv6: true}
	setUp := func() *world {
		w := newWorld(t, fake.LKEOptions{}, config)
		w.add(small)
		return w
	}
	w := setUp()
	gone := []int{w.AddPool(isolated).ID, w.AddPool(pool.Spec{Type: large, Labels: map[string]string{"a": "b"}, FirewallID: 9}).ID}
	w.refresh()
	for _, poolID := range gone {
		w.DeletePool(poolID)
	}
	require.JSONEq(t, fixture(t, "memory-v2.json"), string(w.save()))

	w = setUp()
	require.NoError(t, w.restore([]byte(fixture(t, "memory-v2.json"))))
	require.JSONEq(t, fixture(t, "memory-v2.json"), string(w.save()))
	require.Equal(t, isolated, withoutOurTags(t, w.growGroup(w.groupIDs()[2]).Spec))
	require.Equal(t, 9, w.growGroup("batch").FirewallID)
}

func TestWhatTheConfigGivesIsNotStored(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup+"label = a=b\ntaint = a:NoExecute\ntag = abc\ndisk = ext4:9\nfirewall-id = 6")
	w.grow()
	w.refresh()
	w.DeletePool(w.Pools()[0].ID)
	require.JSONEq(t, `{"version":2,"groups":{"g6-standard-2":{"type":"g6-standard-2","diskEncryption":"enabled"}}}`, string(w.save()))
}

func TestUnreadableStoredSettingsChangeNothing(t *testing.T) {
	for data, newer := range map[string]bool{
		``:   false,
		`{}`: false,
		`{"version":1,"groups":{"g6-standard-2":{"labels":{"a":"b"},"tags":7}}}`: false,
		`{"groups":[],"version":3}`: true,
	} {
		w := newWorld(t, fake.LKEOptions{}, emptyGroup)
		err := w.restore([]byte(data))
		require.Error(t, err, data)
		require.Equal(t, newer, errors.Is(err, nodegroup.ErrNewerVersion), data)
		require.Nil(t, w.save(), data)
	}
}
