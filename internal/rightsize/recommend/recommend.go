// Package recommend says what size a container's past use calls for. It does no I/O, and
// knows nothing of intents: when a recommendation is followed is for its caller to decide.
package recommend

import (
	"cmp"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

const (
	// Margin is what a request has above the use that it follows.
	Margin = 1.15
	// A lowered limit has more, since samples miss short peaks. Those of CPU are means over minutes.
	memoryLimitMargin = 1.5
	cpuLimitMargin    = 2.0
	// killStep multiplies the limit at which a container was killed, and leastKillStep is the least that it adds.
	killStep      = 1.5
	leastKillStep = 64 * podsize.Mi
	// leakHorizon is how long a leaking container keeps room to grow for. Its node may have none to give later.
	// The request of one that is restarted anyway keeps only restartHorizon, for a release that comes late.
	leakHorizon    = 7 * 24 * time.Hour
	restartHorizon = 24 * time.Hour
	// defaultStartTime is for a container that no probe would restart for being slow.
	defaultStartTime = 5 * time.Minute
)

// Container is one resource of one container. Amounts are millicores or bytes.
type Container struct {
	// Original is what it asks for without sizing, and Current what it has now.
	Original, Current podsize.Size
	// Min is the least request. Max bounds rises, but takes nothing from an original that is larger and needed.
	Min, Max int64
	// Guaranteed is true if its request must equal its limit.
	Guaranteed  bool
	LowerLimits bool
	// StartTime is the result of the function of that name. Only CPU needs it.
	StartTime time.Duration
}

// CPU follows a high quantile of the busiest pod's use, and is enough to start in time on a busy node.
// A limit is lowered only where the request cannot fall without it: a lower one would save nothing, and throttle.
func CPU(use Use, c Container) podsize.Size {
	// The pods have started with the original request, so that is enough.
	start := min(roundUp(1000*use.StartCPU/cmp.Or(c.StartTime, defaultStartTime).Seconds(), 1), cmp.Or(c.Original.Request, c.Max))
	c.LowerLimits = c.LowerLimits && c.Guaranteed
	return c.size(max(roundUp(1000*Margin*use.CPU, 1), start), roundUp(1000*cpuLimitMargin*use.PeakCPU, 1))
}

// Memory follows the peak. A container that leaks keeps room to go on, as far as its original request gave it that.
func Memory(use Use, c Container) podsize.Size {
	later := use.PeakMemory + use.Leak*leakHorizon.Hours()
	room := later
	if use.Restarts {
		room = use.PeakMemory + use.Leak*restartHorizon.Hours()
	}
	request := max(roundUp(Margin*use.PeakMemory, podsize.Mi), min(roundUp(room, podsize.Mi), c.Original.Request))
	return c.size(request, roundUp(memoryLimitMargin*later, podsize.Mi))
}

// AfterKill returns the memory for a container that was killed while it had the given size. It lowers nothing.
// The samples miss the last of the growth, so the limit is the best sign of what the container used.
func AfterKill(use Use, c Container, had podsize.Size) podsize.Size {
	used := float64(cmp.Or(had.Limit, max(had.Request, int64(use.PeakMemory))))
	size := podsize.Size{Request: max(c.Current.Request, min(roundUp(Margin*used, podsize.Mi), max(c.Max, c.Original.Request)))}
	if c.Current.Limit > 0 {
		size.Limit = max(c.Current.Limit, min(roundUp(max(killStep*used, used+leastKillStep), podsize.Mi), max(c.Max, c.Original.Limit)))
		if !c.Guaranteed {
			// A lowered limit goes all the way back, which takes no room. Each further step would cost another kill.
			size.Limit = max(size.Limit, c.Original.Limit)
		}
	}
	return c.withinLimit(size)
}

// size bounds a request, and gives it a limit. Use alone never takes a limit above the original:
// a cache fills whatever it is given.
func (c Container) size(request, limit int64) podsize.Size {
	size := podsize.Size{Request: min(max(request, c.Min), max(c.Max, c.Original.Request))}
	if c.Current.Limit > 0 {
		size.Limit = max(c.Current.Limit, c.Original.Limit)
		if c.LowerLimits {
			size.Limit = min(size.Limit, max(limit, size.Request))
		}
	}
	return c.withinLimit(size)
}

func (c Container) withinLimit(size podsize.Size) podsize.Size {
	if size.Limit > 0 && (c.Guaranteed || size.Request > size.Limit) {
		size.Request = size.Limit
	}
	return size
}

func roundUp(amount float64, unit int64) int64 {
	return unit * int64(math.Ceil(min(amount, 1<<60)/float64(unit)-1e-9))
}

// StartTime returns how long a container's probes let it take to start, or 0 if they set no bound.
func StartTime(container *corev1.Container) time.Duration {
	probe := cmp.Or(container.StartupProbe, container.LivenessProbe)
	if probe == nil {
		return 0
	}
	// These are the API server's defaults.
	period, failures := cmp.Or(probe.PeriodSeconds, 10), cmp.Or(probe.FailureThreshold, 3)
	return time.Duration(min(int64(probe.InitialDelaySeconds)+int64(period)*int64(failures), 3600)) * time.Second
}
