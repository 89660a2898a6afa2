// Package scan estimates what Trimtab would save in a cluster, from its present objects and its history. It only reads.
//
// The planner is replayed for each workload by itself. The autoscaler is then replayed three times: with
// the pods as they ran, with their requests sized, and with the planner's replicas too. Each
// saving is the difference between two of those bills, so the savings add up.
package scan

import (
	"context"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/internal/scan/prices"
	"github.com/trimtab-go/trimtab/internal/scan/replay"
)

const (
	// historySteps is what kube-prometheus-stack keeps by default.
	historySteps = 10 * past.Day
	// week is the longest span that is billed, so that no weekday counts twice. The planner learns from the days before it.
	week = 7 * past.Day
)

// Input says what to scan.
type Input struct {
	// Cluster's clients are only read from.
	Cluster preset.Locator
	// Source is nil if there is no Prometheus.
	Source past.Source
	Prices prices.Table
	Now    time.Time
	// Generated labels the result as not that of a real cluster.
	Generated bool
	// Gaps are those that the caller has found.
	Gaps gap.List
	// Progress, if set, is told how far each stage has come. Calls do not overlap.
	Progress func(stage string, done, of int)
}

type scan struct {
	Input
	cluster *inventory.Cluster
	reader  *past.Reader
	// history is nil if there is none of the nodes and replicas. Otherwise the bills begin at the step first.
	history      *past.Cluster
	first, steps int
	services     []*service
}

// Run fails only if there is no bill to report, or ctx ends.
func Run(ctx context.Context, in Input) (*Result, error) {
	cluster, err := inventory.Read(ctx, in.Cluster.Client, in.Prices)
	if err != nil {
		return nil, err
	}
	s := &scan{Input: in, cluster: cluster, steps: 1}
	if s.Gaps = append(append(gap.List{}, in.Gaps...), cluster.Gaps...); in.Source != nil {
		s.readHistory(ctx)
	}
	if err := s.proposeAll(ctx); err != nil {
		return nil, err
	}
	lives, limits, fewest := s.today()
	today := prices.BillOf(lives, s.steps, past.Step)
	s.noteShrinking(today)
	stages := [3]*replay.Result{{Bill: today}}
	if !cluster.PodsUnknown {
		if stages, err = s.replayAll(ctx, replay.Input{Cluster: cluster, Limits: limits, Steps: s.steps}); err != nil {
			return nil, err
		}
	}
	result := &Result{Generated: in.Generated, ClusterID: cluster.ID, Region: cluster.Region, Prices: in.Prices.Source, Workloads: s.rows()}
	if s.history != nil {
		result.History = &Span{s.reader.Time(s.first - 1), s.reader.End}
	}
	for i, p := range cluster.Pools {
		safe := max(limits[i].Min, s.safeNodes(i, fewest[i], stages[0]))
		result.Pools = append(result.Pools, Pool{p.ID, p.Plan.ID, len(p.Nodes), limits[i].Min, limits[i].Max, safe})
	}
	s.conclude(result, today, stages)
	return result, nil
}

func (s *scan) readHistory(ctx context.Context) {
	s.reader = &past.Reader{Source: s.Source, End: s.Now.UTC().Truncate(time.Second), Steps: historySteps}
	done := s.stage("Reading the history of nodes and replicas", 1)
	s.history = s.reader.Cluster(ctx, &s.Gaps)
	if done(1); s.history == nil {
		return
	}
	if !slices.ContainsFunc(s.history.Nodes, func(node past.Node) bool { return s.cluster.PoolOf(node.Name) != nil }) {
		s.Gaps.Add(gap.NoPrometheus, "Prometheus knows none of this cluster's nodes, so it is not used. Give this cluster's own with --prometheus.")
		s.reader, s.history = nil, nil
		return
	}
	if s.steps = min(historySteps-s.history.First, week); s.steps < week {
		s.Gaps.Add(gap.ShortHistory, "Prometheus has %s of history, so a weekly peak may be missing. Sizing and scaling need a day.", past.Length(s.steps))
	}
	if s.steps > past.Day {
		s.steps -= s.steps % past.Day
	}
	s.first = historySteps - s.steps
}

// replayAll returns the results of packing, of sizing and of scaling. One that would change nothing is nil.
func (s *scan) replayAll(ctx context.Context, in replay.Input) (stages [3]*replay.Result, err error) {
	loads, count := s.loads(), 0
	for _, each := range loads {
		if each != nil {
			count++
		}
	}
	in.Done = s.stage("Replaying the autoscaler", count*s.steps)
	group, ctx := errgroup.WithContext(ctx)
	for i, each := range loads {
		if in.Loads = each; each != nil || i == 0 {
			in := in
			group.Go(func() error {
				result, err := replay.Run(ctx, in)
				stages[i] = &result
				return err
			})
		}
	}
	err = group.Wait()
	return stages, err
}

// conclude fills in the bills and the savings.
func (s *scan) conclude(result *Result, today prices.Bill, stages [3]*replay.Result) {
	last, savings := &replay.Result{Bill: today}, []*Figure{&result.Savings.Packing, &result.Savings.RightSizing, &result.Savings.Scaling}
	waited := last
	for i, stage := range stages {
		if stage != nil {
			savings[i].Dollars, last = cents(cents(last.Bill.Monthly)-cents(stage.Bill.Monthly)), stage
			if stage.Waiting > waited.Waiting {
				waited = stage
			}
		}
	}
	if waited.Waiting > 0 {
		s.Gaps.Add(gap.Unschedulable, "Pods such as those of %s found no node in %.3g%% of the replay, and no node is billed for them.",
			waited.Waiter, 100*float64(waited.Waiting)/float64(s.steps))
	}
	result.Current, result.Proposed = billOf(today), billOf(last.Bill)
	result.Blockers, result.Gaps = blockers(last.Kept), s.Gaps
	s.judge(result)
}

func billOf(bill prices.Bill) Bill {
	return Bill{Figure: Figure{Dollars: cents(bill.Monthly)}, MeanNodes: mean(bill.Nodes), Nodes: bill.Nodes, Hourly: bill.Hourly}
}

func cents(dollars float64) float64 { return float64(int64(math.Round(dollars*100))) / 100 }

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return math.Round(100*sum/float64(len(values))) / 100
}
