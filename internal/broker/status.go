package broker

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/model"
)

// SiteStatus is what the broker knows of a site at one moment.
type SiteStatus struct {
	model.Site
	State  model.SiteState
	Detail string
	Denied string // why the user that it is shown to may not use it
	// Asking is set while the site is being contacted.
	Asking bool
	// Listing is set while a listing is on its way.
	Listing     bool
	Description *model.Description // nil until the site has answered; never changed in place
	Load        model.Load
	Cooling     []model.Verdict
	LiveBids    int
	// Free is what a signing site has published, and Kept and Broken count its recent contracts.
	Free         *model.Capacity
	Kept, Broken int
	Reliability  []model.Trials // as of now
	Slowdown     float64        // the mean of its recent jobs
	Spent        model.Spending // of its allowance
	// InUse is set while any bid there is not settled.
	InUse bool
}

// Sites returns the status of the sites in the settings, in their order and with their seats, and then of the retired
// ones that are still in use.
func (b *Broker) Sites() []SiteStatus {
	sites := slices.Clone(b.ranked)
	for _, name := range slices.Sorted(maps.Keys(b.sites)) {
		if s := b.sites[name]; s.Retired && len(s.bids) > 0 {
			sites = append(sites, s)
		}
	}
	statuses := make([]SiteStatus, len(sites))
	for i, s := range sites {
		statuses[i] = b.status(s)
	}
	return statuses
}

func (b *Broker) status(s *site) SiteStatus {
	status := SiteStatus{
		Site: s.Site, State: s.state, Detail: s.detail, Asking: s.describing, Listing: s.polling || s.listWanted && (s.describing || s.releasing()),
		Description: s.desc, Load: maps.Clone(s.partitions), LiveBids: s.live, InUse: len(s.bids) > 0, Free: s.free,
		Reliability: b.reliability[s.Name].At(b.now), Slowdown: 1 + s.slowdown,
	}
	if status.Kept, status.Broken = s.standing.Record(b.now); s.allowance != nil {
		status.Spent = s.allowance.Spent
	}
	for _, c := range s.cooling {
		if !c.until.IsZero() {
			status.Cooling = append(status.Cooling, verdict(s, model.Target{Queue: c.queue}, model.Deferred, c.why))
		}
	}
	return status
}

// SlotOf returns the slot of a job that is not settled, or 0.
func (b *Broker) SlotOf(id model.JobID) model.SlotID {
	if j := b.jobs[id]; j != nil {
		return j.Slot
	}
	return 0
}

// PartsOf returns the jobs of a live slot's parts as they are now, which a split changes.
func (b *Broker) PartsOf(id model.SlotID) []model.JobID {
	if s := b.slots[id]; s != nil {
		return slices.Clone(s.Jobs)
	}
	return nil
}

// ParentOf returns the array of a child that is not settled, or 0.
func (b *Broker) ParentOf(id model.JobID) model.JobID {
	if j := b.jobs[id]; j != nil {
		return j.Spec.Parent
	}
	return 0
}

// Holdup says what keeps a job from moving on, when that is a site out of reach. Otherwise it
// returns "".
func (b *Broker) Holdup(id model.JobID) string {
	j := b.jobs[id]
	if j == nil || j.grant == nil {
		return ""
	}
	s := j.grant.holder.site
	switch {
	case s.inReach() || s.state == model.SiteUntried:
		return ""
	case j.grant.State.Open():
		return fmt.Sprintf("%s holds the grant and can't be reached, so it may have started the job, and no other site gets it until %[1]s is back (%s)", s.Name, s.trouble())
	}
	return fmt.Sprintf("the job started at %s, which can't be reached; its result will wait there (%s)", s.Name, s.trouble())
}

// Placing reports whether the job still needs the broker for something that is under way right now:
// contacting a site, copying inputs, submitting a bid or writing the grant.
func (b *Broker) Placing(id model.JobID) bool {
	j := b.jobs[id]
	if j == nil || j.State != model.JobPending {
		return false
	}
	placing := func(j *job) bool { return b.Placing(j.ID) }
	if slices.ContainsFunc(j.children, placing) || j.slot.Elastic && j.isGuest() && slices.ContainsFunc(j.slot.parts, placing) {
		return true
	}
	if g := j.grant; g != nil && g.call.busy || j.awaitsSites() {
		return true
	}
	return slices.ContainsFunc(j.waitsAt, func(s *site) bool { return s.state == model.SiteUntried }) ||
		slices.ContainsFunc(j.bids, func(d *bid) bool {
			s := d.site
			if d.State == model.BidStaged {
				return s.state == model.SiteUp && s.cool(d.Target.Queue) == nil
			}
			return d.live() && d.call.busy
		})
}

// awaitsSites reports whether the job is waiting a moment for sites to show their load.
func (j *job) awaitsSites() bool {
	if j.Spec.Window.Timed() {
		return !j.listedBy.IsZero()
	}
	return len(j.bids) == 0 && !j.replanAt.IsZero() && !j.isGuest()
}
