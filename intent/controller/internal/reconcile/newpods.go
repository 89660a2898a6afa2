package reconcile

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/newpods"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
)

// observeNewPods tells the admitted template of the chosen sizes, and of whether new pods start at them.
// Quotas, quotes and drains then count a new pod as it will really be.
func (p *pass) observeNewPods() {
	admitted, w := &p.target.admitted, p.workload
	if admitted.SetSizes(nil, nil); !p.spec.Sizing.Enabled() {
		p.target.reach = newpods.Reach{}
		return
	}
	own := &admitted.Pod().Spec
	var start *corev1.PodSpec
	if sizes, ok := newpods.Of(p.spec, &p.status.Current, p.parts.Policy); ok {
		chosen := sizes.Apply(own, p.parts.Caches.LimitRanges(w.Namespace))
		obstacle := p.target.reach.Observe(p.parts.Webhook(w.Namespace, w.Template.Labels), w.Pods, p.result.Time)
		p.result.NewPods = &status.NewPods{Obstacle: obstacle, Excess: newpods.Excess(own, chosen, len(w.Pods))}
		if obstacle == (newpods.Obstacle{}) {
			start = chosen
		}
	} else {
		p.target.reach = newpods.Reach{}
	}
	admitted.SetSizes(start, newpods.Running(own, p.status.Current.Sizing, w.Workload))
}
