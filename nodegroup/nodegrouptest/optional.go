package nodegrouptest

import "github.com/trimtab-go/trimtab/nodegroup"

// skipUnless reports a check as skipped, so that an optional interface which a wrapper has hidden shows.
func (r *checker) skipUnless(found bool, lack string) {
	if !found {
		r.t.Skip(lack + "; a wrapper of one needs an Unwrap method")
	}
}

func memoryRestoresWhatItSaves(r *checker) {
	memory, ok := nodegroup.As[nodegroup.Memory](r.Provider)
	r.skipUnless(ok, "the provider is no Memory")
	made := r.grow(1)
	r.requireInstances(made...)
	saved, err := memory.Save()
	r.NoError(err)
	r.Error(memory.Restore([]byte("\x00not what Save wrote")), "damaged data must be refused")
	if saved != nil {
		r.NoError(memory.Restore(saved))
	}
	r.requireInstances(made...)
	again, err := memory.Save()
	r.NoError(err)
	r.Equal(string(saved), string(again), "Save must give equal bytes until something changes")
}

func theClusterLimitIsSound(r *checker) {
	limited, ok := nodegroup.As[nodegroup.Limited](r.Provider)
	r.skipUnless(ok, "the provider is not Limited")
	limit := limited.MaxNodes()
	r.True(limit == 0 || limit >= r.initialNodes, "MaxNodes is %d, for a cluster of %d nodes", limit, r.initialNodes)
}

func sharedLimitsCoverTheGroups(r *checker) {
	byID := map[string]nodegroup.Limits{}
	for _, group := range r.refresh().Groups {
		sharing, ok := nodegroup.GroupAs[nodegroup.Sharing](group)
		if !ok {
			continue
		}
		id, limits := sharing.SharedLimits()
		if other, seen := byID[id]; seen {
			r.Equal(other, limits, "the groups that share %q must agree on its limits", id)
		}
		byID[id] = limits
		r.LessOrEqual(group.Limits().Min, limits.Min, "the minimum of %s must be a part of the shared one", group.ID())
	}
	r.skipUnless(len(byID) > 0, "no group is Sharing")
}
