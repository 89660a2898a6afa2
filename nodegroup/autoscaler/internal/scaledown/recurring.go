package scaledown

import (
	"time"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

// recurringWithin is how soon pods must be expected back for their room to be kept. Removing
// a node for less than that saves next to nothing, and restarts the pods that run on it.
const recurringWithin = 15 * time.Minute

// recurringLoad is the CPU that ordinary pods requested in each minute of the last hour. Jobs on a schedule show in it.
type recurringLoad struct {
	minutes [60]struct{ minute, milliCPU int64 }
}

// observe records the present load, and returns by how much it rose at this time an hour ago.
func (r *recurringLoad) observe(now time.Time, milliCPU int64) (rise int64) {
	const hour = int64(len(r.minutes))
	minute := max(now.Unix()/60, 0)
	for ahead := range int64(recurringWithin / time.Minute) {
		if then := r.minutes[(minute+1+ahead)%hour]; then.minute == minute+1+ahead-hour {
			rise = max(rise, then.milliCPU-milliCPU)
		}
	}
	r.minutes[minute%hour].minute, r.minutes[minute%hour].milliCPU = minute, milliCPU
	return rise
}

// ordinaryCPU adds up what the pods request that have no reservation.
func ordinaryCPU(p *pass) (milliCPU int64) {
	for _, n := range p.nodes {
		for _, pods := range n.Placed {
			if !pods.Reserved() {
				milliCPU += int64(pods.Count) * pods.Shape.Requests().MilliCPU
			}
		}
	}
	return milliCPU
}

// freeCPU adds up what is left on the usable nodes.
func freeCPU(p *pass) (free int64) {
	for _, n := range p.nodes {
		if n.State == cluster.Usable && n.Open() {
			free += max(n.Room.Free().MilliCPU, 0)
		}
	}
	return free
}
