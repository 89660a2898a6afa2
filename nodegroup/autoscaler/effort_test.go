//go:build unix

package autoscaler_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

func TestASearchThatOutlastsAScanStillSaves(t *testing.T) {
	const nodes = 16
	r := newLiveRig(t)
	require.Greater(t, r.searchForSaving(nodes, 50), 2)
	r.scans(40)
	_, bill := r.fleet()
	require.Less(t, bill, 0.95*nodes*r.cloud[1].template.HourlyCost)
	require.Zero(t, r.waiting())
}

func TestANodeThatCanGoIsFoundBehindHundredsThatCannot(t *testing.T) {
	const stuck = 400
	r := newRig(t)
	r.addNodes(stuck + 2)
	// The two nodes that could share are fuller than the others, so they are tried last.
	for i, instance := range r.cloud[0].instances {
		app := "app" + strconv.Itoa(i)
		pod := exclusivePod(app, "other-apps")
		if i >= stuck {
			pod = fake.Pod(app, "2", "")
		}
		r.addPod(pod, app, app, string(instance.ID))
	}
	scaler := r.start(autoscaler.Options{})
	require.NoError(t, scaler.Scan(r.ctx))
	require.Contains(t, r.status(), "NotTried")
	require.NoError(t, scaler.Scan(r.ctx))
	require.Equal(t, stuck+1, strings.Count(r.status(), "NoPlaceToMove"))
	for range 3 {
		require.Contains(t, r.status(), "unneededNodes: 1\n", "a node that has been found stays found")
		require.NoError(t, scaler.Scan(r.ctx))
	}
}
