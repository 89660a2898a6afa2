package faults

import (
	"net/http"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

// weather is how bad one seed's storm is, and the faults that are in force. The zero value is calm.
type weather struct {
	// The chance of a fault in each step, in each call, and of a kill at each call that writes.
	perStep, perCall, perWrite float64

	lkeOutage          fake.LKEFault
	lkeUntil, apiUntil time.Time
	staleUntil         time.Time
	soldOut            map[string]bool
	// accountLimit is in machines, and negative or zero for none.
	accountLimit int
	// unseenChange is true while Trimtab cannot know of an outsider's change to the pools.
	unseenChange bool
	// lostNodes counts the outsider's deletions and recyclings.
	lostNodes int
}

// chooseWeather varies the mix, since a storm that is always fierce lets few drains get far.
func (s *simulation) chooseWeather() weather {
	return weather{
		soldOut:  map[string]bool{},
		perStep:  oneOf(s.dice, 0.02, 0.06, 0.15),
		perCall:  oneOf(s.dice, 0, 0.05, 0.3),
		perWrite: oneOf(s.dice, 0, 0.02, 0.1),
	}
}

// strike may start one fault between two steps.
func (s *simulation) strike() {
	if !s.chance(s.weather.perStep) {
		return
	}
	oneOf(s.dice, s.lkeOutage, s.apiOutage, s.staleCaches, s.staleLists, s.soldOut, s.accountLimit, s.stallBoots,
		s.meddle, s.meddle, s.meddle, s.loseKPI, s.loseKPI, s.loseKPI, s.failNode, s.crashPod, s.killIdle)()
}

func (s *simulation) lkeOutage() {
	s.weather.lkeOutage = oneOf(s.dice, fake.LKEStatus(http.StatusServiceUnavailable), fake.LKEEmptyReply(http.StatusOK),
		fake.LKEEmptyReply(http.StatusInternalServerError), fake.LKELostRequest())
	s.weather.lkeUntil = s.Clock.Now().Add(s.upTo(5 * time.Minute))
	s.note("Linode outage", "until", s.weather.lkeUntil)
}

func (s *simulation) apiOutage() {
	s.weather.apiUntil = s.Clock.Now().Add(s.upTo(8 * time.Minute))
	s.note("API server outage", "until", s.weather.apiUntil)
	s.freezeCaches(s.weather.apiUntil)
}

// staleCaches breaks the watches alone, so that writes work but rest on old facts.
func (s *simulation) staleCaches() { s.freezeCaches(s.Clock.Now()) }

// freezeCaches stops the informers until up to a minute after a time, which is how long they may take to reconnect.
func (s *simulation) freezeCaches(from time.Time) {
	if s.life.Process == nil {
		return
	}
	if s.life.thaw == nil {
		s.life.thaw = s.Cluster.HoldInformers()
	}
	s.life.thawAt = from.Add(stormStep + s.upTo(45*time.Second))
	s.note("stale caches", "until", s.life.thawAt)
}

// staleLists never extends a freeze, so a list is at most maxStaleness old.
func (s *simulation) staleLists() {
	const maxStaleness = 90 * time.Second
	if s.Clock.Now().After(s.weather.staleUntil) {
		length := s.upTo(maxStaleness)
		s.Cloud.FreezeLists(length)
		s.weather.staleUntil = s.Clock.Now().Add(length)
		s.note("stale lists", "until", s.weather.staleUntil)
	}
}

func (s *simulation) soldOut() {
	nodeType, soldOut := s.anyType(), s.chance(0.7)
	s.Cloud.SetSoldOut(nodeType, soldOut)
	s.weather.soldOut[nodeType] = soldOut
	s.note("sold out", "type", nodeType, "soldOut", soldOut)
}

func (s *simulation) accountLimit() {
	limit := oneOf(s.dice, -1, len(s.Cloud.Machines())+1)
	s.Cloud.SetAccountLimit(limit)
	s.weather.accountLimit = limit
	s.note("account limit", "machines", limit)
}

func (s *simulation) stallBoots() {
	stage := oneOf(s.dice, fake.MachineOrdered, fake.MachineBooting, fake.MachineRegistered, fake.MachineInitialized)
	s.Cloud.StallBoots(s.between(1, 2), stage)
	s.note("nodes never join", "stage", stage)
}

// meddle changes the pools as a person or another tool might.
func (s *simulation) meddle() {
	pools := s.Cloud.Pools()
	s.meddleWith(oneOf(s.dice, pools...).ID)
}

func (s *simulation) meddleWith(id int) {
	s.weather.unseenChange = true
	switch s.IntN(6) {
	case 0, 1:
		s.Cloud.UpdatePool(id, func(p *pool.Pool) { p.Count = 3 - min(p.Count, 2) })
		s.weather.lostNodes++
		s.note("outsider resizes a pool", "pool", id)
	case 2:
		s.Cloud.UpdatePool(id, func(p *pool.Pool) { p.Autoscaled = !p.Autoscaled })
		s.note("outsider toggles LKE's autoscaler", "pool", id)
	case 3:
		s.Cloud.RecyclePool(id)
		s.weather.lostNodes++
		s.note("node recycled", "pool", id)
	case 4:
		s.note("outsider adds a pool", "pool", s.Cloud.AddPool(pool.Spec{Type: s.anyType()}).ID)
	case 5:
		if len(s.Cloud.Pools()) > 1 {
			s.Cloud.DeletePool(id)
			s.weather.lostNodes++
			s.note("outsider deletes a pool", "pool", id)
		}
	}
}

// failNode fails a node, or mends one that has failed.
func (s *simulation) failNode() {
	if nodes := s.Cluster.Nodes(); len(nodes) > 0 {
		node := oneOf(s.dice, nodes...)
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
	if pods := s.Cluster.ReadyPods(oneOf(s.dice, s.workloads...).name); len(pods) > 0 {
		pod := oneOf(s.dice, pods...)
		s.must(s.Cluster.Crash(pod.Namespace, pod.Name, fake.Crash{For: s.upTo(3 * time.Minute)}))
		s.note("pod crashes", "pod", pod.Name)
	}
}

func (s *simulation) killIdle() {
	if s.life.Process != nil {
		s.kill("while idle")
		s.bury()
	}
}
