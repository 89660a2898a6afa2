package service

import (
	"math/rand/v2"
	"time"

	"gonum.org/v1/gonum/stat/distuv"
)

// Queue is one first-come queue from which all the pods take items. It drops nothing.
// Two queues with one seed and one load get the same arrivals, whatever their pods.
type Queue struct {
	Shape Shape
	// Concurrency is how many items a pod works on at once.
	Concurrency int
	// Partitions is the most pods that get work, or 0 for any number.
	Partitions int
	// Slowdown is a further wait for each item.
	Slowdown time.Duration

	arrivals, speeds rand.Source
	// waiting has an entry for each step since the oldest item came.
	waiting []batch
	backlog float64
}

// batch is the items that came in one step, and how many of them are left.
type batch struct{ came, left float64 }

// Seed must be called before the first step.
func (q *Queue) Seed(seed uint64) {
	q.arrivals, q.speeds = rand.NewPCG(seed, 1), rand.NewPCG(seed, 2)
}

// PodRate is the items a second that a pod can finish: what its CPU allows, or else its concurrency.
func (q *Queue) PodRate(pod *Pod) float64 {
	cpu, w := q.cpuTime(pod), q.Shape.newWorker(pod.Cores)
	each := cpu*(w.pace+w.serial) + (q.Shape.IOWait + q.Slowdown).Seconds()
	return min(1/(cpu*w.pace), float64(q.Concurrency)/each)
}

func (q *Queue) cpuTime(pod *Pod) float64 { return q.Shape.CPUTime.Seconds() * (1 + pod.Overhead) }

// Serve adds rate items a second for the length of a step, and lets the pods work.
func (q *Queue) Serve(pods []*Pod, rate float64, step time.Duration) Measurement {
	seconds := step.Seconds()
	came := poisson(rate*seconds, q.arrivals)
	q.waiting, q.backlog = append(q.waiting, batch{came, came}), q.backlog+came

	working := pods
	if q.Partitions > 0 {
		working = pods[:min(len(pods), q.Partitions)]
	}
	var mean float64
	for _, pod := range working {
		mean += q.PodRate(pod) * seconds
	}
	// An item's time has a standard deviation equal to its mean, so the count has a variance equal to its own.
	able := poisson(mean, q.speeds)
	done := min(able, q.backlog)
	m := Measurement{Requests: int(came), Admitted: int(came)}
	for i, pod := range pods {
		if pod.Use = 0; i < len(working) && able > 0 {
			pod.Use = done / able * q.PodRate(pod) * q.cpuTime(pod)
		}
		pod.CPUSeconds += pod.Use * seconds
		m.Cores += pod.Use
	}
	m.Backlog, m.Age = q.take(done, seconds)
	return m
}

func poisson(mean float64, source rand.Source) float64 {
	if mean <= 0 {
		return 0
	}
	return distuv.Poisson{Lambda: mean, Src: source}.Rand()
}

// take removes the oldest items, and returns those that are left and the oldest one's wait.
func (q *Queue) take(items, stepSeconds float64) (backlog, age float64) {
	q.backlog -= items
	for len(q.waiting) > 0 && q.waiting[0].left <= items {
		items, q.waiting = items-q.waiting[0].left, q.waiting[1:]
	}
	if len(q.waiting) == 0 {
		return 0, 0
	}
	oldest := &q.waiting[0]
	oldest.left -= items
	return q.backlog, (float64(len(q.waiting)-1) + oldest.left/oldest.came) * stepSeconds
}
