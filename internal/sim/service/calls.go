package service

import "math"

// replies holds equally likely latencies of a service's last busy step. A failure is infinite.
type replies [512]float32

// fill takes the requests that are missing from completed as failures.
func (r *replies) fill(completed *histogram, requests int) {
	perSlot := float64(requests) / float64(len(r))
	slot, seen := 0, 0.0
	for i, count := range completed {
		if count == 0 {
			continue
		}
		seen += float64(count)
		middle := float32(lowerEdge(i)+lowerEdge(i+1)) / 2
		for ; slot < len(r) && (float64(slot)+0.5)*perSlot <= seen; slot++ {
			r[slot] = middle
		}
	}
	for ; slot < len(r); slot++ {
		r[slot] = float32(math.Inf(1))
	}
}

type call struct {
	replies    *replies
	perRequest float64
}

// Call makes each request wait for perRequest calls to another service, one after
// another. A fraction is a chance. In each step the callee must be served first.
func (s *Service) Call(callee *Service, perRequest float64) {
	if callee.replies == nil {
		callee.replies = &replies{}
	}
	s.calls = append(s.calls, call{callee.replies, perRequest})
}

// callOthers returns the seconds that a request's calls take, or infinity if one fails.
func (s *Service) callOthers(random generator) (seconds float64) {
	for _, c := range s.calls {
		for left := c.perRequest; left > 0; left-- {
			if bits := random.next(); float64(bits>>32)/(1<<32) < left {
				seconds += float64(c.replies[bits%uint64(len(c.replies))])
			}
		}
	}
	return seconds
}
