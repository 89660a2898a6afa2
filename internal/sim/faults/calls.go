package faults

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-go/trimtab/fake"
)

var errInjected = errors.New("injected fault")

// intercept puts the simulation between Trimtab and all that it calls.
func (s *simulation) intercept() {
	s.Cloud.OnCall(s.onLinodeCall)
	s.Cluster.Intercept(s.onRequest)
	s.Cluster.InterceptReplies(s.onReply)
	s.serveKPIs()
}

// externally makes requests that are not Trimtab's, and so neither fail nor count.
func (s *simulation) externally(act func(context.Context) error) {
	s.external = true
	defer func() { s.external = false }()
	s.must(act(context.Background()))
}

// must panics if one of the simulation's own actions fails. Run reports the panic with the seed.
func (s *simulation) must(err error) {
	if err != nil {
		panic(err)
	}
}

// killChance is the chance that the process is killed at a call. It is lower for reads, as they are far more common.
func (s *simulation) killChance(writes bool) float64 {
	if writes {
		return s.faults.perWrite
	}
	return s.faults.perWrite / 10
}

func (s *simulation) onLinodeCall(call fake.LKECall) fake.LKEFault {
	if s.process.killed {
		return fake.LKELostRequest()
	}
	if changesPools(call) {
		s.checkStillLeads(call)
		s.checkNotPaused(call)
	} else if call.Op == fake.LKEListPools {
		s.maybeFreeze("as it lists the pools", s.faults.perFreeze/20)
	} else {
		s.maybeFreeze("as it reads a pool", s.faults.perFreeze)
	}
	// The pool is changed before it is read. No client could guard against a change after its last read.
	if call.Op == fake.LKEGetPool && s.chance(s.faults.perStep) {
		s.changePool(call.PoolID)
	}
	if call.Op == fake.LKECreatePool && s.chance(s.faults.perStep) {
		s.staleLists()
	}
	fault, applied := s.linodeFault(call)
	if applied {
		s.checkLinodeCall(call)
	}
	return fault
}

func changesPools(call fake.LKECall) bool {
	return slices.Contains([]fake.LKEOp{
		fake.LKECreatePool, fake.LKEUpdatePool, fake.LKEDeletePool, fake.LKERecyclePool, fake.LKEDeleteNode, fake.LKERecycleNode,
	}, call.Op)
}

// linodeFault picks a call's fault, and says whether the call takes effect in spite of it.
func (s *simulation) linodeFault(call fake.LKECall) (fault fake.LKEFault, applied bool) {
	writes := changesPools(call)
	switch {
	case s.Clock.Now().Before(s.faults.lkeUntil):
		return s.faults.lkeOutage, false
	case s.chance(s.killChance(writes)):
		s.kill("before Linode's " + string(call.Op))
		return fake.LKELostRequest(), false
	case s.chance(s.killChance(writes)):
		s.kill("after Linode's " + string(call.Op))
		return fake.LKELostReply(), true
	case call.Op == fake.LKEUpdatePool && s.chance(s.faults.perStep):
		// These calls are few, and repeating one is what could buy twice.
		s.note("Linode: lost reply to a new count", "pool", call.PoolID)
		return fake.LKELostReply(), true
	case !s.chance(s.faults.perCall):
		return fake.LKEFault{}, true
	}
	type choice struct {
		name    string
		fault   fake.LKEFault
		applied bool
	}
	picked := oneOf(s.random,
		choice{"408", fake.LKEStatus(http.StatusRequestTimeout), false},
		choice{"408 though done", fake.LKEStatus(http.StatusRequestTimeout).Applied(), true},
		choice{"429", fake.LKEStatus(http.StatusTooManyRequests).RetryAfter(time.Duration(s.between(1, 40)) * time.Second), false},
		choice{"500", fake.LKEStatus(http.StatusInternalServerError), false},
		choice{"504 though done", fake.LKEStatus(http.StatusGatewayTimeout).Applied(), true},
		choice{"empty 200", fake.LKEEmptyReply(http.StatusOK), false},
		choice{"empty 502", fake.LKEEmptyReply(http.StatusBadGateway), false},
		choice{"cut-off reply", fake.LKECutOffReply(), true},
		choice{"lost reply", fake.LKELostReply(), true},
		choice{"lost request", fake.LKELostRequest(), false},
	)
	s.note("Linode: "+picked.name, "call", call.Op, "pool", call.PoolID)
	return picked.fault, picked.applied
}

func isWrite(request fake.Request) bool { return request.Verb != "get" && request.Verb != "list" }

func (s *simulation) onRequest(request fake.Request) (err error) {
	if s.external {
		return nil
	}
	defer func() { s.disturbed = s.disturbed || err != nil }()
	s.checkRequest(request)
	switch {
	case s.process.killed, s.Clock.Now().Before(s.faults.apiUntil):
		return apierrors.NewServiceUnavailable(errInjected.Error())
	case s.chance(s.killChance(isWrite(request)) / 2):
		s.kill("before a request to the API server")
		return errInjected
	case !s.chance(s.faults.perCall / 2):
		return nil
	case (request.Verb == "update" || request.Verb == "patch") && s.chance(0.6):
		s.note("API server conflict", "request", request)
		return apierrors.NewConflict(schema.GroupResource{Resource: request.Resource}, request.Name, errInjected)
	}
	s.note("API server error", "request", request)
	return apierrors.NewInternalError(errInjected)
}

func (s *simulation) onReply(request fake.Request) error {
	if s.external || s.process.killed {
		return nil
	}
	if request.Name != "cluster-autoscaler-status" {
		defer s.maybeFreeze("after a request about "+request.Resource, s.faults.perFreeze)
	}
	if !isWrite(request) {
		return nil
	}
	if request.Subresource == "eviction" {
		s.note("evicts", "pod", request.Name)
	}
	switch {
	case s.chance(s.faults.perWrite / 2):
		s.kill("after a write to " + request.Resource)
		return errInjected
	case s.chance(s.faults.perCall / 4):
		s.note("API server loses a reply", "request", request)
		s.disturbed = true
		return apierrors.NewTimeoutError(errInjected.Error(), 0)
	}
	return nil
}
