// Package faults runs both controllers on the fakes under random faults, and checks that they do no harm.
//
// A seed picks a cluster, its limits and workloads, and an hour's storm of faults.
// The storm is followed by calm, in which everything must settle, and then by the
// deletion of every workload, after which nothing may be left.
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
	"github.com/trimtab-go/trimtab/internal/sim/rig"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

const (
	stormLength = time.Hour
	stormStep   = 15 * time.Second
	calmStep    = time.Minute

	token = "not-to-be-seen"
)

// Tally counts each kind of fault and of action, to show what a run really tried.
type Tally map[string]int

type simulation struct {
	*rig.Rig
	dice
	config     rig.Config
	workloads  []*workload
	hadIntents bool
	weather    weather
	life       life
	// failed names the nodes that the storm has made unready.
	failed []string
	// outsider is true while the simulation itself makes a request.
	outsider bool

	// ordered holds the order tag of each pool that Trimtab has bought.
	ordered map[string]bool
	// actions counts the purchases and deletions.
	actions int

	log       klog.Logger
	tally     Tally
	violation error
}

// Run plays one seed, and returns the first violation. If log is not nil, it gets
// every fault and the controllers' own logs.
func Run(ctx context.Context, seed uint64, log io.Writer) (tally Tally, err error) {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := &simulation{dice: d, tally: Tally{}, ordered: map[string]bool{}, Rig: rig.New(
		fake.LKEOptions{Seed: seed, Token: token, BootTime: world.NodeBoot},
		fake.ClusterOptions{PodStartup: world.PodStart, PodShutdown: oneOf(d, 0, 20*time.Second)},
	)}
	ctx = s.Logging(ctx, log, 2)
	s.log = klog.FromContext(ctx)
	defer func() {
		if cause := recover(); cause != nil {
			tally, err = s.tally, fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()

	s.addPools()
	s.chooseOptions()
	s.addWorkloads()
	s.Cluster.Advance(time.Minute)
	s.intercept()
	defer s.bury()
	for _, phase := range []func(context.Context){s.storm, s.calm, s.dismantle} {
		if s.violation == nil {
			phase(ctx)
		}
	}
	return s.tally, errors.Join(s.violation, ctx.Err())
}

func (s *simulation) storm(ctx context.Context) {
	s.weather = s.chooseWeather()
	for end := s.Clock.Now().Add(stormLength); s.Clock.Now().Before(end) && s.violation == nil; {
		s.changeDemand()
		s.strike()
		s.step(ctx, stormStep)
	}
}

// step lets time pass, and then gives each controller a turn under watch.
func (s *simulation) step(ctx context.Context, length time.Duration) {
	s.Clock.Step(length)
	s.Cluster.Step()
	if s.Clock.Now().After(s.weather.staleUntil) {
		s.weather.unseenChange = false
	}
	if !s.revive(ctx) {
		return
	}
	turns := []func(context.Context) error{s.life.Controller.Step, s.life.Autoscaler.Scan}
	for i, turn := range turns {
		before := s.observe(ctx)
		s.checkError(turn(s.life.ctx))
		s.Cluster.Step()
		s.checkTurn(before, s.observe(ctx), i == 0)
		if s.life.killed {
			s.bury()
			return
		}
	}
}

// note counts and logs something that happened.
func (s *simulation) note(what string, details ...any) {
	s.tally[what]++
	s.log.Info("SIMULATION: "+what, details...)
}

// violate records the first broken invariant.
func (s *simulation) violate(invariant, format string, args ...any) {
	if s.violation == nil {
		s.violation = fmt.Errorf("%s: at %s, %s", invariant, s.Clock.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
		s.log.Info("SIMULATION: VIOLATION", "error", s.violation)
	}
}
