package nodegroup

// Limited is implemented by a [Provider] whose cloud limits the size of a
// cluster and refuses orders past that limit.
type Limited interface {
	// MaxNodes returns the most nodes that the cluster may hold, counting
	// those that no group manages, as of the last Refresh. It returns 0 if
	// the limit is unknown.
	MaxNodes() int
}

// Sharing is implemented by a [NodeGroup] that may be one of several whose limits cover
// them together. Its Limits are then its present part of those, which is safe to keep to.
// A caller that knows of Sharing is free to choose which of the groups hold up the minimum.
type Sharing interface {
	// SharedLimits returns the limits of them all, and an ID that only they return.
	SharedLimits() (id string, limits Limits)
}
