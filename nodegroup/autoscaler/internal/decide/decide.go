// Package decide runs the phases of a scan in order. Like them it does no I/O and
// reads no clock, so the same inputs and outcomes always give the same decisions.
//
//	cluster    what state each node is in, and what blocks its drain
//	placement  which pods and reservations have which room
//	scaleup    which nodes to buy
//	scaledown  which nodes to drain or delete
//	quote      what room a planner is offered
//
// Each phase takes what the earlier ones returned, and keeps a History of its own.
package decide

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/backoff"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/quote"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaledown"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaleup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// Input is all that one scan knows.
type Input struct {
	cluster.Input
	// Reservations are sorted from the highest priority down.
	Reservations []*placement.ReservationSpec
	// UnreadReservation names a stored reservation of a newer version, if there is one.
	UnreadReservation string
}

// Decisions are what one scan should do, and what it has to say. They are plain data.
type Decisions struct {
	// Purchases must not be sent until the Decider's state has been saved.
	Purchases []scaleup.Purchase
	// SpareEvictions are spare pods to evict, so that other workloads' pods can run.
	SpareEvictions []*corev1.Pod
	// Steering changes which nodes the scheduler prefers. It comes before the removals.
	Steering []marks.Steer
	Removals []scaledown.Removal
	Notices  []verdict.Notice

	Health   cluster.Health
	Groups   []GroupReport
	Verdicts []verdict.Node
	Buffer   scaleup.Buffer
	// Unschedulable is how many pods the scheduler has found no node for, spare and expendable ones aside.
	Unschedulable int
	// Unneeded is how many nodes the cluster could do without.
	Unneeded int
	// Again, unless it is zero, is how soon a scan could take the work under way further.
	Again time.Duration
}

// GroupReport is a group's size before the scan's purchases.
type GroupReport struct {
	ID         string
	Limits     nodegroup.Limits
	Size       int
	Usable     int
	HourlyCost float64
	// Backoff is zero unless the group is not being bought from.
	Backoff backoff.Backoff
}

// Outcome is what came of acting on a scan's decisions.
type Outcome struct {
	// Orders has a result for each purchase that was sent.
	Orders []scaleup.Result
	// Refusals are the machines that the provider would not delete.
	Refusals []Refusal
}

// Refusal is a deletion that the provider refused.
type Refusal struct {
	Instance nodegroup.InstanceID
	At       time.Time
	Why      string
}

// Decider makes one leader's decisions, scan after scan. It is not safe for concurrent use.
type Decider struct {
	machines  *cluster.History
	placement *placement.History
	orders    *scaleup.History
	removals  *scaledown.History

	// unsettled is the last scan's scale-up until its outcome is recorded, or nil if it bought nothing.
	unsettled *scaleup.Plan
	quoter    *quote.Quoter
}

// New returns the Decider of a first start.
func New() *Decider { return newDecider(storedState{}) }

// Decide works out one scan.
func (d *Decider) Decide(in *Input) *Decisions {
	view := cluster.Observe(&in.Input, d.removals.Replacing(), d.machines)
	placed := placement.Place(view, in.Reservations, d.placement)
	layout, lead := placed.Layout, d.machines.Lead()

	up := scaleup.Decide(layout, placed.Unplaced, d.orders)
	d.placement.RememberGrants(layout)
	disruptions := cluster.Disruptions{}
	spare := placement.SpareEvictions(layout, disruptions)

	restore := layout.CountSuccessors()
	down := scaledown.Decide(scaledown.Input{
		Layout: layout, NeedsSteering: placed.NeedsSteering, Disruptions: disruptions, UnreadReservation: in.UnreadReservation,
		Buying: len(up.Purchases) > 0, BoughtFor: up.BoughtFor, Options: up.Options(d.orders, false), Limits: up.Limits(), Lead: lead,
		Buffer: up.Buffer.Kept(), BufferBought: up.Buffer.Bought, PodsWaitForLimit: up.PodsWaitForLimit,
	}, d.removals)
	restore()
	for _, n := range down.Replaced {
		n.Replaced = true
	}
	for _, r := range down.Replacements {
		up.AddReplacement(r.Group, r.Incoming, r.Why)
	}

	if d.unsettled = nil; len(up.Purchases) > 0 && !in.DryRun {
		d.unsettled = up
		d.machines.BeginOrders(in.Now)
	}
	if !in.CloudUnreachable {
		d.forget(in.Now)
	}
	d.quoter = quote.New(layout, down.Draining, up.Supply(d.orders), lead)
	decisions := &Decisions{
		Purchases: up.Purchases, SpareEvictions: spare, Steering: down.Steering, Removals: down.Removals,
		Notices: slices.Concat(placed.Notices, up.Notices),
		Health:  view.Health, Groups: d.reportGroups(view, down.Draining), Verdicts: down.Verdicts, Buffer: up.Buffer,
		Unschedulable: placed.Unschedulable, Unneeded: down.Unneeded, Again: down.Again,
	}
	if in.Paused {
		decisions.pause(view)
	}
	return decisions
}

// Record takes the outcome of the last scan's decisions. It may come in parts, so that quotes need
// not wait for the removals. The first part must have every order: any that it lacks was never sent.
func (d *Decider) Record(outcome Outcome) {
	if up := d.unsettled; up != nil {
		d.removals.AddReplacements(up.Settle(outcome.Orders, d.orders, d.machines))
		d.machines.EndOrders()
		d.quoter.SetSupply(up.Supply(d.orders))
		d.unsettled = nil
	}
	for _, refusal := range outcome.Refusals {
		if machine := d.machines.Machine(refusal.Instance); machine != nil {
			machine.RemovalFailed(refusal.At, refusal.Why)
		}
	}
}

// Quoter returns the last scan's, or nil. It may be used during a later call of Decide, but not during one of Record.
func (d *Decider) Quoter() *quote.Quoter { return d.quoter }

func (d *Decider) forget(now time.Time) {
	d.machines.Forget(now)
	d.placement.Forget()
	d.orders.Forget(now)
	d.removals.Forget(now)
}

func (d *Decider) reportGroups(view *cluster.View, draining []*placement.Node) []GroupReport {
	reports := make([]GroupReport, len(view.Groups))
	for i, g := range view.Groups {
		size := len(g.Instances)
		reports[i] = GroupReport{ID: g.ID, Limits: g.Limits, Size: size, HourlyCost: float64(size) * g.Template.HourlyCost, Backoff: d.orders.Backoff(view.Now, g.ID)}
		for _, n := range g.Nodes {
			if n.State == cluster.Usable {
				reports[i].Usable++
			}
		}
	}
	for _, n := range draining {
		if n.State == cluster.Usable {
			reports[n.Group.Index].Usable--
		}
	}
	return reports
}
