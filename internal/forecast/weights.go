package forecast

import (
	_ "embed"
	"math"
	"sync"
)

// Weights is what a new site starts from: what other sites have taught.
type Weights struct{ net network }

//go:embed weights.bin
var shippedWeights []byte

var shipped = sync.OnceValue(func() *Weights {
	w := new(Weights)
	if err := w.UnmarshalBinary(shippedWeights); err != nil {
		return untrained(0) // the network's shape has changed, and the weights have yet to be made again
	}
	return w
})

func untrained(seed random) *Weights {
	w := new(Weights)
	for u := range hidden {
		for i := clockInputs; i < inputs; i++ {
			w.net.In[u][i] = float32((2*seed.float() - 1) * math.Sqrt(3.0/inputs))
		}
		for k := range outputs {
			w.net.Out[u][k] = float32(2*seed.float()-1) * 0.05
		}
	}
	for k := range bins {
		w.net.OutBias[k] = -2
	}
	return w
}

var (
	trainSteps = 600_000
	trainRate  = 0.005
	trainDecay = 0.0
)

// Train makes starting weights from the histories of other sites. Each counts alike, however long it is.
func Train(histories []History, seed uint64) *Weights {
	var courses [][]lesson
	for _, h := range histories {
		if c := syllabus(h); len(c) > 0 {
			courses = append(courses, c)
		}
	}
	return train(courses, random(seed))
}

func train(courses [][]lesson, r random) *Weights {
	w := untrained(random(r.next()))
	for step := 0; step < trainSteps && len(courses) > 0; step++ {
		course := courses[step%len(courses)]
		rate := float32(trainRate) * (1 - float32(step)/float32(trainSteps))
		course[r.next()%uint64(len(course))].teach(&w.net, 1<<60, rate)
		if step%256 == 0 {
			w.net.shrink(rate * 256 * float32(trainDecay))
		}
	}
	return w
}

// shrink draws the weights towards 0, so that only what holds at many sites survives.
func (net *network) shrink(by float32) {
	for u := range hidden {
		addScaled(net.In[u][:], net.In[u][:], -by)
		addScaled(net.Out[u][:], net.Out[u][:], -by)
	}
}

// syllabus returns the lessons of a history as it is, as a user of a private site would see it, and
// as accounting has it, with no word of the machine's size.
func syllabus(h History) []lesson {
	lessons := collect(h, 40_000)
	few := len(lessons) / 8

	private := h
	private.Jobs = make([]Past, len(h.Jobs))
	for i, p := range h.Jobs {
		p.Hidden = slot(p.Owner)%8 != 0
		private.Jobs[i] = p
	}
	h.Cores = 0
	return append(append(lessons, collect(private, few)...), collect(h, few/2)...)
}

// collect returns up to n lessons from the start of a history, with how each turned out.
func collect(h History, n int) []lesson {
	var lessons []lesson
	s, submissions := Replay(h, Options{})
	s.idle = true
	for e := range submissions {
		if len(lessons) == n {
			break
		}
		p := &h.Jobs[e.Job]
		s.expireClaims(p.Submit)
		j := s.newJob(p.Submit, p.Request)
		ln := lesson{Submit: p.Submit, Wait: p.Start - p.Submit, Outcome: started}
		if p.Start == NotYet {
			ln.Wait, ln.Outcome = p.End-p.Submit, withdrawn
		}
		if ln.Wait >= 0 && j.groups[ofOwner].worthALesson(p.Submit) {
			ln.features = s.view(&j).features
			clear(ln.X[:clockInputs])
			lessons = append(lessons, ln)
		}
	}
	return lessons
}
