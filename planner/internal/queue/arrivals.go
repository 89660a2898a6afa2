package queue

import (
	"slices"
	"time"
)

// maxCounts bounds the history of arrivals. Beyond it, the history gets coarser.
const maxCounts = 512

// arrivals counts the items that have come, back to the oldest one that may still wait.
type arrivals []count

type count struct {
	time  time.Time
	total float64
}

func (a arrivals) total() float64 { return a[len(a)-1].total }

// add counts a rate from the last call until now, and forgets what came before oldest.
func (a arrivals) add(now time.Time, rate float64, oldest time.Time) arrivals {
	if len(a) == 0 {
		return arrivals{{time: now}}
	}
	last := a[len(a)-1]
	if !now.After(last.time) {
		return a
	}
	a = slices.Delete(a, 0, max(a.index(oldest)-1, 0))
	if len(a) >= maxCounts {
		for i := range maxCounts / 2 {
			a[i] = a[2*i]
		}
		a = append(a[:maxCounts/2], last)
	}
	return append(a, count{now, last.total + rate*now.Sub(last.time).Seconds()})
}

// since returns the items that have come since a time, unless the history is too short to tell.
func (a arrivals) since(t time.Time) (items float64, known bool) {
	at := a.index(t)
	switch {
	case len(a) == 0 || t.Before(a[0].time):
		return 0, false
	case at == len(a):
		return 0, true
	case at == 0:
		return a.total() - a[0].total, true
	}
	before, after := a[at-1], a[at]
	share := float64(t.Sub(before.time)) / float64(after.time.Sub(before.time))
	return a.total() - before.total - share*(after.total-before.total), true
}

func (a arrivals) index(t time.Time) int {
	at, _ := slices.BinarySearchFunc(a, t, func(c count, t time.Time) int { return c.time.Compare(t) })
	return at
}
