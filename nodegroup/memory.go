package nodegroup

import "errors"

// ErrNewerVersion is returned by Memory.Restore for data from a later release.
var ErrNewerVersion = errors.New("stored by a newer version")

// Memory is a Provider that knows things which the cloud does not keep, such as the
// labels of a group that has no machine left. The autoscaler keeps them in Kubernetes,
// so that a restart or a new leader buys the same nodes. Neither method does I/O.
type Memory interface {
	// Save returns what is to be kept, as versioned text, or nil if nothing is. It is called
	// at every scan, and gives equal bytes until something changes. Never modify them.
	Save() ([]byte, error)
	// Restore runs after a successful Refresh, whose findings it does not override. It may change
	// the groups, so Refresh follows it. On an error it changes nothing; if that wraps
	// ErrNewerVersion, the stored data is never overwritten.
	Restore(data []byte) error
}
