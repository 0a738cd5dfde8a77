package broker

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
)

// strike returns how a queue has failed the job, or nil.
func (j *job) strike(site string, queue model.Queue, host model.BidID) *model.Strike {
	strikes := j.Part.Strikes
	for i := range strikes {
		if strikes[i].Site == site && strikes[i].Queue == queue.String() && strikes[i].Host == host {
			return &strikes[i]
		}
	}
	return nil
}

// blame holds a failure against the bid's queue: the queue cools down, and the job gives it up if
// it fails too often. A guest gives up its host at once.
func (b *Broker) blame(d *bid, why string) {
	if d.Hosted() {
		b.bar(d, why)
		return
	}
	b.coolDown(d.site, d.Target.Queue, why, false)
	if strike := b.addStrike(d, why); strike.Count >= plan.MaxStrikes {
		strike.Barred, strike.Detail = true, fmt.Sprintf("failed %d times: %s", strike.Count, why)
	}
}

// bar keeps the job from the bid's queue for good. Other jobs may still use it.
func (b *Broker) bar(d *bid, why string) { b.addStrike(d, why).Barred = true }

func (b *Broker) addStrike(d *bid, why string) *model.Strike {
	b.saveJob(d.job)
	return d.job.addStrike(d.Site, d.Target.Queue, d.Host.Bid, why)
}

func (j *job) addStrike(site string, queue model.Queue, host model.BidID, why string) *model.Strike {
	strike := j.strike(site, queue, host)
	if strike == nil {
		j.Part.Strikes = append(j.Part.Strikes, model.Strike{Site: site, Queue: queue.String(), Host: host})
		strike = &j.Part.Strikes[len(j.Part.Strikes)-1]
	}
	strike.Count++
	strike.Detail = cmp.Or(why, strike.Detail)
	j.replan = true
	return strike
}
