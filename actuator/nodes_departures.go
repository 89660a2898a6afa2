package actuator

// mostDepartures is how many times in a row pods may go ahead of their successors without leaving fewer in the way.
// One failure may be chance, as the scheduler breaks ties at random.
const mostDepartures = 3

// departures follows a workload at its most replicas, whose pods must go before their successors can start.
// A successor starts small, so the scheduler may put it where it cannot grow either, and do so every time.
type departures struct {
	// inTheWay is the fewest pods that have had to move, and count is how often the replicas have fallen since.
	inTheWay, count int32
	// replicas are those that were last seen.
	replicas int32
}

// observe takes in the replicas. A departure counts once it is seen, so a failed plan uses none up.
func (d *departures) observe(replicas int32) {
	if replicas < d.replicas {
		d.count++
	}
	d.replicas = replicas
}

// allow reports whether pods may go while so many are in the way, and starts the count again if those are fewer than before.
func (d *departures) allow(inTheWay int32) bool {
	if d.inTheWay == 0 || inTheWay < d.inTheWay {
		d.inTheWay, d.count = inTheWay, 0
	}
	return d.count < mostDepartures
}
