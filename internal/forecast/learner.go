package forecast

import (
	"container/heap"
	"math"
	"time"
)

const maxLessons = 8192

// How a site learns.
const (
	studySteps  = 5 // for each new lesson
	studyRate   = 0.0009
	recency     = 4    // the power of a uniform number that says how far back a lesson is drawn from
	meanPace    = 0.04 // at which the mean follows the network, every meanEvery lessons
	meanEvery   = 8
	blur        = 9 // the most by which an input is moved for a step, in steps of the grain
	cautionStep = 0.012
)

// learner turns views into distributions, and gets better at it as the jobs' waits become known.
type learner struct {
	skill
	lessons []lesson // a ring; lesson n is at (n-1) % maxLessons
	due     deadlines
	idle    bool // it keeps lessons but does not study them
}

// skill is the part of a learner that has a fixed size.
type skill struct {
	Net    network
	Mean   network // of the recent Nets. It is steadier, and makes the forecasts.
	Quirks quirks
	Random random
	Opened int64 // lessons so far
	// Caution is the log-odds by which bounds are widened: for the first job of a burst, and for the rest.
	Caution [2]float64
	Trust   [planKinds]trust // the weight of the planned wait
	Record  [2]float64       // the bounds that held, and all that were judged, with old ones fading
}

// planKind sorts plans by how far they can be trusted.
type planKind uint8

const (
	atOnce             planKind = iota
	atOnceUnlessHidden          // there is room, but the site hides jobs, and some may be waiting for it
	afterWaiting
	planKinds
)

type trust struct{ Weight, Evidence float32 }

// maxEvidence is about how many jobs a trust remembers.
const maxEvidence = 50

// lesson is what was seen and said when a job was submitted, and what has become of it.
type lesson struct {
	features
	Submit  int64
	Wait    int64 // once it is closed
	Bound   int64
	Plan    window  // zero if there was none
	Rival   float32 // the chance that the network gave to that window
	Kind    planKind
	Outcome outcome
	Follows bool
	Judged  bool
}

type outcome uint8

const (
	pending outcome = iota
	started
	withdrawn
)

func (l *learner) init(w *Weights, seed uint64) {
	// A new site is taken to do as its queue says, until some tens of jobs show otherwise.
	l.skill = skill{Net: w.net, Mean: w.net, Random: random(seed), Trust: [planKinds]trust{
		atOnce: {0.95, 5}, atOnceUnlessHidden: {0.8, 5}, afterWaiting: {0.75, 20},
	}}
}

