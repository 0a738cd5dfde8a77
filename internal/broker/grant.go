package broker

import (
	"cmp"

	"github.com/berth/berth/internal/model"
)

// grant is a grant that is not final. A job has one at most, which is what makes it run once: a new
// one is issued only after the last was withdrawn, or after its attempt ended with a retry allowed.
type grant struct {
	model.Grant
	holder   *bid
	call     call
	recalled bool // the runner has been sent the range's recall

	saved int
}

func (b *Broker) setGrant(g *grant, state model.GrantState) {
	g.State = state
	b.saveGrant(g)
	j := g.holder.job
	if state.Final() {
		if g.Range != nil {
			j.reached = g.Range.Reach > 0
			b.closeRange(g)
		}
		j.grant, j.replan = nil, true
	}
	b.agenda.touch(j)
}

func (b *Broker) advanceGrant(j *job) {
	g := j.grant
	if g == nil {
		d := favourite(j)
		var tasks *model.Range
		if d != nil && j.isRunner() {
			tasks = b.allot(d)
		}
		if d != nil && (tasks != nil || !j.isRunner()) {
			b.last.Grant++
			b.issue(d, b.last.Grant).Range = tasks
		}
		return
	}

	d := g.holder
	if (g.State == model.GrantIssued || g.State == model.GrantWritten) && displaced(d) {
		b.setGrant(g, model.GrantWithdrawing)
	}
	switch g.State {
	case model.GrantIssued:
		if !d.vanished && b.dial(&g.call, d) {
			b.emit(&SendGrant{d.subject(), g.ID, g.Range.Clone()})
		}
	case model.GrantWithdrawing:
		switch {
		case !d.Submitted:
			b.withdrawn(g) // the bid was refused, so there is no pilot to race
		case d.delegated() && d.call.busy: // a withdrawal must not overtake the submission
		case !d.vanished && b.dial(&g.call, d):
			b.emit(&WithdrawGrant{d.subject(), g.ID})
		}
	case model.GrantClaimed:
		if g.Range != nil {
			b.advanceRange(g)
		}
	case model.GrantEnded:
		if b.dial(&g.call, d) {
			harvest := model.Harvest{Since: j.SubmittedAt, Files: g.Files}
			if !j.willRetry(g, b.now) {
				harvest.Globs, harvest.Uploads = j.Spec.Outputs, j.Spec.Uploads
			}
			b.emit(&Collect{d.subject(), g.ID, harvest})
		}
	default:
	}
}

func (b *Broker) issue(d *bid, id model.GrantID) *grant {
	j := d.job
	g := &grant{holder: d, Grant: model.Grant{
		ID: id, Owner: j.Owner, Job: j.ID, Bid: d.ID, Standing: d.State != model.BidReady && !d.delegated(),
	}}
	j.grant = g
	b.setGrant(g, model.GrantIssued)
	if g.Standing {
		b.note(j, model.EventGranted, d.ID, "in advance")
	} else {
		b.note(j, model.EventGranted, d.ID, "")
	}
	return g
}

// displaced reports whether the holder of an unclaimed grant should give it up.
func displaced(holder *bid) bool {
	if !holder.live() || holder.delegated() {
		return !holder.live()
	}
	best := favourite(holder.job)
	return best != nil && best != holder && holder.site.inReach()
}

// favourite returns the bid that should hold the job's grant, if any should.
func favourite(j *job) *bid {
	if j.State != model.JobPending || j.Doubtful {
		return nil
	}
	var best *bid
	for _, d := range j.bids {
		if eligible(d) && (best == nil || compareBids(d, best) > 0) {
			best = d
		}
	}
	return best
}

func eligible(d *bid) bool {
	if d.vanished || d.Won || d.delegated() || !d.site.inReach() || d.absent() {
		return false
	}
	switch d.State {
	case model.BidReady:
		return true
	case model.BidSubmitting, model.BidQueued, model.BidStarting:
		// A standing grant at a site that is cut off would defeat a timed job's other bids.
		spec := d.job.Spec
		return !spec.Attended && (!d.site.Tethered || d.Hosted()) && (spec.Unattended || !spec.Window.Timed())
	default:
		return false
	}
}

