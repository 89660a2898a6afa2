package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/kpi"
)

// keptSteps is how much is kept of what the pods used. The controller reads each sample once, within minutes.
const keptSteps = int(3 * kpi.HistoryRange / world.Step)

// history gives sizing what cAdvisor's series would. It has no throttling, and no cost of starting.
type history struct {
	// steps holds the last steps of each service that is sized, oldest first.
	steps map[string][]stepUse
}

type stepUse struct {
	end    time.Time
	cores  map[*world.Pod]float64
	memory float64
}

func (h *history) record(w *world.World, ready [][]*world.Pod, end time.Time) {
	for i, pods := range ready {
		s := &w.Services[i]
		if !s.Sizing.Enabled() {
			continue
		}
		step := stepUse{end: end, cores: make(map[*world.Pod]float64, len(pods))}
		for _, pod := range pods {
			step.cores[pod], step.memory = pod.Use, max(step.memory, pod.Memory)
		}
		kept := h.steps[s.Name]
		h.steps[s.Name] = append(slices.Delete(kept, 0, max(len(kept)+1-keptSteps, 0)), step)
	}
}

func (h *history) use(workload kpi.Workload, at time.Time) map[string]kpi.UseSample {
	var memory, busiest, total float64
	cores := map[*world.Pod]float64{}
	for _, step := range h.steps[workload.Name] {
		if age := at.Sub(step.end); age >= 0 && age < kpi.HistoryRange {
			memory = max(memory, step.memory)
			for pod, used := range step.cores {
				cores[pod] += used * float64(world.Step) / float64(kpi.HistoryRange)
			}
		}
	}
	if len(cores) == 0 {
		return nil
	}
	// The order of a sum must not depend on that of a map.
	for _, used := range slices.Sorted(maps.Values(cores)) {
		busiest, total = used, total+used
	}
	return map[string]kpi.UseSample{"app": {CPU: kpi.Known(busiest), TotalCPU: kpi.Known(total), Memory: kpi.Known(memory * (1 << 20))}}
}
