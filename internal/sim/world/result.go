package world

import "math"

// Result is the score of a run. Its totals leave out the warm-up, and its minutes include it.
type Result struct {
	Name    string  `json:"-"`
	Dollars float64 `json:"dollars"`
	// ViolatedPercent is that of the worst service.
	ViolatedPercent float64 `json:"violated_percent"`
	// PodStarts counts the services' pods that became ready, and Evictions those of any pod.
	PodStarts int `json:"pod_starts"`
	Evictions int `json:"evictions"`
	// Kills counts the containers that were killed for memory, in the warm-up too.
	Kills int `json:"kills,omitempty"`
	// Settings says how the run was configured, such as which target hindsight picked.
	Settings string          `json:"-"`
	Services []ServiceResult `json:"-"`
	Minutes  []Minute        `json:"-"`
}

// Minute is one minute of the cluster.
type Minute struct {
	// Nodes is as of its last step.
	Nodes int
	// Bill is the dollars since the warm-up.
	Bill float64
}

// ServiceResult is the score of one service.
type ServiceResult struct {
	Name string `json:"-"`
	// ViolatedPercent is a share of the scored minutes.
	ViolatedPercent float64 `json:"violated_percent"`
	// SlowMinutes are those with a slow dependency, which are not scored, and SlowViolated the violated ones among them.
	SlowMinutes  int `json:"slow_dependency_minutes"`
	SlowViolated int `json:"slow_dependency_minutes_violated"`
	PodStarts    int `json:"pod_starts"`
	Kills        int `json:"kills,omitempty"`
	// PeakMemory is the most that a pod used and lived, in MiB.
	PeakMemory float64 `json:"-"`
	// PeakReplicas counts ready pods.
	PeakReplicas int             `json:"peak_replicas"`
	Settings     string          `json:"settings,omitempty"`
	Minutes      []ServiceMinute `json:"-"`
}

// ServiceMinute is one minute of a service.
type ServiceMinute struct {
	// P95 is that of its worst step, in seconds.
	P95 float64
	// Queue is the highest backlog or age, whichever is a worker's objective.
	Queue float64
	// Replicas and Cores, which are requested ones, are as of its last step and count only ready pods.
	Replicas int
	Cores    float64
	// Violated is true even if the minute is not scored.
	Violated bool
	// Slow marks a slow dependency after the warm-up.
	Slow bool
}

// Result returns the score of a run that is done.
func (r *Run) Result(name, settings string) Result {
	result := Result{
		Name: name, Settings: settings, Minutes: r.minutes, Evictions: r.evictions - r.warmUpEvictions,
		Dollars: thousandths(r.minutes[len(r.minutes)-1].Bill),
	}
	for _, s := range r.services {
		scored := s.result
		scored.ViolatedPercent = thousandths(100 * float64(s.violated) / float64(max(s.scoredMinutes, 1)))
		result.Services = append(result.Services, scored)
		result.ViolatedPercent = max(result.ViolatedPercent, scored.ViolatedPercent)
		result.PodStarts += scored.PodStarts
		result.Kills += scored.Kills
	}
	return result
}

func thousandths(x float64) float64 { return math.Round(x*1000) / 1000 }
