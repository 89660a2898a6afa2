package autoscaler

import "time"

// SetLeaseDuration shortens the Lease, which runs on real time.
func (a *Autoscaler) SetLeaseDuration(d time.Duration) { a.lease.Duration = d }