// compareBids is positive when x is the likelier to start the job first.
func compareBids(x, y *bid) int {
	if c := cmp.Compare(progress(x), progress(y)); c != 0 {
		return c
	}
	if progress(x) > 0 { // both pilots are up: moving the grant would only lose time
		return cmp.Compare(holds(x), holds(y))
	}
	if x.ExpectedAt.IsZero() || y.ExpectedAt.IsZero() {
		return cmp.Compare(y.ID, x.ID) // the policy made the better one first
	}
	return cmp.Or(y.ExpectedAt.Compare(x.ExpectedAt), cmp.Compare(y.ID, x.ID))
}

func progress(d *bid) int {
	switch d.State {
	case model.BidReady:
		return 2
	case model.BidStarting:
		return 1
	default:
		return 0
	}
}

func holds(d *bid) int {
	if d.held() != nil {
		return 1
	}
	return 0
}

// answered returns the grant that an answer is about, unless it has become final meanwhile, and
// whether the call succeeded.
func (b *Broker) answered(bid model.BidID, id model.GrantID, fault *model.Fault) (*grant, bool) {
	if d := b.bids[bid]; d != nil {
		if g := d.held(); g != nil && g.ID == id {
			return g, b.hangUp(&g.call, d, fault)
		}
	}
	return nil, false
}

func (ev GrantSent) apply(b *Broker) {
	switch g, ok := b.answered(ev.Bid, ev.Grant, ev.Fault); {
	case g == nil || g.State != model.GrantIssued:
	case ok:
		b.setGrant(g, model.GrantWritten)
	case g.call.failures >= maxTries:
		b.blame(g.holder, ev.Fault.Msg)
		b.closeBid(g.holder, model.BidFailed, ev.Fault.Msg)
	}
}

func (ev Withdrawal) apply(b *Broker) {
	switch g, ok := b.answered(ev.Bid, ev.Grant, ev.Fault); {
	case !ok || g.State != model.GrantWithdrawing:
	case ev.Claimed:
		b.claimed(g)
	default:
		b.withdrawn(g)
	}
}

func (b *Broker) withdrawn(g *grant) {
	b.setGrant(g, model.GrantWithdrawn)
	b.note(g.holder.job, model.EventWithdrawn, g.Bid, "")
}

// claimed records that the holder's pilot has the grant, whatever the broker had in mind for it.
func (b *Broker) claimed(g *grant) {
	d := g.holder
	b.setGrant(g, model.GrantClaimed)
	d.Won = true
	b.saveBid(d)
	if d.job.State != model.JobCancelling && !d.left {
		d.Fate, d.Reason = "", ""
		b.setBid(d, model.BidRunning)
	}
	if d.absent() {
		d.absentSince = b.now
	}
	b.startAttempt(d.job, d)
}

// lose ends an attempt whose pilot is gone without a word on how the job ended.
func (b *Broker) lose(g *grant, reason string) {
	if g.State.Open() {
		b.claimed(g) // nobody can show that it was not
	}
	if g.Reason = reason; g.Ending != "" {
		// The scheduler killed the pilot along with a job that would not stop.
		g.Result = &model.Result{Cause: g.Ending, ExitCode: exitKilled}
	}
	b.setGrant(g, model.GrantEnded)
}

// exitKilled is the exit code of a process that SIGKILL ended.
const exitKilled = 128 + 9

func (ev Collected) apply(b *Broker) {
	g, ok := b.answered(ev.Bid, ev.Grant, ev.Fault)
	if g == nil || !ok && g.call.failures < maxTries {
		return
	}
	j := g.holder.job
	if j.Delivery = ev.Delivery; !ok {
		j.Delivery = model.Delivery{Incomplete: true, Notices: []string{"the results could not be fetched: " + ev.Fault.Msg}}
	}
	if g.Result == nil {
		b.setGrant(g, model.GrantLost)
	} else {
		b.setGrant(g, model.GrantFinished)
	}
	b.endAttempt(j, g)
}
