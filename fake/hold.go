package fake

// HoldInformers freezes the informers' caches, as a broken watch does, until release
// is called. They then get every change that they missed. Client is not affected.
func (c *Cluster) HoldInformers() (release func()) {
	var catchUp func()
	c.api.Do(func() { catchUp = c.api.HoldInformers() })
	return func() { c.api.Do(catchUp) }
}
