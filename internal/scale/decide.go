// Package scale makes the node autoscaler's decisions. It does no I/O and reads
// no clock: the same Input and Memory always give the same Decisions.
//
// A scan builds one picture of who is to have which room, in this order:
//
//  1. DaemonSets and running ordinary pods stay where they are.
//  2. Each reservation is seated on its running pods. Its other pods are spare, and left out.
//  3. Pods of draining nodes, then waiting pods, take the room that is free.
//  4. What is left of each reservation follows, by priority.
//  5. Nodes are bought for the rest. If none can be, higher priorities displace lower ones.
//
// Nodes that the picture can do without are then drained, and quotes are read off it.
package scale

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/internal/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// scan is the work of one call to Decide.
type scan struct {
	*Input
	memory *Memory
	out    *Decisions

	snapshot   *fit.Snapshot
	groups     []*group
	nodes      []*node // unmanaged first, then from oldest to newest
	strangers  []*node // those that are not managed
	byName     map[string]*node
	byInstance map[nodegroup.InstanceID]*node
	byRoom     map[*fit.Node]*node
	holders    []*holder
	budgets    []budget
	notes      []classNotes // by Class.Slot

	// size and hourlyCost count towards the limits, with this scan's purchases.
	size       int
	hourlyCost float64
	lastAdded  time.Time
	// frozen, if it has a code, is why nothing may be bought or removed.
	frozen Reason
	// paused is true if nothing may be bought until an earlier order shows in the cloud's lists.
	paused bool
	// unmet is true if any pod waits for something that a scan could buy.
	unmet bool
	// turns are the controllers that lose a system pod in this scan.
	turns map[types.UID]bool
	// serving is how many ready pods each controller has, less those that this scan evicts.
	serving map[types.UID]int
	// tight is true if the scheduler might not find room for the pods of the draining nodes by itself.
	tight bool
	// cleared, unless it is nil, is how many of each cohort a steered drain may evict now.
	cleared map[*census.Cohort]int
}

type group struct {
	Group // with the Template that its real nodes have taught, once the picture is begun
	nodes []*node
	// size counts every machine, and staying those that hold up the group's minimum.
	size, staying int
}

// state is where a machine is in its life.
type state uint8

const (
	usable   state = iota
	upcoming       // ordered, and still within its time to become usable
	planned        // to be ordered by this scan
	unready
	failed // never became usable
	lost   // has no node, and may have had one
	draining
	deleting
	foreign // not ours to count on or to touch
)

// node is a machine, a Kubernetes node, or both.
type node struct {
	name     string
	index    int          // in scan.nodes
	object   *corev1.Node // nil until it registers
	group    *group       // nil if it is not managed
	instance nodegroup.Instance
	record   *machine // nil if it is not managed
	state    state
	ready    bool
	drain    Drain
	reason   Reason

	room    *fit.Node // nil if the scheduler will never see it
	cohorts []*census.Cohort
	// tenants are the pods that the picture gives room to, DaemonSets aside.
	tenants []tenant
	// lodgers run here, but have no claim on the room.
	lodgers    []lodger
	releasedBy []*holder
	// homeless is a pod of a draining node that no longer fits anywhere else.
	homeless *corev1.Pod

	// replaced and replacement are the two sides of the consolidation under way.
	replaced, replacement bool

	// These are passed on to a planned node's record, once it has an instance.
	boughtFor []fit.Batch
	incoming  []route
	// refill is true for a planned node that replaces a dead machine.
	refill bool
}

// open reports whether pods can count on the node, now or when it arrives.
func (n *node) open() bool {
	return n.room != nil && (n.state == usable && !n.object.Spec.Unschedulable || n.state == upcoming || n.state == planned)
}

// staying reports a node that has arrived and is not leaving. One that is on its way may never come.
func (n *node) staying() bool { return n.state == usable || n.state == unready }

func (n *node) groupID() string {
	if n.group == nil {
		return ""
	}
	return n.group.ID
}

// classNotes is what a scan finds out about a class of pods.
type classNotes struct {
	holder  *holder
	budget  *budget
	budgets int
	// expectedOn are the nodes where its waiting pods have been given room.
	expectedOn []*node
}

// Decide works out one scan, and updates the memory.
func Decide(in *Input, memory *Memory) *Decisions {
	memory.scans++
	s := &scan{Input: in, memory: memory, out: &Decisions{}, notes: make([]classNotes, in.Pods.Slots())}
	s.survey()
	s.noteConsolidation()
	s.forgetRoutes()
	s.noteBudgets()
	s.noteHolders()
	s.seat()
	s.grow()
	s.yield()
	s.steer()
	s.advanceDrains()
	s.removeAbsent()
	s.shrink()
	s.consolidate()
	s.report()
	s.out.Book = &Book{scan: s}
	if !in.CloudUnreachable {
		memory.forget(in.Now)
	}
	return s.out
}

func (s *scan) report() {
	s.out.Verdicts = make([]Verdict, 0, len(s.nodes))
	for _, n := range s.nodes {
		if n.state != planned {
			s.out.Verdicts = append(s.out.Verdicts, Verdict{n.name, n.groupID(), n.instance.ID, n.reason})
		}
	}
	s.out.Groups = make([]GroupReport, len(s.groups))
	for i, g := range s.groups {
		report := GroupReport{ID: g.ID, Limits: g.Limits, Size: len(g.Instances), Backoff: s.memory.backoff(s.Now, g.ID)}
		report.HourlyCost = float64(report.Size) * g.Template.HourlyCost
		for _, n := range g.nodes {
			if n.state == usable {
				report.Usable++
			}
		}
		s.out.Groups[i] = report
	}
}
