package faults

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	// Every workload's template asks for this much. Memory is in MiB.
	podCPU      = 1000
	podMemory   = 512
	memoryLimit = 768

	// These bound the requests of an intent that sizes them.
	minSizedCPU          = 250
	minMemory, maxMemory = 128, 1024
)

// kind says what a workload's intent asks for.
type kind int

const (
	noIntent kind = iota
	// onlySized has spec.sizing and no objective.
	onlySized
	// service has a latency, worker a backlog, and utilized builtin:cpu.
	service
	worker
	utilized
)

// workload is a Deployment. One with objectives follows its load, and any other is scaled by its owner.
type workload struct {
	name string
	kind kind
	// minAvailable is its disruption budget, or 0 for none.
	minAvailable             int
	minReplicas, maxReplicas int32
	minCPU                   intent.MilliCPU
	sizing                   v1alpha1.Sizing
	window                   window
	idleAfter                time.Duration
	fallback                 int32

	inactive, deleted bool
	// stopped is true while the zero is its owner's, and restarted once its owner has scaled it up in a zero window.
	stopped, restarted bool

	load, backlog float64
	// lastWork is when a worker last had work that its KPIs showed.
	lastWork time.Time
	// memoryUse is what each pod uses, in MiB.
	memoryUse int64
	gap       kpiGap

	// held is its reservation as the last turn left it.
	held *nodegroup.Claim
	// chosenCPU is the size that was in force as its last pass began.
	chosenCPU intent.MilliCPU
	// owed has, for each bound that the controller has yet to enforce, since when it has been free to.
	owed map[string]time.Time
}

func (w *workload) hasIntent() bool     { return w.kind != noIntent }
func (w *workload) hasObjectives() bool { return w.kind > onlySized }
func (w *workload) isSized() bool       { return w.sizing.CPU || w.sizing.Memory }

// window is one opening of a schedule. The zero value is never open.
type window struct {
	opens, closes time.Time
	// Only one of these is set.
	minReplicas, maxReplicas *int32
}

func (w window) isOpen(now time.Time) bool { return !now.Before(w.opens) && now.Before(w.closes) }
func (w window) isZero() bool              { return w.maxReplicas != nil && *w.maxReplicas == 0 }

func (s *simulation) addWorkloads() {
	s.Cluster.Add(fake.DaemonSet("agent", fmt.Sprint(world.DaemonCPU, "m"), "100Mi"), testenv.Profile(testenv.Backlog, kpi.Backlog))
	names := []string{"batch", "web", "api"}[:oneOf(s.random, 1, 2, 2, 3)]
	s.hadIntents = len(names) > 1
	for i, name := range names {
		w := &workload{name: name, minAvailable: oneOf(s.random, 0, 1, 2, 3), minCPU: world.MinCPU, load: lowLoad, owed: map[string]time.Time{}}
		if i > 0 {
			s.chooseIntent(w)
			s.Cluster.Add(s.intentOf(w))
		}
		s.workloads = append(s.workloads, w)
		s.Cluster.Add(newDeployment(name, 3))
		if w.minAvailable > 0 {
			s.Cluster.Add(fake.Budget(name, int32(w.minAvailable)))
		}
	}
	if s.hasDatabase {
		// It often starts at zero, so that its role has lost its last pool by the time that it is needed.
		d := newDeployment(database, oneOf[int32](s.random, 0, 0, 2))
		d.Spec.Template.Spec.NodeSelector = dedicatedPool(1).Labels
		d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: dedicated, Operator: corev1.TolerationOpExists}}
		s.Cluster.Add(d)
		s.workloads = append(s.workloads, &workload{name: database, minCPU: world.MinCPU})
	}
}

func newDeployment(name string, replicas int32) *appsv1.Deployment {
	d := fake.Deployment(name, replicas, fmt.Sprint(podCPU, "m"), fmt.Sprint(podMemory, "Mi"))
	d.Spec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: *mebibytes(memoryLimit)}
	return d
}

func (s *simulation) chooseIntent(w *workload) {
	w.kind = oneOf(s.random, service, service, service, service, worker, worker, worker, utilized, onlySized)
	w.minReplicas, w.maxReplicas = int32(s.between(1, 2)), int32(s.between(5, 12))
	if w.kind == onlySized || s.chance(0.4) {
		w.sizing = v1alpha1.Sizing{CPU: w.kind != utilized && s.chance(0.7), Memory: true, LowerLimits: s.chance(0.3), MinHistory: "1h"}
		w.memoryUse = oneOf[int64](s.random, 40, 200, 700)
	}
	if w.sizing.CPU {
		w.minCPU = minSizedCPU
	}
	if !w.hasObjectives() {
		return
	}
	if s.chance(0.4) {
		w.fallback = min(int32(s.between(4, 8)), w.maxReplicas)
	}
	if w.kind == worker && s.chance(0.8) {
		w.idleAfter, w.lastWork = oneOf(s.random, time.Minute, 5*time.Minute), s.Clock.Now()
	}
	if s.chance(0.5) {
		w.window.opens = s.Clock.Now().Add(time.Duration(s.between(5, 55)) * time.Minute)
		w.window.closes = w.window.opens.Add(time.Duration(s.between(2, 30)) * time.Minute)
		if s.chance(0.25) {
			w.window.minReplicas = new(int32(s.between(4, 8)))
		} else {
			w.window.maxReplicas = new(oneOf[int32](s.random, 0, 0, 0, 2))
		}
	}
	// A budget forbids zero.
	if (w.idleAfter > 0 || w.window.isZero()) && s.chance(0.8) {
		w.minAvailable = 0
	}
}

func (s *simulation) intentOf(w *workload) *v1alpha1.Intent {
	object := testenv.Intent(w.name, targetLatency, v1alpha1.Limits{
		MinReplicas: &w.minReplicas, MaxReplicas: &w.maxReplicas,
		MinCPU: resource.NewMilliQuantity(int64(w.minCPU), resource.DecimalSI), MaxCPU: resource.NewMilliQuantity(world.MaxCPU, resource.DecimalSI),
	})
	spec := &object.Spec
	spec.Priority = oneOf(s.random, 0.01, 0.5, 1)
	switch w.kind {
	case onlySized:
		spec.Objectives, spec.Limits.MinReplicas, spec.Limits.MaxReplicas = nil, nil, nil
	case worker:
		spec.Objectives[0] = v1alpha1.Objective{Name: testenv.Backlog, MeasuredBy: testenv.Backlog, Value: targetBacklog}
	case utilized:
		spec.Objectives = []v1alpha1.Objective{{Name: utilization, MeasuredBy: "builtin:cpu", Value: targetUtilization}}
	}
	if w.isSized() {
		spec.Sizing, spec.Limits.MinMemory, spec.Limits.MaxMemory = &w.sizing, mebibytes(minMemory), mebibytes(maxMemory)
	}
	if w.fallback > 0 {
		spec.FallbackReplicas = &w.fallback
	}
	if w.idleAfter > 0 {
		spec.IdleAfter = w.idleAfter.String()
	}
	if window := w.window; !window.opens.IsZero() {
		spec.Schedules = []v1alpha1.Schedule{{
			Name: "window", Start: window.opens.Format("4 15 * * *"), Duration: window.closes.Sub(window.opens).String(),
			MinReplicas: window.minReplicas, MaxReplicas: window.maxReplicas,
		}}
	}
	return object
}

func mebibytes(count int64) *resource.Quantity {
	return resource.NewQuantity(count<<20, resource.BinarySI)
}
