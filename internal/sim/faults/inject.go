package faults

import (
	"net/http"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

// faultState holds a seed's fault rates, and the faults that are in force. The zero value has no faults.
type faultState struct {
	// The chance of a fault in each step, in each call, and of a kill at each call that writes.
	perStep, perCall, perWrite float64
	// perFreeze is the chance that a leader is frozen as its scan begins to act.
	perFreeze float64

	lkeOutage              fake.LKEFault
	lkeUntil, apiUntil     time.Time
	staleUntil, pauseUntil time.Time
	webhookUntil           time.Time
	soldOut                map[string]bool
	// accountLimit is in machines, and negative or zero for none.
	accountLimit int
	// unseenChange is true while Trimtab cannot know of an external change to the pools.
	unseenChange bool
	// lostNodes counts the external deletions and recyclings.
	lostNodes int
}

// chooseFaultRates varies the rates by seed, since few drains get far if they are always high.
func (s *simulation) chooseFaultRates() faultState {
	return faultState{
		soldOut:   map[string]bool{},
		perStep:   oneOf(s.random, 0.02, 0.06, 0.15),
		perCall:   oneOf(s.random, 0, 0.05, 0.3),
		perWrite:  oneOf(s.random, 0, 0.02, 0.1),
		perFreeze: oneOf(s.random, 0, 0.03, 0.15),
	}
}

// maybeInjectFault may start one fault between two steps.
func (s *simulation) maybeInjectFault() {
	if !s.chance(s.faults.perStep) {
		return
	}
	oneOf(s.random, s.lkeOutage, s.apiOutage, s.staleCaches, s.staleLists, s.soldOut, s.accountLimit, s.stallBoots,
		s.changeAnyPool, s.changeAnyPool, s.changeAnyPool, s.loseKPI, s.loseKPI, s.loseKPI, s.failNode, s.crashPod, s.killIdle, s.pause, s.webhookOutage)()
}

func (s *simulation) lkeOutage() {
	s.faults.lkeOutage = oneOf(s.random, fake.LKEStatus(http.StatusServiceUnavailable), fake.LKEEmptyReply(http.StatusOK),
		fake.LKEEmptyReply(http.StatusInternalServerError), fake.LKELostRequest())
	s.faults.lkeUntil = s.Clock.Now().Add(s.upTo(5 * time.Minute))
	s.note("Linode outage", "until", s.faults.lkeUntil)
}

func (s *simulation) apiOutage() {
	s.faults.apiUntil = s.Clock.Now().Add(s.upTo(8 * time.Minute))
	s.note("API server outage", "until", s.faults.apiUntil)
	s.freezeCaches(s.faults.apiUntil)
}

// staleCaches breaks the watches alone, so that writes work but rest on old facts.
func (s *simulation) staleCaches() { s.freezeCaches(s.Clock.Now()) }

// freezeCaches stops the informers until up to a minute after a time, which is how long they may take to reconnect.
func (s *simulation) freezeCaches(from time.Time) {
	if s.process.Process == nil {
		return
	}
	if s.process.resumeWatches == nil {
		s.process.resumeWatches = s.Cluster.HoldInformers()
	}
	s.process.resumeAt = from.Add(faultStep + s.upTo(45*time.Second))
	s.note("stale caches", "until", s.process.resumeAt)
}

// staleLists never extends a freeze, so a list is at most maxStaleness old.
func (s *simulation) staleLists() {
	const maxStaleness = 90 * time.Second
	if s.Clock.Now().After(s.faults.staleUntil) {
		length := s.upTo(maxStaleness)
		s.Cloud.FreezeLists(length)
		s.faults.staleUntil = s.Clock.Now().Add(length)
		s.note("stale lists", "until", s.faults.staleUntil)
	}
}

func (s *simulation) soldOut() {
	nodeType, soldOut := s.anyType(), s.chance(0.7)
	s.Cloud.SetSoldOut(nodeType, soldOut)
	s.faults.soldOut[nodeType] = soldOut
	s.note("sold out", "type", nodeType, "soldOut", soldOut)
}

func (s *simulation) accountLimit() {
	limit := oneOf(s.random, -1, len(s.Cloud.Machines())+1)
	s.Cloud.SetAccountLimit(limit)
	s.faults.accountLimit = limit
	s.note("account limit", "machines", limit)
}

func (s *simulation) stallBoots() {
	stage := oneOf(s.random, fake.MachineOrdered, fake.MachineBooting, fake.MachineRegistered, fake.MachineInitialized)
	s.Cloud.StallBoots(s.between(1, 2), stage)
	s.note("nodes never join", "stage", stage)
}

// changeAnyPool changes the pools as a person or another tool might.
func (s *simulation) changeAnyPool() {
	pools := s.Cloud.Pools()
	s.changePool(oneOf(s.random, pools...).ID)
}

func (s *simulation) changePool(id int) {
	change := s.IntN(6)
	// A role is not expected to survive if its owner takes its pools away before Trimtab has seen them.
	if p, _ := poolWithID(s.Cloud.Pools(), id); isDedicated(p) && !hasOrderTag(p) && (!s.adopts(p) || change == 2 || change == 5) {
		change = 3
	}
	s.faults.unseenChange = true
	switch change {
	case 0, 1:
		s.Cloud.UpdatePool(id, func(p *pool.Pool) { p.Count = 3 - min(p.Count, 2) })
		s.faults.lostNodes++
		s.note("another tool resizes a pool", "pool", id)
	case 2:
		s.Cloud.UpdatePool(id, func(p *pool.Pool) { p.Autoscaled = !p.Autoscaled })
		s.note("another tool toggles LKE's autoscaler", "pool", id)
	case 3:
		s.Cloud.RecyclePool(id)
		s.faults.lostNodes++
		s.note("node recycled", "pool", id)
	case 4:
		// An adopted pool is never emptied, so enough of them would fill the limits for good.
		const mostAdopted = 6
		if s.config.Cloud.AdoptAllPools && len(s.Cloud.Pools()) >= mostAdopted {
			return
		}
		s.note("another tool adds a pool", "pool", s.Cloud.AddPool(pool.Spec{Type: s.anyType()}).ID)
	case 5:
		if len(s.Cloud.Pools()) > 1 {
			s.Cloud.DeletePool(id)
			s.faults.lostNodes++
			s.note("another tool deletes a pool", "pool", id)
		}
	}
}

// failNode fails a node, or recovers one that has failed.
func (s *simulation) failNode() {
	if nodes := s.Cluster.Nodes(); len(nodes) > 0 {
		node := oneOf(s.random, nodes...)
		if i := slices.Index(s.failed, node.Name); i >= 0 {
			s.failed = slices.Delete(s.failed, i, i+1)
			s.must(s.Cluster.SetNodeReady(node.Name, true))
			s.note("node recovers", "node", node.Name)
		} else if s.isHealthy(node.Name) {
			s.failed = append(s.failed, node.Name)
			s.must(s.Cluster.SetNodeReady(node.Name, false))
			s.note("node fails", "node", node.Name)
		}
	}
}

func (s *simulation) crashPod() {
	if pods := s.Cluster.ReadyPods(oneOf(s.random, s.workloads...).name); len(pods) > 0 {
		pod := oneOf(s.random, pods...)
		crash := fake.Crash{Reason: oneOf(s.random, "Error", "OOMKilled"), For: s.upTo(3 * time.Minute)}
		s.must(s.Cluster.Crash(pod.Namespace, pod.Name, crash))
		s.note("pod crashes", "pod", pod.Name, "reason", crash.Reason)
	}
}

func (s *simulation) killIdle() {
	if s.process.Process != nil {
		s.kill("while idle")
		s.discardProcess()
	}
}
