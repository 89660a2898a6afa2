package autoscaler_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

const groupsName = "trimtab-node-groups"

// labelledWorld has a group whose label and firewall only its one pool tells of.
func labelledWorld(t *testing.T) *world {
	w := newWorld(t, fake.ClusterOptions{})
	w.options.ScaleDown.IgnorePaidHour, w.options.ScaleDown.UnneededTime, w.options.ScaleDown.DelayAfterAdd = true, new(time.Duration(0)), new(time.Duration(0))
	w.group("g6-standard-4", 5)
	w.addPool("base", pool.Spec{Type: "g6-standard-1"})
	w.addPool("video", pool.Spec{Type: "g6-standard-4", Labels: map[string]string{"team": "video"}, FirewallID: 7})
	return w
}

func TestAnEmptyGroupBuysTheSameNodesAfterARestart(t *testing.T) {
	w := labelledWorld(t)
	w.run(time.Minute)
	require.Len(t, w.cloud.Pools(), 1)

	w.kill()
	w.cluster.Add(fake.Pod("wide", "3", ""))
	w.faulty = true
	mend := w.cluster.Intercept(func(r fake.Request) error {
		if r.Verb == "get" && r.Name == groupsName {
			return errors.New("connection refused")
		}
		return nil
	})
	w.run(time.Minute)
	require.Len(t, w.cloud.Pools(), 1, "a node was bought before its group's settings were read")

	mend()
	w.faulty = false
	w.run(time.Minute)
	require.Len(t, w.cloud.Pools(), 2)
	assert.Equal(t, map[string]string{"team": "video"}, w.cloud.Pools()[1].Labels)
	assert.Equal(t, 7, w.cloud.Pools()[1].FirewallID)
}

func TestStoredGroupsThatCannotBeRead(t *testing.T) {
	for stored, afterwards := range map[string]string{`{"version":3}`: `{"version":3}`, "damaged": `"firewallID":7`} {
		w := labelledWorld(t)
		w.store(groupsName, "memory", stored)
		w.scan()
		assert.Contains(t, w.configMap(groupsName).Data["memory"], afterwards)
	}
}
