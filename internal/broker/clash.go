package broker

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// dropOverbooked takes away the candidates that can't hold a part with a fixed time beside the slots that
// are booked already and have nowhere else to go. No forecast knows of those before they bid.
func (b *Broker) dropOverbooked(spec *model.Spec) {
	if !spec.Window.Fixed() {
		return
	}
	rivals := map[string][]*model.Spec{} // by queue
	for _, s := range b.slots {
		if s.Promise == nil || s.over() {
			continue
		}
		for _, j := range s.parts {
			if w := j.Spec.Window; w.Fixed() && w.Earliest.Before(spec.End()) && j.Spec.End().After(spec.Window.Earliest) {
				queue := onlyQueue(j.Part.Verdicts)
				rivals[queue] = append(rivals[queue], j.Spec)
			}
		}
	}
	if len(rivals) == 0 {
		return
	}
	b.candidates = slices.DeleteFunc(b.candidates, func(c candidate) bool {
		queue := c.match.Target.Queue
		taken, cores := peak(rivals[model.Where(c.site.Name, queue.String())]), c.site.partitions[queue.Partition].Cores
		return taken > 0 && cores > 0 && taken+spec.Request.TotalCores() > cores
	})
}

// onlyQueue returns the one queue that is not rejected, or "" if there is none or a choice.
func onlyQueue(verdicts []model.Verdict) (queue string) {
	for _, v := range verdicts {
		if v.Decision == model.Rejected {
			continue
		} else if queue != "" {
			return ""
		}
		queue = v.Where()
	}
	return queue
}

// peak returns the most cores that specs with fixed times hold at once.
func peak(specs []*model.Spec) (most int) {
	held := func(at time.Time) (cores int) {
		for _, s := range specs {
			if !s.Window.Earliest.After(at) && s.End().After(at) {
				cores += s.Request.TotalCores()
			}
		}
		return cores
	}
	for _, s := range specs {
		most = max(most, held(s.Window.Earliest))
	}
	return most
}
