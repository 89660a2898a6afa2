package autoscaler

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaleup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

const (
	statusName    = "cluster-autoscaler-status"
	statusKey     = "status"
	statusVersion = 1
	// statusUpdated is the annotation in which monitors look for a sign of life.
	statusUpdated = "cluster-autoscaler.kubernetes.io/last-updated"
	// statusHeartbeat is how often a status that has not changed is written.
	statusHeartbeat = 5 * time.Minute
	// maxStatusBytes leaves room under the megabyte that a ConfigMap holds.
	maxStatusBytes = 900_000
)

// status is for people and their scripts. The autoscaler never reads it back.
type status struct {
	PausedBy                string
	Problem                 string
	Health                  cluster.Health
	Unschedulable, Unneeded int
	Buffer                  scaleup.Buffer
	Groups                  []decide.GroupReport
	Ignored                 []nodegroup.Ignored
	Nodes                   []verdict.Node
}

func newStatus(d *decide.Decisions, ignored []nodegroup.Ignored, cloudErr error) status {
	s := status{Health: d.Health, Unschedulable: d.Unschedulable, Unneeded: d.Unneeded, Groups: d.Groups, Ignored: ignored, Nodes: d.Verdicts, Buffer: d.Buffer}
	switch {
	case cloudErr != nil:
		s.Problem = cloudErr.Error()
	case !d.Health.Safe():
		s.Problem = verdict.Reason{Code: verdict.ClusterUnhealthy}.String()
	case len(d.Groups) == 0:
		s.Problem = "there is no node group, so no node can be bought or removed"
	}
	return s
}

func (s status) equal(other status) bool {
	return s.PausedBy == other.PausedBy && s.Problem == other.Problem && s.Health == other.Health && s.Unschedulable == other.Unschedulable && s.Unneeded == other.Unneeded &&
		s.Buffer == other.Buffer && slices.Equal(s.Groups, other.Groups) && slices.Equal(s.Ignored, other.Ignored) && slices.Equal(s.Nodes, other.Nodes)
}

func (r *reporter) writeStatus(ctx context.Context, store store, s status) error {
	now := r.clock.Now()
	s.PausedBy = r.pausedBy
	if store.readOnly || now.Sub(r.statusTime) < statusHeartbeat && s.equal(r.status) {
		return nil
	}
	updated := now.UTC().Format(time.RFC3339)
	err := store.write(ctx, document{name: statusName, key: statusKey, data: s.yaml(updated), annotations: map[string]string{statusUpdated: updated}, overwrite: true})
	if err == nil {
		r.status, r.statusTime = s, now
	}
	return err
}

// yaml is written by hand to keep the order in which a person reads it. Go's quoting is valid YAML.
func (s status) yaml(updated string) string {
	var b strings.Builder
	b.Grow(512 + 256*len(s.Groups) + 192*len(s.Nodes))
	fmt.Fprintf(&b, "version: %d\ntime: %q\n", statusVersion, updated)
	if s.PausedBy == "" {
		b.WriteString("autoscalerStatus: Running\n")
	} else {
		fmt.Fprintf(&b, "autoscalerStatus: Paused\npausedBecause: %q\n", s.PausedBy)
	}
	if s.Problem != "" {
		fmt.Fprintf(&b, "problem: %q\n", s.Problem)
	}
	health, summary := s.Health, "Healthy"
	if !health.Safe() {
		summary = "Unhealthy"
	}
	fmt.Fprintf(&b, "clusterWide:\n  health:\n    status: %s\n", summary)
	fmt.Fprintf(&b, "    nodeCounts: {ready: %d, unready: %d, booting: %d, unmatched: %d, neverJoined: %d, missing: %d}\n",
		health.Ready, health.Unready, health.Booting, health.Unmatched, health.Failed, health.Lost)
	fmt.Fprintf(&b, "  unschedulablePods: %d\n  unneededNodes: %d\nnodeGroups:\n", s.Unschedulable, s.Unneeded)
	for _, g := range s.Groups {
		fmt.Fprintf(&b, "- name: %q\n  size: %d\n  usable: %d\n  minSize: %d\n  maxSize: %d\n  hourlyCost: %.4f\n",
			g.ID, g.Size, g.Usable, g.Limits.Min, g.Limits.Max, g.HourlyCost)
		if !g.Backoff.Until.IsZero() {
			fmt.Fprintf(&b, "  backoff: {until: %q, reason: %q}\n", g.Backoff.Until.UTC().Format(time.RFC3339), g.Backoff.Reason)
		}
	}
	writeBufferStatus(&b, s.Buffer)
	if len(s.Ignored) > 0 {
		b.WriteString("ignored:\n")
	}
	for _, set := range s.Ignored {
		fmt.Fprintf(&b, "- {id: %q, nodes: %d, reason: %q}\n", set.ID, set.Nodes, set.Reason)
	}
	b.WriteString("nodes:\n")
	for i, n := range s.Nodes {
		if b.Len() > maxStatusBytes {
			fmt.Fprintf(&b, "nodesLeftOut: %d\n", len(s.Nodes)-i)
			break
		}
		fmt.Fprintf(&b, "- name: %q\n  group: %q\n  instance: %q\n  reason: %s\n  message: %q\n", n.Name, n.Group, n.Instance, n.Reason.Code, n.Reason.String())
	}
	return b.String()
}
