package envelope

const (
	// guardStep is the growth for a missed guard on busy pods, after each settling.
	guardStep = 1.25
	// guardGrowth ends that growth unless the miss has narrowed, since pods that fail may also spin.
	guardGrowth = 4.0
	// guardedUtilization is the share of their CPU to which pods may be shrunk where only guards have targets.
	guardedUtilization = 0.7
)

// followGuard adds replicas for a missed guard, but only while the pods are busy. Most errors have other causes.
func (s *step) followGuard(decision *Decision) {
	now := s.sample
	if now.Guard.Alone {
		least := s.Current.Replicas
		if use, known := now.CPUUse.Get(); known && s.Current.CPU > 0 {
			least = min(least, whole(1000*use/guardedUtilization/size(s.Current)))
		}
		decision.Settings.Replicas, decision.Settings.CPU = max(decision.Settings.Replicas, least), s.Current.CPU
	}
	switch ratio := now.Guard.Ratio; {
	case !now.Stable:
		return
	case ratio <= 1 || !s.busy():
		s.guarded = point{}
		return
	case s.guarded.Replicas == 0 || ratio < helpful*s.guarded.Ratio:
		s.guarded = point{Replicas: now.Ready, Ratio: ratio}
	}
	more := min(whole(guardStep*float64(now.Ready)), whole(guardGrowth*float64(s.guarded.Replicas)))
	decision.Settings.Replicas = max(decision.Settings.Replicas, now.Impaired+more)
}

// busy goes by CPU use or, without it, by what the pods have been seen to take.
func (s *step) busy() bool {
	if s.cpuKnown() {
		return s.sample.ShortOfCPU()
	}
	return s.model.Tested && s.model.Known() && s.sample.PerPod() > s.model.Proven(s.sample.Settings.CPU)
}
