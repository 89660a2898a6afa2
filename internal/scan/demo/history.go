package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/kpi"
)

// history stands in for Prometheus. It answers a query by its name.
type history struct {
	end      time.Time
	services []*service
	byName   map[string]*service
	// nodes is their number in each step, and nodeNames has the present ones.
	nodes     []int
	nodeNames []string
}

func (h *history) time(step int) time.Time { return h.end.Add(time.Duration(step-steps+1) * past.Step) }

// stepsOf returns the first step of a span, and the one after its last.
func (h *history) stepsOf(start, end time.Time) (from, to int) {
	return max(int(start.Sub(h.time(0))/past.Step), 0), min(int(end.Sub(h.time(0))/past.Step)+1, steps)
}

// generate gives the service its load, and the replicas that its HPA would have chosen.
func (s *service) generate(seed uint64, h *history) {
	random, noise, replicas := rand.New(rand.NewPCG(seed, 1)), 0.0, s.least
	peakHour := 14 + 3*random.Float64()
	for step := range steps {
		at := h.time(step)
		share := 0.58 + 0.42*math.Cos((float64(at.Hour())+float64(at.Minute())/60-peakHour)*math.Pi/12)
		if day := at.Weekday(); day == time.Saturday || day == time.Sunday {
			share = 0.16 + 0.7*(share-0.16)
		}
		noise = 0.9*noise + 0.015*random.NormFloat64()
		load := s.peak * share * (1 + noise)
		if s.percent > 0 {
			needed := load * s.cost / (s.milliCPU / 1000 * float64(s.percent) / 100)
			if math.Abs(needed/float64(replicas)-1) > 0.1 {
				replicas = min(max(int32(math.Ceil(needed)), s.least), s.most)
			}
		}
		s.load, s.replicas = append(s.load, load), append(s.replicas, replicas)
	}
}

func (h *history) requested(step int) (cores, memory float64) {
	for _, s := range h.services {
		pods := float64(s.replicas[step])
		cores, memory = cores+pods*s.milliCPU/1000, memory+pods*s.memoryMiB*(1<<20)
	}
	return cores, memory
}

// Query implements kpi.Source for the discovery of presets.
func (h *history) Query(_ context.Context, query kpi.Query) ([]kpi.Series, error) {
	if s := h.byName[query.Workload.Namespace+"/"+query.Workload.Name]; s != nil && s.timed && query.Name == preset.DiscoveryQuery {
		return preset.DiscoveryReply("istio", s.load[steps-1]), nil
	}
	return nil, nil
}

// History implements kpi.Historian.
func (h *history) History(_ context.Context, query kpi.HistoryQuery) (map[string][]kpi.UseSample, error) {
	s := h.byName[query.Workload.Namespace+"/"+query.Workload.Name]
	var samples []kpi.UseSample
	for step, to := h.stepsOf(query.Start, query.End); s != nil && step < to; step++ {
		cores := s.load[step] * s.cost
		samples = append(samples, kpi.UseSample{
			Time: h.time(step), CPU: kpi.Known(1.05 * cores / float64(s.replicas[step])), TotalCPU: kpi.Known(cores),
			Memory: kpi.Known(s.usedMiB * (1 << 20) * (0.9 + 0.1*s.load[step]/s.peak)),
		})
	}
	if samples == nil {
		return nil, nil
	}
	return map[string][]kpi.UseSample{"app": samples}, nil
}

// QueryRange implements kpi.Ranger.
func (h *history) QueryRange(_ context.Context, query kpi.RangeQuery) (reply []kpi.RangeSeries, _ error) {
	from, to := h.stepsOf(query.Start, query.End)
	add := func(labels map[string]string, value func(step int) float64) {
		series := kpi.RangeSeries{Labels: labels}
		for step := from; step < to; step++ {
			series.Points = append(series.Points, kpi.Point{Time: h.time(step), Value: value(step)})
		}
		reply = append(reply, series)
	}
	switch s := h.byName[query.Workload.Namespace+"/"+query.Workload.Name]; query.Name {
	case past.NodesQuery:
		h.addNodes(from, to, &reply)
	case past.ReplicasQuery:
		for _, s := range h.services {
			add(map[string]string{"namespace": s.namespace, "deployment": s.name}, func(step int) float64 { return float64(s.replicas[step]) })
		}
	case past.RequestsQuery:
		add(map[string]string{"resource": "cpu"}, func(step int) float64 { cores, _ := h.requested(step); return cores })
		add(map[string]string{"resource": "memory"}, func(step int) float64 { _, memory := h.requested(step); return memory })
	case preset.RequestsQuery:
		add(nil, func(step int) float64 { return s.load[step] })
	case preset.BucketsQuery:
		for _, bound := range []float64{0.5, 1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000, 60000, math.Inf(1)} {
			add(map[string]string{"le": strconv.FormatFloat(bound, 'g', -1, 64)}, func(step int) float64 {
				return s.load[step] * -math.Expm1(-bound/s.meanLatency(step))
			})
		}
	}
	return reply, nil
}

// meanLatency is that of a queue in each pod, in milliseconds.
func (s *service) meanLatency(step int) float64 {
	busy := s.load[step] * s.cost / float64(s.replicas[step]) / (s.milliCPU / 1000)
	return 1000 * s.cost / max(1-busy, 0.02)
}

// addNodes names a node after its place in the pool and the step at which it came, unless it is there now.
func (h *history) addNodes(from, to int, reply *[]kpi.RangeSeries) {
	for place := range slices.Max(h.nodes) {
		for first, last := 0, 0; first < to; first = last + 1 {
			for last = first; last < steps && h.nodes[last] > place; {
				last++
			}
			if last == first || last <= from {
				continue
			}
			name := fmt.Sprintf("lke1000-101-%04x%04x0000", place, first)
			if last == steps {
				name = h.nodeNames[place]
			}
			for resource, amount := range map[string]float64{"cpu": nodeCores, "memory": nodeMemory} {
				series := kpi.RangeSeries{Labels: map[string]string{"node": name, "resource": resource}}
				for step := max(first, from); step < min(last, to); step++ {
					series.Points = append(series.Points, kpi.Point{Time: h.time(step), Value: amount})
				}
				*reply = append(*reply, series)
			}
		}
	}
}
