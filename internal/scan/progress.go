package scan

import "sync"

// stage reports that a stage has begun, and returns the function that adds to its work done. That is safe for concurrent use.
func (s *scan) stage(name string, of int) func(more int) {
	if s.Progress == nil || of == 0 {
		return func(int) {}
	}
	var mu sync.Mutex
	done := 0
	s.Progress(name, 0, of)
	return func(more int) {
		mu.Lock()
		defer mu.Unlock()
		done += more
		s.Progress(name, done, of)
	}
}
