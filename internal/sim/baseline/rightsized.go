package baseline

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// The requests follow the usual advice: CPU at the 95th percentile of use with no margin, and memory at the peak plus 15%.
const (
	cpuQuantile  = 0.95
	memoryMargin = 1.15
	smallestCPU  = 10
	// sampleSteps is the span over which CPU use is averaged.
	sampleSteps = int(5 * time.Minute / world.Step)
	// surveyTarget is the HPAs' in the run that shows the use, which hardly depends on it.
	surveyTarget = 50
)

// rightSized returns the world with the requests that the use of its whole run calls for. Only the services that Trimtab
// may size are changed, and their limits stay. One that outgrows its CPU at its fewest replicas keeps that, and scales out.
func rightSized(ctx context.Context, w *world.World) (*world.World, error) {
	cores := make([][]float64, len(w.Services))
	survey := autoscalers{world: w, threshold: 0.5, progress: func(int) {}}
	run := survey.simulate(ctx, slices.Repeat([]int{surveyTarget}, len(cores)), func(run *world.Run, measured []service.Measurement) bool {
		for i := range cores {
			if (run.Step()-1)%sampleSteps == 0 {
				cores[i] = append(cores[i], 0)
			}
			cores[i][len(cores[i])-1] += measured[i].Cores / float64(sampleSteps)
		}
		return true
	})
	if run == nil {
		return nil, ctx.Err()
	}
	sized, results := *w, run.Result("", "").Services
	sized.Services = slices.Clone(w.Services)
	for i := range sized.Services {
		s := &sized.Services[i]
		if s.Sizing.CPU {
			if s.Limit == world.LimitAtRequest {
				s.KeptCPULimit = s.CPU
			}
			slices.Sort(cores[i])
			high := cores[i][int(cpuQuantile*float64(len(cores[i])-1))]
			s.CPU = min(max(int(math.Ceil(1000*high/float64(s.MinReplicas))), smallestCPU), s.CPU)
		}
		if peak := results[i].PeakMemory; s.Sizing.Memory && peak > 0 {
			s.Memory = min(int(math.Ceil(memoryMargin*peak)), world.FirstNode().Room().Memory)
			if s.MemoryLimit > 0 {
				s.Memory = min(s.Memory, s.MemoryLimit)
			}
		}
	}
	return &sized, nil
}
