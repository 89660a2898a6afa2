package scenario

import (
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/input/cronwindow"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// These are the limits of an intent's spec.schedules.
const (
	maxWindows    = 20
	maxWindowName = 63
)

// readWindows reads a service's schedules, which have the keys of an intent's.
func readWindows(list value) (windows []world.Window) {
	for _, item := range list.list(maxWindows) {
		known := len(*item.problems)
		get := item.mapping("name", "start", "duration", "timeZone", "minReplicas", "maxReplicas")
		duration := get("duration").required().duration(time.Minute, time.Minute, 366*world.Day)
		schedule := v1alpha1.Schedule{
			Name: get("name").required().text(), Start: get("start").required().text(), Duration: duration.Round(time.Second).String(), TimeZone: get("timeZone").text(),
		}
		most := get("maxReplicas").integer(world.MaxReplicas, 0, world.MaxReplicas)
		if get("maxReplicas").given() {
			schedule.MaxReplicas = new(int32(most))
		}
		if least := get("minReplicas"); least.given() {
			schedule.MinReplicas = new(int32(least.integer(0, 0, most)))
		}
		switch times, err := cronwindow.Parse(schedule.Start, duration, schedule.TimeZone); {
		case len(*item.problems) > known:
		case err != nil:
			item.failf("%.200s", err)
		case schedule.MinReplicas == nil && schedule.MaxReplicas == nil:
			item.failf("give minReplicas, maxReplicas or both")
		case len(schedule.Name) > maxWindowName || slices.ContainsFunc(windows, func(other world.Window) bool { return other.Name == schedule.Name }):
			get("name").failf("each schedule needs a name of its own, of up to %d characters", maxWindowName)
		default:
			windows = append(windows, world.Window{Schedule: schedule, Times: times})
		}
	}
	return windows
}

// addSurges multiplies the rates during each surge. The load steps at once, as it does when a sale opens.
func (r *reader) addSurges(rates []float64, list value) []float64 {
	for _, item := range list.list(maxWindows) {
		get := item.mapping("schedule", "duration", "factor")
		steps := int(get("duration").required().duration(0, world.Step, 60*world.Day) / world.Step)
		factor, done := get("factor").required().number(1, 0, 1000), 0
		for _, start := range r.readSchedule(get("schedule")) {
			for done = max(done, start); done < min(start+steps, len(rates)); done++ {
				rates[done] *= factor
			}
		}
	}
	return rates
}
