package broker

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// prospects returns the chances of the part's live bids.
func (b *Broker) prospects(j *job, policy model.Policy) (live []plan.Prospect) {
	for _, d := range j.bids {
		s := d.site
		if !d.live() {
			continue
		}
		p := plan.Prospect{Site: s.Name, Chance: d.Chance}
		switch {
		case progress(d) > 0 && s.inReach():
			p.Chance = 1
		case d.signed():
			if !d.sound() {
				p.Chance = 0
			}
		case s.state != model.SiteUp, d.State == model.BidUnknown, !d.Submitted && s.cool(d.Target.Queue) != nil:
			p.Chance = 0
		case d.Leased:
		case d.reserved():
			var until time.Time
			if p.Chance, until = plan.Reserved(b.now, d.joins(), j.Spec.Window); p.Chance > 0 {
				j.thinkBy(until)
			}
		case policy == model.Planned && !d.outlook.MadeAt.IsZero() && !d.joins().After(b.now):
			// All that is known is that it had not started a lag ago.
			known := later(b.now.Add(-s.lag-s.handIn), d.outlook.MadeAt)
			p.Chance = d.outlook.Wait.Given(known.Sub(d.outlook.MadeAt)).Within(j.Spec.Window.Latest.Sub(known) - s.warming)
		}
		live = append(live, p)
	}
	return live
}

// reckon notes a timed slot's odds, and warns when they fall below its promise.
func (b *Broker) reckon(s *slot) {
	p := s.Promise
	if p == nil || p.Provisional || s.over() {
		return
	}
	chance := 1.0
	for _, j := range s.parts {
		switch {
		case j.acquired():
		case !j.reckoned:
			return
		default:
			chance *= j.chance
		}
	}
	warning := ""
	if chance < p.Confidence {
		warning = fmt.Sprintf("the chance of starting in time has fallen to %s, from %s", model.Percent(chance), model.Percent(max(p.Quote.Probability, p.Confidence)))
	}
	if warning != "" && p.Warning == "" {
		if b.alert(s.job(), model.EventAtRisk, model.LateStart, warning); !slices.Contains(p.Warned, model.LateStart) {
			p.Warned = append(p.Warned, model.LateStart)
		}
	}
	if math.Abs(chance-p.Probability) >= 0.001 || warning != p.Warning {
		p.Probability, p.Warning = chance, warning
		b.saveSlot(s)
	}
}
