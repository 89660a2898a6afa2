package world

import (
	"math"

	"github.com/trimtab-go/trimtab/internal/sim/service"
)

// Fleet is what a run holds during one step.
type Fleet struct {
	// Ready are the pods that serve.
	Ready []*service.Pod
	// Nodes counts those that are billed, booting ones too.
	Nodes int
	// Bill is the dollars for every hour that has started by the end of the step, warm-up included.
	Bill float64
}

// Minute is one minute of a run.
type Minute struct {
	// P95 is that of its worst step, in seconds.
	P95 float64
	// Replicas, Cores and Nodes are as of its last step, and count only ready pods.
	Replicas int
	Cores    float64
	Nodes    int
	// Bill is the dollars since the warm-up.
	Bill     float64
	Violated bool
}

// Result is the score of a run.
type Result struct {
	Name            string  `json:"-"`
	Dollars         float64 `json:"dollars"`
	ViolatedPercent float64 `json:"violated_percent"`
	// Settings says how the run was configured, such as which target hindsight picked.
	Settings string `json:"-"`
	// Minutes includes the warm-up.
	Minutes []Minute `json:"-"`
}

// Run serves a world's requests and keeps the score. Its caller supplies the pods.
type Run struct {
	world   *World
	service *service.Service
	step    int

	minutes       []Minute
	requests, bad int
	worstP95      float64
	violated      int
	warmUpBill    float64
}

// Start begins a run. Every run of one world gets the same requests.
func (w *World) Start() *Run {
	return &Run{
		world:   w,
		service: service.New(w.Service, w.Objective, w.Seed),
		minutes: make([]Minute, 0, len(w.Rates)/StepsPerMinute),
	}
}

// Step is the number of steps that have been served.
func (r *Run) Step() int { return r.step }

// Done reports whether every step has been served.
func (r *Run) Done() bool { return r.step == len(r.world.Rates) }

// Violated is the number of minutes violated so far, after the warm-up.
func (r *Run) Violated() int { return r.violated }

// Serve plays the next step.
func (r *Run) Serve(fleet Fleet) service.Measurement {
	r.service.SetCPUTime(r.world.CPUTime(r.step))
	measured := r.service.Serve(fleet.Ready, r.world.Rates[r.step], Step)
	r.requests += measured.Requests
	r.bad += measured.Bad
	if measured.Requests > 0 {
		r.worstP95 = max(r.worstP95, measured.P95)
	}
	r.step++
	if r.step%StepsPerMinute == 0 {
		r.closeMinute(fleet)
	}
	return measured
}

func (r *Run) closeMinute(fleet Fleet) {
	minute := Minute{
		P95: r.worstP95, Replicas: len(fleet.Ready), Nodes: fleet.Nodes,
		Violated: float64(r.bad) > BadShare*float64(r.requests),
	}
	for _, pod := range fleet.Ready {
		minute.Cores += pod.Cores
	}
	if r.step <= r.world.WarmUp {
		r.warmUpBill = fleet.Bill
	} else if minute.Violated {
		r.violated++
	}
	minute.Bill = fleet.Bill - r.warmUpBill
	r.minutes = append(r.minutes, minute)
	r.requests, r.bad, r.worstP95 = 0, 0, 0
}

// Result returns the score of a run that is done.
func (r *Run) Result(name, settings string) Result {
	return Result{
		Name: name, Settings: settings, Minutes: r.minutes,
		Dollars:         thousandths(r.minutes[len(r.minutes)-1].Bill),
		ViolatedPercent: thousandths(100 * float64(r.violated) / float64(r.world.ScoredMinutes())),
	}
}

func thousandths(x float64) float64 { return math.Round(x*1000) / 1000 }
