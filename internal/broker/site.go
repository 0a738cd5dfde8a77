package broker

import (
	"fmt"
	"time"

	"github.com/berth/berth/internal/agreement"
	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

const (
	// describeEvery is how long a description serves a site that is in use.
	describeEvery = time.Hour
	// freshFor is how much older than a poll a description may be, and still turn a job away.
	freshFor = 30 * time.Second
)

// site is what the broker knows of a site. None of it is stored.
type site struct {
	model.Site
	agendaEntry

	state    model.SiteState
	detail   string // why it is not up
	failures int    // in a row, of the kind that state names
	retryAt  time.Time
	halted   bool // only a person may try again

	desc        *model.Description // nil until it has answered
	describedAt time.Time
	matched     matched
	describing  bool
	wanted      bool // a description is asked for, whatever the age of the last
	doubted     int  // the count of polls when an idle session last broke off

	bids []*bid // those that are not settled, oldest first
	live int    // those of them that are not final

	listings
	load
	limits
	pace
	signing
	allowance *account       // nil if it has none
	waits     *forecast.Site // nil until a policy or a person asks for a forecast
}

// inReach reports whether the site's folder can be got at, whatever state its scheduler is in.
func (s *site) inReach() bool { return s.state == model.SiteUp || s.state == model.SiteUnavailable }

func (s *site) endless() bool { return s.desc != nil && s.desc.Endless }

// partition returns the one of that name, or nil.
func (s *site) partition(name string) *model.Partition {
	for i := range s.desc.Partitions {
		if p := &s.desc.Partitions[i]; p.Name == name {
			return p
		}
	}
	return nil
}

// trouble says why a site that is not up can't be asked.
func (s *site) trouble() string {
	switch s.state {
	case model.SiteUntried:
		return "connecting"
	case model.SiteNeedsLogin:
		if s.Seat != (model.Seat{}) {
			return fmt.Sprintf("refuses your credential: mend it with berth credential add %s (%s)", s.Name, s.detail)
		}
		return fmt.Sprintf("needs a login: run berth site login %s (%s)", s.Name, s.detail)
	default:
		return fmt.Sprintf("%s: %s", s.state, s.detail)
	}
}

// site returns the site of that name, as the broker's own account has it.
func (b *Broker) site(name string) *site { return b.seat(name, model.Seat{}) }

// seat returns a seat at a site. One that the settings lack is retired.
func (b *Broker) seat(name string, seat model.Seat) *site {
	s := b.sites[seat.At(name)]
	if s == nil {
		s = &site{Site: model.Site{Name: name, Seat: seat, Retired: true, Poll: time.Minute}, state: model.SiteUntried}
		if s.standing = new(agreement.Standing); seat != (model.Seat{}) {
			s.standing = b.site(name).standing
		}
		b.sites[s.Key()] = s
	}
	return s
}

func (b *Broker) siteNames() (names []string) {
	for _, s := range b.ranked {
		if s.Seat == (model.Seat{}) {
			names = append(names, s.Name)
		}
	}
	return names
}

func (ev Survey) apply(b *Broker) {
	s := b.sites[ev.Site]
	if s == nil {
		return
	}
	if ev.Force {
		s.halted, s.retryAt, s.cooling, s.review = false, time.Time{}, nil, true
	}
	if ev.Force || s.state != model.SiteUp || b.now.Sub(s.loadAt) > s.Poll {
		b.refresh(s)
	}
	if ev.List {
		s.listWanted = s.stale(b.now) && (!s.polling || s.changed) || s.releasing()
		b.agenda.touch(s)
	}
}

// refresh asks for a new description of the site.
func (b *Broker) refresh(s *site) {
	s.wanted = !s.describing
	b.agenda.touch(s)
}

func (s *site) advance(b *Broker) {
	b.describe(s)
	b.poll(s)
	b.answerCurious(s)
	b.submitNext(s)
	b.serveBacklog(s)
}

// describe contacts a site that is needed, if it is new, in trouble or long unseen.
func (b *Broker) describe(s *site) {
	if s.describing || s.halted || !s.wanted && len(s.bids)+s.backlog.len+len(s.pools) == 0 {
		return
	}
	due := s.retryAt
	if s.state == model.SiteUp && !s.wanted {
		due = s.describedAt.Add(describeEvery)
	}
	if b.reached(s, due) {
		s.describing, s.wanted, s.askedAt = true, false, b.now
		b.emit(Describe{OnSite{s.Key()}})
	}
}

func (ev Described) apply(b *Broker) {
	s := b.sites[ev.Site]
	s.describing = false
	if ev.Fault != nil && ev.Fault.CutsLink() {
		b.siteFailed(s, ev.Fault)
		return
	}
	if ev.Fault == nil {
		s.desc, s.describedAt, s.free = &ev.Description, b.now, ev.Description.Free
		for _, r := range b.rosters {
			r.index = nil
		}
		if peer := s.desc.Peer; peer != nil {
			s.Price, s.slowdown = peer.Price, max(peer.Slowdown-1, 0)
		}
		b.takeLoad(s, s.desc.Load)
		b.measure(s)
	}
	b.heardFrom(s, ev.Fault)
}

func (ev LinkLost) apply(b *Broker) {
	if s := b.sites[ev.Site]; s != nil {
		b.linkLost(s, ev.Fault)
	}
}

// apply finds out whether the site is lost, if a slot counts on it for a later bid. It does so once for each
// listing, so as not to keep logging in where idle sessions are killed.
func (ev SessionEnded) apply(b *Broker) {
	s := b.sites[ev.Site]
	if s != nil && s.state == model.SiteUp && len(s.bids) == 0 && s.doubted != s.polls &&
		s.backlog.has(func(j *job) bool { return j.Spec.Window.Timed() }) {
		s.doubted = s.polls
		b.refresh(s)
	}
}

// linkLost records a broken link. The many calls that one break fails count as one failure.
func (b *Broker) linkLost(s *site, fault *model.Fault) {
	if s.inReach() {
		b.siteFailed(s, fault)
	}
}

// heardFrom takes the outcome of a call on the site's scheduler, and reports whether it succeeded.
func (b *Broker) heardFrom(s *site, fault *model.Fault) bool {
	b.agenda.touch(s)
	switch {
	case fault == nil && s.desc != nil:
		s.failures, s.retryAt = 0, time.Time{}
		b.setSite(s, model.SiteUp, "")
	case fault == nil:
	case fault.CutsLink():
		b.linkLost(s, fault)
	default:
		b.siteFailed(s, fault)
	}
	return fault == nil
}

func (b *Broker) siteFailed(s *site, fault *model.Fault) {
	state := model.SiteUnavailable
	if fault.CutsLink() {
		state = model.SiteState(fault.Kind)
	}
	if state == model.SiteNeedsLogin && s.state != state {
		s.failures = 0
	}
	s.failures++
	wait := plan.Reconnect.After(s.failures)
	if state == model.SiteNeedsLogin {
		var again bool
		wait, again = plan.Relogin(s.failures)
		s.halted = !again
	}
	s.retryAt, s.listWanted = b.now.Add(wait), false
	b.setSite(s, state, fault.Msg)
	b.agenda.touch(s)
}

func (b *Broker) setSite(s *site, state model.SiteState, detail string) {
	changed := s.state != state
	s.state, s.detail = state, detail
	if changed {
		b.touchJobs(s)
		s.review = true
		b.agenda.touch(s)
	}
}

// touchJobs has the jobs that bid at a site think again.
func (b *Broker) touchJobs(s *site) {
	for _, d := range s.bids {
		d.job.replan = true
		b.agenda.touch(d.job)
	}
}
