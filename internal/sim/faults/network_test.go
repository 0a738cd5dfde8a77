package faults

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
)

const (
	maxIdle = 5 * time.Minute
	poll    = time.Minute
	// timeout is how long a call with no answer takes to fail, and lateness how much later it may yet arrive.
	timeout, lateness = 30 * time.Second, 5 * time.Minute
)

var (
	errLinkDown = &model.Fault{Kind: model.FaultUnreachable, Msg: "the link is down"}
	errNoAnswer = &model.Fault{Kind: model.FaultOther, Msg: "there was no answer"}
)

// far is what is at the other end of a link. Following is the link's business.
type far interface {
	site.Driver
	site.Courier
	attach(*link)
}

// link is the way from a broker to one of its sites.
type link struct {
	model.Site
	node  *node
	far   far
	delay time.Duration // the longest that a message usually takes
	cuts  int           // that are under way
}

func (n *node) connect(name string, to far) {
	l := &link{node: n, far: to, delay: 10*time.Millisecond + n.within(pick(n.world, []time.Duration{time.Second, 10 * time.Second}))}
	l.Site = model.Site{
		Name: name, Poll: poll, MaxIdle: maxIdle, MaxBids: 3 + n.dice.IntN(10), Price: model.Price{CoreHour: model.One}, Penalty: model.DefaultPenalty,
	}
	to.attach(l)
	n.links, n.settings.Sites = append(n.links, l), append(n.settings.Sites, l.Site)
}

func (n *node) link(name string) *link {
	return n.links[slices.IndexFunc(n.links, func(l *link) bool { return l.Name == name })]
}

func (l *link) cut(length time.Duration) {
	l.node.count("cut link")
	l.cuts++
	if p := l.node.leader; p != nil && l.node.oneIn(2) { // or it finds out by its next call
		p.tell(broker.LinkLost{Site: l.Name, Fault: errLinkDown})
	}
	l.node.after(length, func() {
		l.cuts--
		l.resume()
	})
}

// resume sends the news of every bid that is followed.
func (l *link) resume() {
	if p := l.node.leader; p != nil {
		for _, id := range slices.Sorted(maps.Keys(p.followed)) {
			if p.followed[id].Site == l.Name {
				l.report(id)
			}
		}
	}
}

// report sends the leader all that there is to know of a bid, if it follows that.
func (l *link) report(id model.BidID) {
	n := l.node
	n.after(n.within(l.delay), func() {
		p := n.leader
		if p == nil || p.followed[id] == nil || l.cuts > 0 {
			return
		}
		news, err := l.far.Look(context.Background(), p.followed[id])
		if err != nil {
			n.after(model.HeartbeatInterval, func() { l.report(id) })
			return
		}
		p.tell(broker.Reported{Report: news})
		if n.suffers("repeated report", 30) {
			n.after(n.within(time.Minute), func() {
				if again, _ := l.far.Look(context.Background(), &model.Bid{ID: id}); !again.Vanished {
					p.tell(broker.Reported{Report: news})
				}
			})
		}
	})
}

// Site returns what the engine follows bids with.
func (p *process) Site(string) site.Site { return site.Site{Courier: follower{process: p}} }

type follower struct {
	silence
	process *process
}

func (f follower) Follow(bid *model.Bid) {
	f.process.followed[bid.ID] = bid
	f.process.link(bid.Site).report(bid.ID)
}

func (f follower) Unfollow(bid *model.Bid) { delete(f.process.followed, bid.ID) }

// Go sends a call on its way. It outlives a broker that dies, but its answer does not.
func (p *process) Go(name string, call engine.Call) (abort func()) {
	l := p.link(name)
	failure := func(fault *model.Fault) broker.Event {
		return call(context.Background(), site.Site{Driver: silence{fault}, Courier: silence{fault}})
	}
	arrive := func() broker.Event {
		if l.cuts > 0 {
			return failure(errLinkDown)
		}
		return call(context.Background(), site.Site{Driver: l.far, Courier: l.far})
	}
	unanswered := failure(pick(p.world, []*model.Fault{errNoAnswer, errLinkDown}))
	giveUp := func() { p.after(timeout, func() { p.tell(unanswered) }) }
	arriveLate := func() { p.after(p.within(lateness), func() { arrive() }) }
	if _, lists := unanswered.(broker.Polled); lists {
		p.auditPoll(l)
	}

	send := func() {
		switch _, submits := unanswered.(broker.Submitted); {
		case p.suffers("lost call", 80):
			giveUp()
		case p.suffers("lost reply", 60):
			arrive()
			giveUp()
		case p.suffers("late call", 60):
			arriveLate()
			giveUp()
		case !submits && p.suffers("repeated call", 60):
			arriveLate()
			fallthrough
		default:
			answer, delay := arrive(), l.delay
			if p.suffers("late reply", 80) {
				delay = timeout
			}
			p.after(p.within(delay), func() { p.tell(answer) })
		}
	}
	p.after(p.within(l.delay), func() { p.awake(send) })
	return func() {}
}

// silence is a site whose every call fails in one way.
type silence struct{ fault *model.Fault }

func (s silence) Describe(context.Context) (d model.Description, _ error)        { return d, s.fault }
func (s silence) Snapshot(context.Context, []string) (l model.Snapshot, _ error) { return l, s.fault }
func (s silence) Look(context.Context, *model.Bid) (r model.Report, _ error)     { return r, s.fault }
func (s silence) Cancel(context.Context, model.Handle) error                     { return s.fault }
func (s silence) Commit(context.Context, *model.Bid) error                       { return s.fault }
func (s silence) Dismiss(context.Context, *model.Bid) error                      { return s.fault }
func (s silence) Tidy(context.Context, *model.Bid) error                         { return s.fault }
func (s silence) Lodge(context.Context, *model.Bid, *model.Spec) error           { return s.fault }
func (s silence) Recall(context.Context, *model.Bid, model.GrantID, int) error   { return s.fault }
func (silence) Follow(*model.Bid)                                                {}
func (silence) Unfollow(*model.Bid)                                              {}

func (s silence) Submit(context.Context, *model.Bid, *model.Spec) (h model.Handle, _ error) {
	return h, s.fault
}

func (s silence) Stage(context.Context, *model.Bid, *model.Spec) (p model.Place, _ error) {
	return p, s.fault
}

func (s silence) Grant(context.Context, *model.Bid, model.GrantID, *model.Spec) error { return s.fault }

func (s silence) GrantRange(context.Context, *model.Bid, model.GrantID, *model.Range, *model.Spec) error {
	return s.fault
}

func (s silence) Withdraw(context.Context, *model.Bid, model.GrantID) (bool, error) {
	return false, s.fault
}

func (s silence) Collect(context.Context, *model.Bid, *model.Spec, model.Harvest) (d model.Delivery, _ error) {
	return d, s.fault
}
