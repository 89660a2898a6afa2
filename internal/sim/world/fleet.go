package world

import "github.com/trimtab-go/trimtab/internal/sim/service"

// Fleet is what a run holds during one step.
type Fleet struct {
	// Ready has the pods that serve, for each service.
	Ready [][]*Pod
	// Nodes counts those that are billed, booting ones too.
	Nodes int
	// Bill is the dollars for every hour that has started by the end of the step, warm-up included.
	Bill float64
	// Evictions counts those of any pod so far, warm-up included.
	Evictions int
}

// Pod is a service's pod. A run knows it by its address.
type Pod struct {
	service.Pod
	// Request is the CPU that it has been granted, in thousandths of a core.
	Request int
	// CPULimit, MemoryRequest and MemoryLimit are 0 while they are the service's.
	CPULimit, MemoryRequest, MemoryLimit int
	// Memory is what it used in the last step, in MiB, and Killed is true if that step killed it.
	Memory  float64
	Killed  bool
	Release int
	// Node may be nil in a world where every service has a limit, and none is sized or uses memory.
	Node *Node

	hasServed bool
	firstStep int
	// restartsAt is the step from which it serves again after a kill.
	restartsAt int
}

func (p *Pod) requestedCores() float64 { return float64(p.Request) / 1000 }

// Node is the CPU that pods share, in thousandths of a core.
type Node struct {
	CPU int
	// OtherUse is that of the pods that belong to no service.
	OtherUse int
	// Memory is what it has for pods, and OtherMemory what the pods of no service request, in MiB.
	Memory, OtherMemory int

	use cpuUse
}

// cpuUse is what pods used in the last step, in cores.
type cpuUse struct {
	withinRequests, aboveRequests float64
	// burstingRequests sums the requests of those that used more.
	burstingRequests float64
}

func (u *cpuUse) add(pod *Pod, sign float64) {
	request := pod.requestedCores()
	u.withinRequests += sign * min(pod.Use, request)
	if pod.Use > request {
		u.aboveRequests += sign * (pod.Use - request)
		u.burstingRequests += sign * request
	}
}

// tallyUse brings the use of every node that has a ready pod up to date.
func (f Fleet) tallyUse() {
	for _, pods := range f.Ready {
		for _, pod := range pods {
			pod.Node.use = cpuUse{withinRequests: float64(pod.Node.OtherUse) / 1000}
		}
	}
	for _, pods := range f.Ready {
		for _, pod := range pods {
			pod.Node.use.add(pod, 1)
		}
	}
}

// burstCores is the most that a pod with no limit can use: its request, and what its
// neighbours leave idle. Pods that compete for that share it by their requests, as in Linux.
func (p *Pod) burstCores() float64 {
	others, request := p.Node.use, p.requestedCores()
	others.add(p, -1)
	spare := max(0, float64(p.Node.CPU)/1000-others.withinRequests-request)
	return request + max(spare-others.aboveRequests, spare*request/(request+others.burstingRequests))
}
