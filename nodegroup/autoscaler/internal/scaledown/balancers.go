package scaledown

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
)

// exclude has a removal take its node out of load balancers, if that is yet to be done and cuts no pod off.
func (p *pass) exclude(n *node, removal *Removal) {
	if (removal.Drain.Excluded.IsZero() || !marks.IsExcluded(n.Object)) && !p.servesLocally(n) {
		removal.Exclude, removal.Drain.Excluded = true, p.drainStart()
	}
}

// servesLocally reports whether a node has yet to lose a pod that load balancers may reach through no other node.
func (p *pass) servesLocally(n *node) bool {
	balancers := p.view.LoadBalancers
	if p.local == nil {
		p.local = map[*census.Class]bool{}
		for _, selector := range balancers.Local {
			for class := range p.view.Pods.Select(selector) {
				p.local[class] = true
			}
		}
	}
	return n.Ready && p.hasPodsToEvict(n, func(class *census.Class) bool { return !balancers.Current || p.local[class] })
}

// hasPodsToEvict reports whether a node's drain has yet to evict a pod of a class that passes a test.
func (p *pass) hasPodsToEvict(n *node, test func(*census.Class) bool) bool {
	return slices.ContainsFunc(n.Cohorts, func(c *census.Cohort) bool {
		return cluster.MustLeave(c.Class) && test(c.Class) &&
			slices.ContainsFunc(c.Pods, func(pod *corev1.Pod) bool { return !goesWithNode(p.view, n, c.Class, pod) })
	})
}

// leftBalancers reports whether load balancers have had their time to drop a draining node.
func (p *pass) leftBalancers(drain marks.Drain) bool {
	return !drain.Excluded.IsZero() && !p.view.Now.Before(drain.Excluded.Add(p.view.LoadBalancers.UsualWait()))
}
