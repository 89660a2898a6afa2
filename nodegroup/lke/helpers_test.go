package lke_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	small = "g6-standard-2"
	large = "g6-standard-4"
)

// world is a provider on a fake cloud.
type world struct {
	*fake.LKE
	t        *testing.T
	ctx      context.Context
	clock    *fake.Clock
	provider *lke.Provider
}

// newWorld takes the lines of a cloud-config that follow its token and cluster ID.
func newWorld(t *testing.T, opts fake.LKEOptions, lines string) *world {
	w := &world{t: t, clock: fake.NewClock()}
	opts.Clock = w.clock
	w.LKE = fake.NewLKE(opts)
	w.logAt(0)
	w.restart(lines)
	return w
}

func (w *world) restart(lines string) {
	config, err := lke.ParseConfig([]byte(w.CloudConfig() + lines))
	require.NoError(w.t, err)
	w.provider, err = w.Provider(config)
	require.NoError(w.t, err)
}

// logAt begins a new log.
func (w *world) logAt(verbosity int) {
	w.ctx = klog.NewContext(w.t.Context(), ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.Verbosity(verbosity), ktesting.BufferLogs(true))))
}

func (w *world) log() string {
	return klog.FromContext(w.ctx).GetSink().(ktesting.Underlier).GetBuffer().String()
}

func (w *world) add(linodeType string) int { return w.AddPool(pool.Spec{Type: linodeType}).ID }

func (w *world) refresh() nodegroup.Inventory {
	w.t.Helper()
	inventory, err := w.provider.Refresh(w.ctx)
	require.NoError(w.t, err)
	return inventory
}

// group refreshes, and returns the group of a type.
func (w *world) group(linodeType string) nodegroup.NodeGroup {
	w.t.Helper()
	for _, group := range w.refresh().Groups {
		if group.ID() == linodeType {
			return group
		}
	}
	require.FailNow(w.t, "no group "+linodeType)
	return nil
}

// grow adds one small pool, and returns it as the cloud has it.
func (w *world) grow() pool.Pool {
	w.t.Helper()
	return w.growGroup(small)
}

func (w *world) groupIDs() (all []string) {
	for _, group := range w.refresh().Groups {
		all = append(all, group.ID())
	}
	return all
}

func (w *world) growGroup(id string) pool.Pool {
	w.t.Helper()
	_, err := w.group(id).Grow(w.ctx, 1)
	require.NoError(w.t, err)
	pools := w.Pools()
	return pools[len(pools)-1]
}

func id(poolID int) nodegroup.InstanceID { return nodegroup.InstanceID(strconv.Itoa(poolID)) }

func members(group nodegroup.NodeGroup) (ids []nodegroup.InstanceID) {
	for _, instance := range group.Instances() {
		ids = append(ids, instance.ID)
	}
	return ids
}

func ids(poolIDs ...int) (all []nodegroup.InstanceID) {
	for _, poolID := range poolIDs {
		all = append(all, id(poolID))
	}
	return all
}
