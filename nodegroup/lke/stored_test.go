package lke_test

import (
	"errors"
	"testing"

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

func TestAnEmptyGroupsSettingsOutliveARestart(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	w.AddPool(pool.Spec{Type: large, Labels: map[string]string{"has": "no section"}})
	require.Nil(t, w.save())
	first := w.AddPool(modelPool).ID
	second := w.grow().ID
	w.DeletePool(first)
	require.JSONEq(t, fixture(t, "memory-v1.json"), string(w.save()))
	w.DeletePool(second)
	require.JSONEq(t, fixture(t, "memory-v1.json"), string(w.save()))
	require.NotContains(t, w.log(), "only in memory")

	w.restart(emptyGroup)
	require.NoError(t, w.restore([]byte(fixture(t, "memory-v1.json"))))
	require.JSONEq(t, fixture(t, "memory-v1.json"), string(w.save()))
	require.Equal(t, modelPool.Taints, w.group(small).Template().Taints)
	require.Equal(t, modelPool, withoutOurTags(t, w.grow().Spec))
}

func TestAnExistingPoolOverridesStoredSettings(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	w.add(small)
	require.NoError(t, w.restore([]byte(fixture(t, "memory-v1.json"))))
	require.Empty(t, w.grow().Labels)
}

func TestWhatTheConfigGivesIsNotStored(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup+"label = a=b\ntaint = a:NoExecute\ntag = abc\ndisk = ext4:9\nfirewall-id = 6")
	w.grow()
	require.JSONEq(t, `{"version":1,"groups":{"g6-standard-2":{"diskEncryption":"enabled"}}}`, string(w.save()))
}

func TestUnreadableStoredSettingsChangeNothing(t *testing.T) {
	for data, newer := range map[string]bool{
		``:   false,
		`{}`: false,
		`{"version":1,"groups":{"g6-standard-2":{"labels":{"a":"b"},"tags":7}}}`: false,
		`{"groups":[],"version":2}`: true,
	} {
		w := newWorld(t, fake.LKEOptions{}, emptyGroup)
		err := w.restore([]byte(data))
		require.Error(t, err, data)
		require.Equal(t, newer, errors.Is(err, nodegroup.ErrNewerVersion), data)
		require.Nil(t, w.save(), data)
	}
}
