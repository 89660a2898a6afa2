// Package faults runs both controllers on the fakes under random faults, and checks that they do no harm.
//
// A seed picks a cluster, its limits and workloads, and the faults to inject. A run has three phases:
// an hour of faults, a recovery in which everything must settle, and a teardown that
// deletes every workload, after which nothing may be left.
package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

const (
	faultPeriod  = time.Hour
	faultStep    = 15 * time.Second
	recoveryStep = time.Minute

	token = "not-to-be-seen"
)

// Counts has the number of each kind of fault and of action, to show what a run really tried.
type Counts map[string]int

type simulation struct {
	*testenv.Env
	random
	config                  testenv.Config
	workloads               []*workload
	hadIntents, hasDatabase bool
	// reserves is true if the planner holds room on nodes.
	reserves bool
	faults   faultState
	process  process
	// failed names the nodes that a fault has made unready.
	failed []string
	// external is true while the simulation itself makes a request, as a user or another tool would.
	external bool
	// scanning is the run's context during a scan, and otherwise nil.
	scanning context.Context
	// frozen is true from when a leader is frozen until it has resumed and gone.
	frozen bool
	paused bool
	// disturbed is true if a request has failed or the process has changed since the controller's last turn was checked.
	disturbed bool

	// grown is when each adopted pool's count was last raised.
	grown map[int]time.Time
	// actions counts the purchases and deletions.
	actions int

	log       klog.Logger
	counts    Counts
	violation error
}

// Run plays one seed, and returns the first violation. If log is not nil, it gets
// every fault and the controllers' own logs.
func Run(ctx context.Context, seed uint64, log io.Writer) (counts Counts, err error) {
	r := random{rand.New(rand.NewPCG(seed, 0))}
	s := &simulation{random: r, counts: Counts{}, grown: map[int]time.Time{}, Env: testenv.New(
		fake.LKEOptions{Seed: seed, Token: token, BootTime: world.NodeBoot},
		fake.ClusterOptions{PodStartup: world.PodStart, PodShutdown: oneOf(r, 0, 20*time.Second), ExtraAPIs: true},
	)}
	ctx = s.Logging(ctx, log, 2)
	s.log = klog.FromContext(ctx)
	defer func() {
		if cause := recover(); cause != nil {
			counts, err = s.counts, fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()

	s.addPools()
	s.addAdoptedPools()
	s.chooseOptions()
	s.addWorkloads()
	s.Cluster.Advance(time.Minute)
	s.intercept()
	defer s.discardProcess()
	for _, phase := range []func(context.Context){s.injectFaults, s.awaitRecovery, s.tearDown} {
		if s.violation == nil {
			phase(ctx)
		}
	}
	return s.counts, errors.Join(s.violation, ctx.Err())
}

func (s *simulation) injectFaults(ctx context.Context) {
	s.faults = s.chooseFaultRates()
	// Sizing cuts at its first chance, which a later gap would miss.
	for _, w := range s.workloads {
		if s.chance(0.2) {
			s.loseKPIOf(w)
		}
	}
	s.stepWithFaults(ctx, faultPeriod)
}

func (s *simulation) stepWithFaults(ctx context.Context, length time.Duration) {
	for end := s.Clock.Now().Add(length); s.Clock.Now().Before(end) && s.violation == nil; {
		s.changeDemand()
		s.maybeInjectFault()
		s.step(ctx, faultStep)
	}
}

// step lets time pass, and then runs each controller once and checks what it did.
func (s *simulation) step(ctx context.Context, length time.Duration) {
	s.Clock.Step(length)
	s.Cluster.Step()
	s.advanceQueues(length)
	s.resumeIfDue()
	if s.Clock.Now().After(s.faults.staleUntil) {
		s.faults.unseenChange = false
	}
	if !s.ensureRunning(ctx) {
		return
	}
	turns := []func() error{func() error { return s.process.Controller.Step(s.process.ctx) }, func() error { return s.scan(ctx) }}
	for i, turn := range turns {
		before := s.observe(ctx)
		if s.checkError(turn()); s.process.successor != nil {
			s.retire()
			return
		}
		s.Cluster.Step()
		s.checkRoles()
		s.checkTurn(before, s.observe(ctx), i == 0)
		if s.process.killed {
			s.discardProcess()
			return
		}
	}
}

// note counts and logs something that happened.
func (s *simulation) note(what string, details ...any) {
	s.counts[what]++
	s.log.Info("SIMULATION: "+what, details...)
}

func (s *simulation) noteIf(happened bool, what string, details ...any) {
	if happened {
		s.note(what, details...)
	}
}

// violate records the first broken invariant.
func (s *simulation) violate(invariant, format string, args ...any) {
	if s.violation == nil {
		s.violation = fmt.Errorf("%s: at %s, %s", invariant, s.Clock.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
		s.log.Info("SIMULATION: VIOLATION", "error", s.violation)
	}
}
