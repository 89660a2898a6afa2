package scan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/internal/scan/propose"
)

// readers is how many workloads are read at once. Prometheus runs 20 queries at a time, and has other users.
const readers = 4

// service is a workload with a row in the report. Its history is dropped once it has been summed up.
type service struct {
	*inventory.Workload
	propose.Proposal
	// ran is nil if the replicas have no history.
	ran []int32
	// room and sizedRoom are what its pods need of a node, before and after sizing. Each is nil if that is their template.
	room, sizedRoom *corev1.PodSpec
	// covered is the history of its use.
	covered time.Duration
	metrics string
	latency *Latency
	gaps    gap.List
}

func (s *scan) proposeAll(ctx context.Context) error {
	for _, w := range s.cluster.Workloads {
		each := &service{Workload: w, ran: s.history.Replicas(w)}
		if w.IsListed() && (len(w.Pods) > 0 || w.HPA != nil || each.ran != nil && slices.Max(each.ran) > 0) {
			s.services = append(s.services, each)
		}
	}
	done := s.stage("Reading each workload's history, and replaying the planner", len(s.services))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, each := range s.services {
		group.Go(func() error {
			defer done(1)
			return s.propose(ctx, each)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	s.sumUpGaps()
	return nil
}

func (s *scan) propose(ctx context.Context, each *service) (err error) {
	in := &propose.Input{Workload: each.Workload, Ran: each.ran, LimitRanges: s.cluster.LimitRanges, Budgets: s.cluster.Budgets}
	if s.reader != nil {
		in.Start, in.Past = s.reader.Time(0), s.reader.Use(ctx, each.Workload)
	}
	if s.reader != nil && propose.MayScale(each.Workload, each.ran) {
		target, err := s.Cluster.Locate(ctx, each.Workload.Workload, []labels.Set{each.Template.Labels})
		for _, pod := range each.Pods {
			target.Pods = append(target.Pods, pod.Name)
		}
		if s.reader.Requests(ctx, target, &in.Past); err != nil && in.Past.Preset == "" {
			in.Past.Gaps.Add(gap.Permission, "its requests may have been missed: %v", err)
		}
	}
	if each.Proposal, err = propose.For(ctx, in); err != nil {
		return err
	}
	each.metrics, each.gaps = in.Past.Preset, in.Past.Gaps
	for _, use := range in.Past.Use {
		each.covered = max(each.covered, use.CPUHistory)
	}
	if len(in.Past.Use) > 0 && each.covered < 24*time.Hour {
		each.gaps.Add(gap.ShortHistory, "it has %s of history, and sizing needs a day", past.Length(int(each.covered/past.Step)))
	}
	each.findRoom(in.Past.Use)
	if found := each.Latency; found != nil {
		const minutes = int(past.Step / time.Minute)
		missed, possible := found.Missed(&in.Past, each.ran, each.Replicas, s.first)
		each.latency = &Latency{each.Spec.Objectives[0].Value, cents(found.PerPod), minutes * missed, minutes * possible}
	}
	return ctx.Err()
}

// sumUpGaps gives the report one gap for each cause that workloads have.
func (s *scan) sumUpGaps() {
	var first gap.List
	counts := map[gap.Cause]int{}
	for _, each := range s.services {
		for i, found := range each.gaps {
			if _, counted := each.gaps[:i].First(found.Cause); counted {
				continue
			}
			if counts[found.Cause]++; counts[found.Cause] == 1 {
				first.Add(found.Cause, "%s: %s.", each.Workload, found.Message)
			}
		}
	}
	for _, found := range first {
		if more := counts[found.Cause] - 1; more > 0 {
			found.Message += fmt.Sprintf(" Workloads with a like cause: %d more.", more)
		}
		s.Gaps = append(s.Gaps, found)
	}
}

func (s *scan) rows() []Workload {
	rows := make([]Workload, len(s.services))
	for i, each := range s.services {
		row := Workload{
			Kind: each.Kind, Namespace: each.Namespace, Name: each.Name, Metrics: each.metrics,
			Latency: each.latency, Intent: each.Spec, Notes: each.Notes, Confidence: each.confidence(),
		}
		if each.HPA != nil {
			row.HPA = each.HPA.Name
		}
		row.Current.Cores, row.Current.Memory = inventory.Requests(&each.Template.Spec)
		row.Current.Replicas = slices.Repeat([]float64{float64(len(each.Pods))}, s.steps)
		if each.ran != nil {
			row.Current.Replicas = floats(each.ran[s.first:])
		}
		if row.Proposed = row.Current; each.Sized != nil {
			row.Proposed.Cores, row.Proposed.Memory = inventory.Requests(each.Sized)
		}
		if each.Replicas != nil {
			row.Proposed.Replicas = floats(each.Replicas[s.first:])
		}
		row.Current.MeanReplicas, row.Proposed.MeanReplicas = mean(row.Current.Replicas), mean(row.Proposed.Replicas)
		for _, found := range each.gaps {
			row.Notes = append(row.Notes, found.Message)
		}
		rows[i] = row
	}
	return rows
}

func floats(counts []int32) []float64 {
	values := make([]float64, len(counts))
	for i, count := range counts {
		values[i] = float64(count)
	}
	return values
}
