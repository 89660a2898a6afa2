package faults

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/proportional"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	// Every workload's template asks for this much.
	podCPU    = 1000
	podMemory = "512Mi"

	objective       = 200 * time.Millisecond
	requestsPerCore = 50
	// lowLoad fits within any limits that a scenario can have.
	lowLoad = 40
)

// workload is a Deployment. One with an intent follows its load, and any other is scaled by its owner.
type workload struct {
	name      string
	hasIntent bool
	inactive  bool
	// minAvailable is its disruption budget, or 0 for none.
	minAvailable             int
	minReplicas, maxReplicas int32
	load                     float64
	gap                      kpiGap
	// held is its reservation as the last turn left it.
	held *nodegroup.Claim
	// chosenCPU is the size that was in force as its last pass began.
	chosenCPU intent.MilliCPU
}

// random makes every choice of a run, from its seed.
type random struct{ *rand.Rand }

func (r random) chance(p float64) bool     { return r.Float64() < p }
func (r random) between(low, high int) int { return low + r.IntN(high-low+1) }

func (r random) upTo(longest time.Duration) time.Duration {
	return time.Duration(r.between(1, int(longest/faultStep))) * faultStep
}

func oneOf[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }

// addPools gives the cluster pools that Trimtab manages and, often, some that it must leave alone.
func (s *simulation) addPools() {
	s.config.Cloud.Groups = map[string]lke.GroupConfig{}
	for _, nodeType := range world.NodeTypes() {
		limits := nodegroup.Limits{Min: oneOf(s.random, 0, 0, 0, 1), Max: s.between(2, 6)}
		s.config.Cloud.Groups[nodeType.Name] = lke.GroupConfig{Limits: limits}
	}
	for range s.between(1, 2) {
		s.Cloud.AddPool(pool.Spec{Type: s.anyType()})
	}
	if s.chance(0.35) {
		s.config.Cloud.ExcludedPools = []int{s.Cloud.AddPool(pool.Spec{Type: "g6-standard-2"}).ID}
	}
	if s.chance(0.25) {
		s.Cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 2})
	}
}

func (s *simulation) anyType() string { return oneOf(s.random, world.NodeTypes()...).Name }

// chooseOptions mostly shortens the waits, so that drains and purchases happen often while faults are injected.
func (s *simulation) chooseOptions() {
	options := autoscaler.Options{
		MaxNodesTotal: oneOf(s.random, 0, 0, 7), MaxHourlyCost: oneOf(s.random, 0, 0, 0.45),
		ScaleDown: autoscaler.ScaleDownOptions{DisableConsolidation: s.chance(0.5)},
	}
	// Whatever the pools' minimums hold, the limits must leave room for the demand of the recovery.
	if len(s.config.Cloud.Pools) > 0 || s.hasDatabase {
		options.MaxNodesTotal, options.MaxHourlyCost = 2*options.MaxNodesTotal, 2*options.MaxHourlyCost
	}
	if s.chance(0.8) {
		options.MaxNodeProvisionTime = 6 * time.Minute
		down := &options.ScaleDown
		down.UnneededTime, down.UnreadyTime, down.DelayAfterAdd = new(time.Minute), new(4*time.Minute), new(time.Minute)
		down.IgnorePaidHour = s.chance(0.8)
	}
	options.Buffer.MilliCPU = oneOf[int64](s.random, 0, 0, 0, 0, podCPU, 2*podCPU)
	s.config.Autoscaler = options
	s.config.Controller.Tracer = s
	s.config.NewPlanner = func(actuators []actuator.Actuator) planner.Planner { return astar.New(actuators, astar.Options{}) }
	if s.chance(0.25) {
		s.config.NewPlanner = func([]actuator.Actuator) planner.Planner { return proportional.New(proportional.Options{}) }
	}
}

func (s *simulation) addWorkloads() {
	s.Cluster.Add(fake.DaemonSet("agent", fmt.Sprint(world.DaemonCPU, "m"), "100Mi"))
	names := []string{"batch", "web", "api"}[:oneOf(s.random, 1, 2, 2, 3)]
	s.hadIntents = len(names) > 1
	for i, name := range names {
		w := &workload{name: name, hasIntent: i > 0, minAvailable: oneOf(s.random, 0, 1, 2, 3), load: lowLoad}
		s.workloads = append(s.workloads, w)
		s.Cluster.Add(fake.Deployment(name, 3, fmt.Sprint(podCPU, "m"), podMemory))
		if w.minAvailable > 0 {
			s.Cluster.Add(fake.Budget(name, int32(w.minAvailable)))
		}
		if w.hasIntent {
			w.minReplicas, w.maxReplicas = int32(s.between(1, 2)), int32(s.between(5, 12))
			object := testenv.Intent(name, objective, v1alpha1.Limits{
				MinReplicas: &w.minReplicas, MaxReplicas: &w.maxReplicas,
				MinCPU: resource.NewMilliQuantity(world.MinCPU, resource.DecimalSI), MaxCPU: resource.NewMilliQuantity(world.MaxCPU, resource.DecimalSI),
			})
			object.Spec.Priority = oneOf(s.random, 0.01, 0.5, 1)
			s.Cluster.Add(object)
		}
	}
	if s.hasDatabase {
		// It often starts at zero, so that its role has lost its last pool by the time that it is needed.
		d := fake.Deployment(database, oneOf[int32](s.random, 0, 0, 2), fmt.Sprint(podCPU, "m"), podMemory)
		d.Spec.Template.Spec.NodeSelector = dedicatedPool(1).Labels
		d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: dedicated, Operator: corev1.TolerationOpExists}}
		s.Cluster.Add(d)
		s.workloads = append(s.workloads, &workload{name: database})
	}
}

// measure gives a workload's KPIs, by name: it is one queue, served by the CPU of its ready pods.
func (s *simulation) measure(w *workload, name string) float64 {
	var cores float64
	for _, pod := range s.Cluster.ReadyPods(w.name) {
		cores += float64(grantedCPU(pod)) / 1000
	}
	switch name {
	case testenv.Throughput:
		return w.load
	case kpi.CPUUseName:
		return min(cores, w.load/requestsPerCore)
	}
	const idle, timeout = 60, 2000
	return math.Min(timeout, idle/max(0, 1-w.load/requestsPerCore/cores))
}