func index(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (l *learner) predict(v *view) (d Distribution, rival float32) {
	var p pass
	p.forward(&l.Mean, &l.Quirks, &v.features, bins)
	survival := 1.0
	for k, hazard := range p.hazard {
		survival *= 1 - float64(hazard)
		d.curve[k] = float32(max(survival, 1e-9*float64(bins-k))) // no wait is impossible
	}
	if v.planned >= 0 {
		d.plan = around(v.planned)
		d.trust = l.Trust[v.kind].Weight
		if rival = 1; v.planned > 0 {
			rival = float32(d.curve.survival(float64(d.plan.From)))
		}
		rival -= float32(d.curve.survival(float64(d.plan.To)))
	}
	d.tail = float32(1 / (1 + Confidence/(1-Confidence)*math.Exp(l.Caution[index(v.follows)])))
	return d, rival
}

// open begins the lesson of a job that has just been submitted, and returns its number.
func (l *learner) open(v *view, at int64) int64 {
	d, rival := l.predict(v)
	next := lesson{features: v.features, Submit: at, Bound: int64(d.Bound() / time.Second), Plan: d.plan, Kind: v.kind, Rival: rival, Follows: v.follows}
	for i := range l.Trust { // a first guess that is never put to the test gives way to what has been learnt
		if t := &l.Trust[i]; t.Evidence < maxEvidence {
			t.Weight *= 0.998
		}
	}
	if len(l.lessons) < maxLessons {
		l.lessons = append(l.lessons, next)
	} else {
		l.lessons[l.Opened%maxLessons] = next
	}
	l.Opened++
	if len(l.due) < 2*maxLessons {
		heap.Push(&l.due, deadline{at: at + next.Bound, lesson: l.Opened})
	} else {
		l.listDeadlines()
	}
	return l.Opened
}

// lesson returns the lesson with a number, or nil if it is no longer kept.
func (l *learner) lesson(n int64) *lesson {
	if n > l.Opened || n <= l.Opened-int64(len(l.lessons)) {
		return nil
	}
	return &l.lessons[(n-1)%maxLessons]
}

// close records how a job's wait ended.
func (l *learner) close(n, at int64, how outcome) {
	ln := l.lesson(n)
	if ln == nil {
		return
	}
	ln.Wait, ln.Outcome = at-ln.Submit, how
	if how == started || ln.Wait > ln.Bound {
		l.judge(ln, ln.Wait <= ln.Bound)
	}

	// One step of expectation-maximisation for the weight of the plan.
	x := float32(logTime(float64(ln.Wait)))
	if ln.Plan.To > 0 && (how == started || x > ln.Plan.To) {
		t := &l.Trust[ln.Kind]
		var credit float32
		if ln.Plan.From <= x && x <= ln.Plan.To {
			credit = t.Weight / (t.Weight + (1-t.Weight)*ln.Rival)
		}
		t.Evidence = min(t.Evidence+1, maxEvidence)
		t.Weight = min(max(t.Weight+(credit-t.Weight)/t.Evidence, 0.002), 0.95)
	}
}

// judge is the adaptive conformal step: each miss widens later bounds, and each hit narrows them a little.
func (l *learner) judge(ln *lesson, held bool) {
	if ln.Judged {
		return
	}
	ln.Judged = true
	hit := float64(index(held))
	caution := &l.Caution[index(ln.Follows)]
	*caution = min(max(*caution+cautionStep*(Confidence-hit), -2), 3)
	const fade = 1 - 1.0/5000
	l.Record = [2]float64{l.Record[0]*fade + hit, l.Record[1]*fade + 1}
}

// judgeOverdue counts a miss as soon as a waiting job outlives its bound.
func (l *learner) judgeOverdue(now int64) {
	for len(l.due) > 0 && l.due[0].at < now {
		if ln := l.lesson(heap.Pop(&l.due).(deadline).lesson); ln != nil && ln.Outcome == pending {
			l.judge(ln, false)
		}
	}
}

// listDeadlines makes the heap anew, from the lessons that are still open.
func (l *learner) listDeadlines() {
	l.due = l.due[:0]
	for n := l.Opened; l.lesson(n) != nil; n-- {
		if ln := l.lesson(n); ln.Outcome == pending && !ln.Judged {
			l.due = append(l.due, deadline{at: ln.Submit + ln.Bound, lesson: n})
		}
	}
	heap.Init(&l.due)
}

// Coverage returns the share of recent bounds that held, and about how many that rests on. The share
// means nothing while the count is 0.
func (s *Site) Coverage() (held float64, judged int) {
	return s.Record[0] / max(s.Record[1], 1), int(math.Round(s.Record[1]))
}

// study takes a few steps on past lessons, with a bias to recent ones.
func (l *learner) study(now int64) {
	if l.idle {
		return
	}
	// A site with few lessons would learn them by heart.
	rate := studyRate * min(float32(len(l.lessons))/200, 1)
	for range studySteps {
		back := int64(float64(len(l.lessons)) * math.Pow(l.Random.float(), recency))
		l.lesson(l.Opened-back).teach(&l.Net, &l.Quirks, now, rate, &l.Random)
	}
	if l.Opened%meanEvery == 0 {
		l.Mean.blend(1-meanPace, &l.Net, meanPace)
	}
}

// teach uses only the bins that have fully gone by. Otherwise the quick starts in a bin would be
// known before the slow ones, and bias it.
func (ln *lesson) teach(net *network, q *quirks, now int64, rate float32, r *random) {
	elapsed := binOf(now - ln.Submit)
	outlasted, start := elapsed, false
	if own := binOf(ln.Wait); ln.Outcome != pending && own < elapsed {
		outlasted, start = own, ln.Outcome == started
	}
	if outlasted > 0 || start {
		f := ln.blurred(r)
		net.step(q, &f, int(outlasted), start, rate, r)
	}
}

type deadline struct{ at, lesson int64 }

// deadlines is a heap, with the earliest on top.
type deadlines []deadline

func (h deadlines) Len() int           { return len(h) }
func (h deadlines) Less(i, j int) bool { return h[i].at < h[j].at }
func (h deadlines) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *deadlines) Push(x any)        { *h = append(*h, x.(deadline)) }

func (h *deadlines) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
