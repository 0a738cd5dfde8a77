package faults

import (
	"cmp"
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

const (
	// faultsLast is when the faults stop, so that all work can come to an end.
	faultsLast = 2 * time.Hour
	// doomsday is when work that has not ended counts as stuck.
	doomsday = 2 * model.Day
)

var epoch = time.Date(2001, time.January, 1, 0, 0, 0, 0, time.UTC)

// world is all that one seed makes. Its time is the true time, which the sites keep.
type world struct {
	now    time.Duration
	agenda []planned // latest first
	dice   *rand.Rand

	home, lender *node
	clusters     []*cluster
	orders       []*order

	auditor
	history hash.Hash64 // of every commit and every start
	trace   io.Writer
	seen    map[string]int // how often each fault and each outcome has come about
}

type planned struct {
	at time.Duration
	do func()
}

func newWorld(seed uint64) *world {
	w := &world{dice: rand.New(rand.NewPCG(seed, 4)), history: fnv.New64a(), seen: map[string]int{}}
	w.deeds = map[work]*deeds{}
	w.home, w.lender = newNode(w, "home"), newNode(w, "lender")
	for _, name := range []string{"alpha", "beta"} {
		w.home.connect(name, newCluster(w.home, name, false))
	}
	for _, name := range []string{"gamma", "delta"}[:w.dice.IntN(3)] {
		w.home.connect(name, newCluster(w.home, name, true))
	}
	w.lender.connect("omega", newCluster(w.lender, "omega", w.oneIn(2)))
	if !w.oneIn(3) {
		w.home.connect("lender", newPeer(w.home, w.lender))
	}
	w.after(0, w.home.start)
	w.after(0, w.lender.start)
	w.planOrders()
	for range w.dice.IntN(40) {
		w.after(w.within(faultsLast), w.strike)
	}
	return w
}

// after plans something. What is planned for the same instant happens in the order of planning.
func (w *world) after(delay time.Duration, do func()) {
	at := w.now + max(delay, 0)
	i, _ := slices.BinarySearchFunc(w.agenda, at, func(p planned, at time.Duration) int { return cmp.Compare(at, p.at) })
	w.agenda = slices.Insert(w.agenda, i, planned{at, do})
}

// run lets everything happen, and returns the first promise that is broken.
func (w *world) run() error {
	for len(w.agenda) > 0 && w.now < doomsday && w.broken == nil {
		next := w.agenda[len(w.agenda)-1]
		w.agenda, w.now = w.agenda[:len(w.agenda)-1], next.at
		next.do()
	}
	if w.broken == nil {
		w.auditEnd()
	}
	return w.broken
}

func (w *world) time() time.Time                      { return epoch.Add(w.now) }
func (w *world) oneIn(n int) bool                     { return w.dice.IntN(n) == 0 }
func (w *world) within(d time.Duration) time.Duration { return time.Duration(w.dice.Int64N(int64(d))) }

// suffers reports whether a fault happens that does so once in n times.
func (w *world) suffers(fault string, n int) bool {
	if w.now >= faultsLast || !w.oneIn(n) {
		return false
	}
	w.count(fault)
	return true
}

func (w *world) count(what string) {
	w.seen[what]++
	w.log("* %s", what)
}

func (w *world) log(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%12s %s\n", w.now.Round(time.Millisecond), fmt.Sprintf(format, args...))
	}
}

func pick[T any](w *world, from []T) T { return from[w.dice.IntN(len(from))] }
