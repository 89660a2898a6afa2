package autoscaler_test

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

// setPolicy takes veto=APP, panic=APP, first=APP and prefer=TYPE. The first three apply to the nodes with a pod of that app.
func (s *story) setPolicy(l *line) {
	veto, panics, first, prefer := l.text("veto", ""), l.text("panic", ""), l.text("first", ""), l.text("prefer", "")
	runs := func(c autoscaler.Candidate, app string) bool {
		return app != "" && slices.ContainsFunc(c.Pods, func(pod *corev1.Pod) bool { return pod.Labels["app"] == app })
	}
	s.options.Policy = autoscaler.Policy{
		VetoRemoval: func(c autoscaler.Candidate) string {
			if runs(c, veto) {
				return veto + " runs on it"
			}
			return ""
		},
		RankRemoval: func(c autoscaler.Candidate) int {
			switch {
			case runs(c, panics):
				panic("no rank")
			case runs(c, first):
				return -1
			}
			return 0
		},
		RankGroup: func(g nodegroup.NodeGroup) int {
			if prefer != "" && strings.HasSuffix(g.ID(), prefer) {
				return -1
			}
			return 0
		},
	}
}
