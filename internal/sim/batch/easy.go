package batch

// backfill starts the jobs, from that index on, that fit now and leave the blocked head its start.
func (m *Machine) backfill(now int64, from int) {
	var shadow int64
	extra, firstStarted := -1, 0
	for i := from; i < len(m.waiting) && m.free > 0; i++ {
		j := m.waiting[i]
		if j.Cores > m.free {
			continue
		}
		if extra < 0 {
			shadow, extra = m.shadow(m.waiting[0])
		}
		if now+j.Limit > shadow {
			if j.Cores > extra {
				continue
			}
			extra -= j.Cores
		}
		m.start(now, j)
		if firstStarted == 0 {
			firstStarted = i
		}
	}
	if firstStarted > 0 {
		m.dropStarted(firstStarted)
	}
}

// shadow returns the earliest requested end at which head fits, and the cores that it leaves free then.
func (m *Machine) shadow(head *Job) (at int64, extra int) {
	free := m.free
	for _, j := range m.running {
		if free >= head.Cores && j.due() > at {
			break
		}
		free, at = free+j.Cores, j.due()
	}
	return at, free - head.Cores
}
