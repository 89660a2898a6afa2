package store

// HoldInformers makes the present informers keep each change back until release is called, inside Do.
func (s *Store) HoldInformers() (release func()) {
	var held []*informer
	for _, t := range s.tables {
		if t.informer != nil {
			t.informer.holds++
			held = append(held, t.informer)
		}
	}
	return func() {
		for _, i := range held {
			i.release()
		}
		held = nil
	}
}

func (i *informer) receive(c change) {
	if i.holds > 0 {
		i.backlog = append(i.backlog, c)
		return
	}
	i.apply(c)
}

func (i *informer) release() {
	if i.holds--; i.holds > 0 {
		return
	}
	// One that was dropped meanwhile stays cut off.
	if i.table.informer == i {
		for _, c := range i.backlog {
			i.apply(c)
		}
	}
	i.backlog = nil
}
