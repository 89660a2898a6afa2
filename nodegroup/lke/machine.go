package lke

import (
	"time"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// machine is what is known of one instance: a one-node pool, or one node of an adopted pool.
type machine struct {
	id nodegroup.InstanceID
	// node is zero while LKE lists none.
	node pool.Node
	// reported is node as of the last Refresh, which is the one that a caller would have drained.
	reported pool.Node
	// created is the Linode's creation time if createdIsExact. Until that has been read, it is
	// when the machine was first seen, or was seen to be replaced.
	created        time.Time
	createdIsExact bool
}

func newMachine(id nodegroup.InstanceID, node pool.Node, now time.Time) machine {
	return machine{id: id, node: node, reported: node, created: now}
}

func (m *machine) observe(node pool.Node, now time.Time) {
	if m.node.LinodeID != 0 && m.node.LinodeID != node.LinodeID {
		m.created, m.createdIsExact = now, false
	}
	m.node = node
}

func (m *machine) instance() nodegroup.Instance {
	state := nodegroup.Creating
	if m.node.Ready && m.node.LinodeID != 0 {
		state = nodegroup.Running
	}
	return nodegroup.Instance{ID: m.id, ProviderID: providerID(m.node.LinodeID), State: state, Created: m.created}
}

const replacedReason = "its machine has been replaced by one that was not drained"

func wasReplaced(before, now pool.Node) bool {
	return before.LinodeID != 0 && now.LinodeID != 0 && now.LinodeID != before.LinodeID
}
