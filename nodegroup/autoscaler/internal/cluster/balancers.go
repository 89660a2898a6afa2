package cluster

import (
	"time"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
)

// exclusionWait lets the cloud's controller take a node out of its load balancers. With the time to the next scan it is under 30 seconds.
const exclusionWait = 25 * time.Second

// LoadBalancers is what is known of the cluster's Services of type LoadBalancer. The zero value knows nothing.
type LoadBalancers struct {
	// Current is true if they were listed just now, and None if the last attempt found that there are none.
	Current, None bool
	// Local selects the pods of those that reach a pod only through its own node.
	Local []census.Selector
}

// UsualWait is how long a node is expected to stay once it has been taken out of load balancers.
func (b LoadBalancers) UsualWait() time.Duration {
	if b.None {
		return 0
	}
	return exclusionWait
}
