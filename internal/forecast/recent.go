package forecast

import "slices"

// recent is a site's latest waits, for the questions that are asked too seldom to keep answers ready.
type recent struct {
	Count int64
	Waits [8192]pastWait // a ring
}

type pastWait struct {
	Queue       uint16
	Width       uint8 // its class
	Lesson      bool  // it was not one of a burst
	Limit, Wait uint32
}

func (r *recent) note(j *job) {
	r.Waits[uint64(r.Count)%uint64(len(r.Waits))] = pastWait{j.Queue, uint8(widthClass(j.Cores)), j.Lesson != 0, uint32(j.Limit), uint32(min(j.Start-j.Submit, maxLimit))}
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

// Usual returns how long jobs like this one have lately waited, whatever the queue is like now. Its Seen
// counts them, and may be 0.
func (s *Site) Usual(r Request) Distribution {
	j := s.newJob(s.clock, r)
	d := Distribution{tail: 1 - Confidence}
	width, length := widthClass(j.Cores), lengthClass(j.Limit)
	var started [bins + 1]int
	for _, w := range s.recent.Waits[:min(s.recent.Count, int64(len(s.recent.Waits)))] {
		if w.Queue == j.Queue && w.Lesson && near(int(w.Width), width) && near(lengthClass(int64(w.Limit)), length) {
			bin, _ := slices.BinarySearch(edges[:], int64(w.Wait))
			started[bin]++
			d.Seen++
		}
	}
	for bin, left := 0, d.Seen; bin < bins && left > 0; bin++ {
		left -= started[bin]
		d.curve[bin] = float32(left) / float32(d.Seen)
	}
	return d
}

func near(class, other int) bool { return class-1 <= other && other <= class+1 }
