package preset

// Bounds returns the finite bounds of the buckets in milliseconds, in rising order. Never modify them.
func (h Histogram) Bounds() []float64 { return h.bounds }
