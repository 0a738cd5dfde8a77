package forecast

import (
	_ "embed"
	"math"
	"slices"
	"sync"

	"github.com/berth/berth/internal/forecast/matrix"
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
	fill := func(rows []matrix.Row, spread float64) {
		for i := range rows {
			for u := range width {
				rows[i][u] = float32((2*seed.float() - 1) * spread)
			}
		}
	}
	fill(w.net.in()[exactInputs:], math.Sqrt(3.0/inputs))
	fill(w.net.middle(), 0.1)
	fill(w.net.out(), 0.05)
	for k := range bins {
		w.net.out()[0][k] = -2
	}
	return w
}

const (
	trainSteps = 600_000
	maxPasses  = 20    // over a short history
	trainRate  = 0.005 // at first; it falls to nothing
	// trainDecay draws the weights towards 0, so that only what holds at many sites survives.
	trainDecay = 0.002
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
	local := make([]quirks, len(courses)) // left behind, with what is peculiar to each site
	steps := 0
	for _, c := range courses {
		steps = min(steps+maxPasses*len(c), trainSteps)
	}
	for step := range steps {
		course := courses[step%len(courses)]
		rate := trainRate * (1 - float32(step)/float32(steps))
		course[r.next()%uint64(len(course))].teach(&w.net, &local[step%len(courses)], 1<<60, rate, &r)
		if step%256 == 0 {
			w.net.blend(1-rate*256*trainDecay, &w.net, 0)
		}
	}
	return w
}

// syllabus returns the lessons of a history as it is, as a user of a private site would see it, as
// accounting has it, with no word of the machine's size, and as it looks to one who has just arrived.
func syllabus(h History) []lesson {
	lessons := collect(h, 0, 40_000)
	few := len(lessons) / 8

	private, unsized := h, h
	private.Jobs = slices.Clone(h.Jobs)
	for i := range private.Jobs {
		private.Jobs[i].Hidden = slot(h.Jobs[i].Owner)%8 != 0
	}
	unsized.Cores = 0

	const visit = 25 // lessons
	for i := range few / visit {
		at := lessons[8*visit*i].Submit
		lessons = append(lessons, collect(h.around(at, 2*day), at, visit)...)
		lessons = append(lessons, collect(private.around(at, 2*day), at, visit/3)...)
	}
	return slices.Concat(lessons, collect(private, 0, few), collect(unsized, 0, few/2))
}

// around returns the jobs that would be seen by watching a site for a while.
func (h History) around(from, span int64) History {
	var jobs []Past
	for _, p := range h.Jobs {
		if p.Submit < from+span && (p.End >= from || p.End == NotYet) {
			jobs = append(jobs, p)
		}
	}
	h.Jobs = jobs
	return h
}

// collect returns up to n lessons of a history from an instant on, with how each turned out.
func collect(h History, from int64, n int) []lesson {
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
		if p.Submit >= from && ln.Wait >= 0 && j.groups[ofOwner].worthALesson(p.Submit) {
			ln.features = s.view(&j).features
			clear(ln.X[1:exactInputs])
			lessons = append(lessons, ln)
		}
	}
	return lessons
}
