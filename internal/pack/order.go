package pack

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// Forever is the time that is left where there is no limit.
const Forever = time.Duration(math.MaxInt64)

// Running is a guest that has its share.
type Running struct {
	Share Share
	Left  time.Duration // until its own limit, or Forever
}

// Waiting is a guest that has none yet.
type Waiting struct {
	Request model.Request
	Limit   time.Duration // or Forever
	// Lanes is set for a runner, whose share has a portion for each of at most so many lanes.
	Lanes int
}

func (w *Waiting) place(free rooms) Share {
	if w.Lanes > 0 {
		return free.lanes(&w.Request, w.Lanes)
	}
	return free.place(&w.Request)
}

// Next returns a share for each waiting guest that may start now, and nil for the others. Both lists
// are oldest first, no waiting guest is a [Misfit], and left is what remains of the slot's time.
//
// Guests start in order. One passes the first that has no room only if, going by the limits, that one
// starts no later for it.
func Next(nodes []Node, running []Running, waiting []Waiting, left time.Duration) []Share {
	shares := make([]Share, len(waiting))
	running = slices.Clone(running)
	free := vacant(nodes, sharesOf(running)...)
	var first *turn
	for i := range waiting {
		w := &waiting[i]
		share := w.place(free)
		if share == nil && first == nil {
			first = turnOf(w, nodes, running, left)
		}
		if share == nil || first != nil && !first.yields(nodes, share, w.Limit) {
			continue
		}
		shares[i], running = share, append(running, Running{share, w.Limit})
		free = vacant(nodes, sharesOf(running)...)
	}
	return shares
}

// turn is when a guest that waits will have room.
type turn struct {
	request *model.Request
	within  time.Duration // a guest that is over by then is not in its way
	beside  []Share       // those that may still be running then
}

func turnOf(w *Waiting, nodes []Node, running []Running, left time.Duration) *turn {
	running = slices.Clone(running)
	slices.SortStableFunc(running, func(x, y Running) int { return cmp.Compare(x.Left, y.Left) })
	t := &turn{request: &w.Request, beside: sharesOf(running)}
	for _, r := range running {
		t.within, t.beside = r.Left, t.beside[1:]
		if vacant(nodes, t.beside...).place(t.request) != nil {
			break
		}
	}
	// If the limits promise it no turn in time, it depends on a guest that ends early, at any moment.
	if t.within >= left || w.Limit != Forever && t.within > left-w.Limit {
		t.within = 0
	}
	return t
}

// yields reports whether another guest may go first, and if so allows for it.
func (t *turn) yields(nodes []Node, share Share, limit time.Duration) bool {
	if limit <= t.within {
		return true
	}
	beside := append(slices.Clip(t.beside), share)
	if vacant(nodes, beside...).place(t.request) == nil {
		return false
	}
	t.beside = beside
	return true
}

func sharesOf(running []Running) []Share {
	shares := make([]Share, len(running))
	for i, r := range running {
		shares[i] = r.Share
	}
	return shares
}
