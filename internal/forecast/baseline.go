package forecast

// recent is a site's latest waits. Only the policy grs asks for QBETS, so the model is brought up to date
// from them when it does.
type recent struct {
	Count int64
	Waits [8192]pastWait // a ring
}

type pastWait struct {
	Queue       uint16
	Limit, Wait uint32
}

func (r *recent) note(j *job) {
	r.Waits[uint64(r.Count)%uint64(len(r.Waits))] = pastWait{j.Queue, uint32(j.Limit), uint32(min(j.Start-j.Submit, maxLimit))}
	r.Count++
}

// QBETS returns the baseline model of the site.
func (s *Site) QBETS() *QBETS {
	size := int64(len(s.recent.Waits))
	for s.qbetsAt = max(s.qbetsAt, s.recent.Count-size); s.qbetsAt < s.recent.Count; s.qbetsAt++ {
		if w := s.recent.Waits[s.qbetsAt%size]; int(w.Queue) < len(s.queues) {
			r, wait := Request{Queue: s.queues[w.Queue].name, Time: seconds(int64(w.Limit))}, seconds(int64(w.Wait))
			s.qbets.Add(r, wait, wait > s.qbets.Bound(r))
		}
	}
	return &s.qbets
}
