package cluster

import "time"

// InWindow reports whether voluntary disruption is allowed at a time. It knows only the present or next window.
func (v *View) InWindow(t time.Time) bool { return len(v.Windows) == 0 || v.window.Contains(t) }

// WindowOpens is the first time, from now on, at which voluntary disruption is allowed.
func (v *View) WindowOpens() time.Time {
	if v.window.Start.After(v.Now) {
		return v.window.Start
	}
	return v.Now
}
