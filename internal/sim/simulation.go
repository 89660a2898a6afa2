package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

// simulation is Trimtab's run. Trimtab sees only the cluster, the cloud and the KPIs.
type simulation struct {
	*testenv.Env
	process   *testenv.Process
	run       *world.Run
	workloads *workloads
	kpis      kpis
	history   history
	start     time.Time
	bill      float64
	evictions int

	tracer controller.Tracer
	// failure ends the run: a score from a planner that was failing would mislead.
	failure error
}

func simulate(ctx context.Context, w *world.World, setup Setup, progress func(step int)) (result world.Result, err error) {
	s, err := newSimulation(w, setup)
	if err != nil {
		return result, err
	}
	ctx = s.Logging(ctx, setup.Log, setup.Verbosity)
	defer func() { err = errors.Join(err, s.process.Controller.Stop(context.WithoutCancel(ctx))) }()
	// An autoscaler that has been running has a view of the cluster.
	if err := s.process.Autoscaler.Scan(ctx); err != nil {
		return result, err
	}
	for !s.run.Done() {
		if err := s.step(ctx); err != nil {
			return result, fmt.Errorf("%v into the run: %w", time.Duration(s.run.Step())*world.Step, err)
		}
		progress(s.run.Step())
	}
	return s.run.Result(setup.Name, setup.Settings), nil
}

func newSimulation(w *world.World, setup Setup) (*simulation, error) {
	s := &simulation{
		Env:   testenv.New(fake.LKEOptions{Seed: w.Seed, BootTime: world.NodeBoot}, fake.ClusterOptions{PodStartup: slowestStartup(w)}),
		start: w.Start, run: w.NewRun(), tracer: setup.Tracer,
	}
	s.workloads = newWorkloads(w, s.Cluster)
	s.kpis = newKPIs(w, s.KPIs, s.workloads)
	s.history.steps = map[string][]stepUse{}
	s.KPIs.SetHistory(s.history.use)

	// The run starts with its pods ready, on just enough nodes, as those start a billed hour.
	s.Clock.SetTime(w.Start.Add(-time.Hour))
	s.Cloud.AddPool(pool.Spec{Type: world.FirstNode().Name})
	s.workloads.create()
	isPending := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }
	for s.Cluster.Step(); slices.ContainsFunc(s.Cluster.Pods(), isPending) && len(s.Cluster.Nodes()) < world.MaxNodes; s.Cluster.Step() {
		s.Cloud.AddPool(pool.Spec{Type: world.FirstNode().Name})
	}
	s.Cluster.Advance(time.Hour)
	s.Cluster.InterceptReplies(func(request fake.Request) error {
		if request.Subresource == "eviction" {
			s.evictions++
		}
		return nil
	})

	groups := map[string]lke.GroupConfig{}
	for _, nodeType := range world.NodeTypes() {
		groups[nodeType.Name] = lke.GroupConfig{Limits: nodegroup.Limits{Max: world.MaxGroupSize}}
	}
	var err error
	s.process, err = s.Launch(testenv.Config{
		Cloud: lke.Config{Groups: groups},
		// A refused order would end the run, and a planner that runs away should get its bill.
		Autoscaler: autoscaler.Options{MaxNodesTotal: world.MaxNodes},
		Controller: controller.Options{Limits: intent.Limits{MaxReplicas: world.MaxReplicas}, Tracer: s},
		NewPlanner: setup.NewPlanner,
		Webhook:    slices.ContainsFunc(w.Services, func(s world.Service) bool { return s.Sizing.Enabled() }),
	})
	return s, err
}

// step serves 15 seconds of requests, and then gives each controller its turn.
func (s *simulation) step(ctx context.Context) error {
	step := s.run.Step()
	fleet := world.Fleet{Ready: s.workloads.readyPods(), Nodes: len(s.Cloud.Machines()), Evictions: s.evictions}
	s.Clock.Step(world.Step)
	// The score reads the bill only as a minute ends.
	if (step+1)%world.StepsPerMinute == 0 {
		s.bill = s.Cloud.BillBetween(s.start, s.Clock.Now())
	}
	fleet.Bill = s.bill
	s.kpis.record(s.run, s.run.Serve(fleet))
	s.history.record(s.workloads.world, fleet.Ready, s.Clock.Now())
	if err := s.workloads.advance(ctx, step); err != nil {
		return err
	}

	for _, turn := range []func(context.Context) error{s.process.Controller.Step, s.process.Autoscaler.Scan} {
		s.Cluster.Step()
		if err := turn(ctx); err != nil {
			return err
		}
	}
	s.Cluster.Step()
	return s.failure
}

// Trace implements controller.Tracer.
func (s *simulation) Trace(ctx context.Context, pass controller.Pass) error {
	if pass.Err != nil {
		s.failure = fmt.Errorf("the planner failed: %w", pass.Err)
	}
	if s.tracer != nil {
		s.failure = errors.Join(s.failure, s.tracer.Trace(ctx, pass))
	}
	return nil
}
