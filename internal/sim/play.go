package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/sim/rig"
	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

const app = "web"

// player is Trimtab's run. Trimtab sees only the cluster, the cloud and the KPIs of the last step.
type player struct {
	*rig.Rig
	process *rig.Process
	run     *world.Run
	// queues holds the ready pods, whose backlogs last from step to step.
	queues, spare map[types.UID]*service.Pod
	ready         []*service.Pod
	bill          float64

	tracer controller.Tracer
	// failure ends the run: a score from a planner that was failing would mislead.
	failure error
}

func play(ctx context.Context, w *world.World, setup Setup, progress func(step int)) (result world.Result, err error) {
	p, err := newPlayer(w, setup)
	if err != nil {
		return result, err
	}
	ctx = p.Logging(ctx, setup.Log, setup.Verbosity)
	defer func() { err = errors.Join(err, p.process.Controller.Stop(context.WithoutCancel(ctx))) }()
	// An autoscaler that has been running has a view of the cluster.
	if err := p.process.Autoscaler.Scan(ctx); err != nil {
		return result, err
	}
	for !p.run.Done() {
		if err := p.step(ctx); err != nil {
			return result, fmt.Errorf("%v into the run: %w", time.Duration(p.run.Step())*world.Step, err)
		}
		progress(p.run.Step())
	}
	return p.run.Result(setup.Name, setup.Settings), nil
}

func newPlayer(w *world.World, setup Setup) (*player, error) {
	p := &player{
		Rig: rig.New(fake.LKEOptions{Seed: w.Seed, BootTime: world.NodeBoot}, fake.ClusterOptions{PodStartup: world.PodStart}),
		run: w.Start(), tracer: setup.Tracer,
		queues: map[types.UID]*service.Pod{}, spare: map[types.UID]*service.Pod{},
	}
	p.Cloud.AddPool(pool.Spec{Type: world.FirstNode().Name})
	p.Cluster.Add(
		fake.DaemonSet("agent", milli(world.DaemonCPU), mebi(world.DaemonMemory)),
		fake.Deployment(app, world.MinReplicas, milli(world.TemplateCPU), mebi(world.PodMemory)),
		rig.Intent(app, w.Objective, v1alpha1.Limits{
			MinReplicas: new(int32(world.MinReplicas)),
			MinCPU:      new(resource.MustParse(milli(world.MinCPU))), MaxCPU: new(resource.MustParse(milli(world.MaxCPU))),
		}),
	)
	// The run starts with its pods ready, and as the first node starts a billed hour.
	p.Cluster.Step()
	p.Cluster.Advance(time.Hour)

	groups := map[string]lke.GroupConfig{}
	for _, nodeType := range world.NodeTypes() {
		groups[nodeType.Name] = lke.GroupConfig{Limits: nodegroup.Limits{Max: world.MaxGroupSize}}
	}
	var err error
	p.process, err = p.Launch(rig.Config{
		Cloud:      lke.Config{Groups: groups},
		Controller: controller.Options{Limits: intent.Limits{MaxReplicas: world.MaxReplicas}, Tracer: p},
		NewPlanner: setup.NewPlanner,
	})
	return p, err
}

func milli(cpu int) string   { return fmt.Sprint(cpu, "m") }
func mebi(memory int) string { return fmt.Sprint(memory, "Mi") }

// step serves 15 seconds of requests, and then gives each controller its turn.
func (p *player) step(ctx context.Context) error {
	fleet := world.Fleet{Ready: p.readyPods(), Nodes: len(p.Cloud.Machines())}
	p.Clock.Step(world.Step)
	// The score reads the bill only as a minute ends.
	if (p.run.Step()+1)%world.StepsPerMinute == 0 {
		p.bill = p.Cloud.BillBetween(time.Time{}, p.Clock.Now())
	}
	fleet.Bill = p.bill
	measured := p.run.Serve(fleet)
	p.KPIs.Set(rig.Latency, 1000*measured.P95)
	p.KPIs.Set(rig.Throughput, float64(measured.Requests)/world.Step.Seconds())
	p.KPIs.Set(kpi.CPUUseName, measured.Cores)

	for _, turn := range []func(context.Context) error{p.process.Controller.Step, p.process.Autoscaler.Scan} {
		p.Cluster.Step()
		if err := turn(ctx); err != nil {
			return err
		}
	}
	p.Cluster.Step()
	return p.failure
}

// readyPods gives each pod the CPU that its kubelet has granted, which may be less than was asked for.
func (p *player) readyPods() []*service.Pod {
	previous := p.queues
	p.queues, p.spare, p.ready = p.spare, previous, p.ready[:0]
	clear(p.queues)
	for _, pod := range p.Cluster.ReadyPods(app) {
		queue := previous[pod.UID]
		if queue == nil {
			queue = &service.Pod{}
		}
		queue.Cores = grantedCores(pod)
		p.queues[pod.UID] = queue
		p.ready = append(p.ready, queue)
	}
	return p.ready
}

func grantedCores(pod *corev1.Pod) float64 {
	return float64(actuator.PodCPU(pod, pod.Spec.Containers[0].Name)) / 1000
}

// Trace implements controller.Tracer.
func (p *player) Trace(ctx context.Context, pass controller.Pass) error {
	if pass.Err != nil {
		p.failure = fmt.Errorf("the planner failed: %w", pass.Err)
	}
	if p.tracer != nil {
		p.failure = errors.Join(p.failure, p.tracer.Trace(ctx, pass))
	}
	return nil
}
