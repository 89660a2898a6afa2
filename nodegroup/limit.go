package nodegroup

// Limited is implemented by a [Provider] whose cloud limits the size of a
// cluster and refuses orders past that limit.
type Limited interface {
	// MaxNodes returns the most nodes that the cluster may hold, counting
	// those that no group manages, as of the last Refresh. It returns 0 if
	// the limit is unknown.
	MaxNodes() int
}
