package world

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"
)

// memoryNoise is the share by which a pod's memory may be above or below its course in any step.
const memoryNoise = 0.03

// MemoryUse is what each pod of a service uses, in MiB. The zero value uses none.
type MemoryUse struct {
	Base int
	// Daily is added in full at noon, and not at all at midnight.
	Daily int
	// Leak is added for each hour since the container started.
	Leak int
}

// Sizing is the spec.sizing of a service's intent.
type Sizing struct {
	CPU, Memory, LowerLimits bool
	MinHistory               time.Duration
}

// Enabled reports whether anything is sized.
func (s Sizing) Enabled() bool { return s.CPU || s.Memory }

// UsesMemory reports whether any service's memory is simulated.
func (w *World) UsesMemory() bool {
	for i := range w.Services {
		if w.Services[i].MemoryUse != (MemoryUse{}) {
			return true
		}
	}
	return false
}

// memoryAt is the use of a service's pods in a step, before what they have leaked.
func (r *Run) memoryAt(service int) float64 {
	use := r.services[service].MemoryUse
	days := float64(time.Duration(r.step)*Step) / float64(Day)
	noise := rand.New(rand.NewPCG(r.world.Seed+uint64(service)<<32, uint64(r.step))).Float64()
	return (float64(use.Base) + float64(use.Daily)*(1-math.Cos(2*math.Pi*days))/2) * (1 + memoryNoise*(2*noise-1))
}

// useMemory sets what each pod uses in the coming step, and kills as Linux would: a container that
// passes its limit, and on a node that has run out, the one that is furthest above its request.
func (r *Run) useMemory(fleet Fleet) {
	type pressure struct {
		used, excess float64
		victim       *Pod
		service      *serviceRun
	}
	nodes := map[*Node]pressure{}
	for i, s := range r.services {
		use := r.memoryAt(i)
		for _, pod := range fleet.Ready[i] {
			if pod.Killed, pod.Memory = false, 0; r.step < pod.restartsAt {
				continue
			}
			age := time.Duration(r.step-max(pod.restartsAt, pod.firstStep)) * Step
			if !pod.hasServed {
				age = 0
			}
			pod.Memory = use + float64(s.MemoryUse.Leak)*age.Hours()
			if limit := cmp.Or(pod.MemoryLimit, s.MemoryLimit); limit > 0 && pod.Memory > float64(limit) {
				r.kill(s, pod)
				continue
			}
			s.result.PeakMemory = max(s.result.PeakMemory, pod.Memory)
			// A service whose memory is not simulated uses what it requests.
			request, node := float64(cmp.Or(pod.MemoryRequest, s.Memory)), nodes[pod.Node]
			if node.used += cmp.Or(pod.Memory, request); pod.Memory-request > node.excess {
				node.excess, node.victim, node.service = pod.Memory-request, pod, s
			}
			nodes[pod.Node] = node
		}
	}
	for node, p := range nodes {
		if p.victim != nil && p.used > float64(node.Memory-node.OtherMemory) {
			r.kill(p.service, p.victim)
		}
	}
}

func (r *Run) kill(s *serviceRun, pod *Pod) {
	pod.Killed, pod.Memory, pod.restartsAt = true, 0, r.step+int(s.Startup/Step)
	s.result.Kills++
}
