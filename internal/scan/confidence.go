package scan

import (
	"fmt"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/past"
)

func lower(a, b Confidence) Confidence {
	order := []Confidence{None, Low, Medium, High}
	return order[min(slices.Index(order, a), slices.Index(order, b))]
}

// ofHistory is high for a week, less an hour for samples that are lost in any cluster.
func ofHistory(steps int) Confidence {
	switch {
	case steps >= week-past.Hour:
		return High
	case steps >= past.Day:
		return Medium
	}
	return Low
}

// confidence is that of the workload's proposed size and replicas. Replicas rest on a model, so they are never high.
func (s *service) confidence() Confidence {
	switch level := ofHistory(int(s.covered / past.Step)); {
	case s.Replicas != nil:
		return lower(level, Medium)
	case s.Sized != nil || s.covered >= 24*time.Hour:
		return level
	}
	return None
}

// doubt lowers a figure's confidence if there is a gap with one of the causes, and names it.
func (s *scan) doubt(figure *Figure, most Confidence, causes ...gap.Cause) {
	if found, ok := s.Gaps.First(causes...); ok && lower(figure.Confidence, most) != figure.Confidence {
		figure.Confidence, figure.Basis = most, figure.Basis+"; see "+string(found.Cause)
	}
}

// judge gives every figure its confidence and its basis.
func (s *scan) judge(r *Result) {
	set := func(figure *Figure, level Confidence, format string, args ...any) {
		figure.Confidence, figure.Basis = level, fmt.Sprintf(format, args...)
	}
	current, packing, sizing, scaling := &r.Current.Figure, &r.Savings.Packing, &r.Savings.RightSizing, &r.Savings.Scaling
	if s.history == nil {
		set(current, Low, "the nodes that run now, for a whole month")
		set(packing, Low, "the pods that run now, on the nodes that they need")
	} else {
		set(current, ofHistory(s.steps), "the nodes as they ran over %s", past.Length(s.steps))
		set(packing, ofHistory(s.steps), "the same pods and replicas, on the nodes that they need")
	}
	s.doubt(current, Low, gap.ClusterShrank)
	s.doubt(current, Medium, gap.HistoryGap, gap.UnpricedNode)
	s.doubt(packing, Low, gap.Unschedulable, gap.NoRequests, gap.ClusterShrank)
	s.doubt(packing, Medium, gap.HistoryGap, gap.UnpricedNode, gap.LowRequests, gap.Permission, gap.Unreadable)
	if s.history != nil && s.history.Requests == nil {
		s.doubt(packing, Medium, gap.NoSeries)
	}

	var measured, sized, scaled, timed int
	least := High
	for _, each := range s.services {
		if each.covered >= 24*time.Hour {
			measured++
		}
		if each.Sized != nil {
			sized, least = sized+1, lower(least, ofHistory(int(each.covered/past.Step)))
		}
		if each.Replicas != nil {
			scaled++
		}
		if each.Latency != nil {
			timed++
		}
	}
	set(sizing, lower(least, packing.Confidence), "requests that follow use, in %d of %d workloads", sized, len(s.services))
	if measured == 0 {
		set(sizing, None, "needs a day of cAdvisor's series in Prometheus")
	}
	set(scaling, lower(Medium, packing.Confidence), "replicas planned for a p95 (%d) or an HPA's CPU target (%d)", timed, scaled-timed)
	if scaled == 0 {
		set(scaling, None, "needs a day of history, and request metrics or an HPA on CPU")
	}
	if s.cluster.PodsUnknown {
		for _, figure := range []*Figure{packing, sizing, scaling} {
			set(figure, None, "needs the pods")
		}
	}
	set(&r.Proposed.Figure, packing.Confidence, "the real planner and autoscaler, replayed")
	for _, figure := range []*Figure{sizing, scaling} {
		if figure.Dollars != 0 {
			r.Proposed.Confidence = lower(r.Proposed.Confidence, figure.Confidence)
		}
	}
}
