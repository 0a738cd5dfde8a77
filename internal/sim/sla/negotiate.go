package sla

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/agreement"
	"github.com/berth/berth/internal/calendar"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/report"
)

// Keeping is how a resource keeps its calendar.
type Keeping string

// The ways of keeping a calendar.
const (
	Oracle Keeping = "oracle" // accepts only the jobs of its own perfect packing
	Fixed  Keeping = "fixed"  // accepts what fits, at the roomiest start
	Repack Keeping = "repack" // also moves its bookings
)

// Keepings lists the ways of keeping a calendar.
var Keepings = []Keeping{Oracle, Fixed, Repack}

// Negotiation is one run of the study of the orders of asking.
type Negotiation struct {
	Resources int
	Order     model.Asking
	Keeping   Keeping
	Seed      uint64
}

// Run puts the jobs of a perfect packing to the resources, one by one, and returns them in that order.
// The jobs depend only on the seed and on the number of resources.
func (n Negotiation) Run(ctx context.Context, progress func(done, total int)) ([]report.Deal, error) {
	jobs := pack(n.Resources, rand.New(rand.NewPCG(n.Seed, 6)))
	coordinator := agreement.Coordinator{Order: n.Order, Rand: rand.New(rand.NewPCG(n.Seed, 7))}
	calendars, providers := make([]*calendar.Calendar, n.Resources), make([]agreement.Provider, n.Resources)
	for i := range calendars {
		calendars[i] = calendar.New(Cores)
		providers[i] = agreement.Provider{Name: strconv.Itoa(i), Free: calendars[i].Capacity()}
	}

	deals := make([]report.Deal, len(jobs))
	for id, job := range jobs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		progress(id, len(jobs))
		for i := range providers {
			providers[i].Terms = job.Terms
		}
		signer, attempts := ask(coordinator, providers, "", func(i int) bool { return n.Keeping.accepts(calendars[i], i, int64(id), job) })
		if signer >= 0 {
			providers[signer].Free = calendars[signer].Capacity()
		}
		deals[id] = report.Deal{
			Cores: job.Cores, Hours: int(job.Length / time.Hour), Earliest: hours(job.Window.Earliest), Latest: hours(job.Finish()),
			Attempts: attempts, Resource: signer,
		}
	}
	// A start is known only now that nothing moves it.
	for _, c := range calendars {
		for _, b := range c.Bookings() {
			deals[b.ID].Start = hours(b.Start)
		}
	}
	return deals, nil
}

// ask goes to the providers in the coordinator's order, and returns the one that accepts, or -1.
func ask(c agreement.Coordinator, providers []agreement.Provider, prefer model.Preference, accepts func(provider int) bool) (signer, attempts int) {
	var rejected []string
	for {
		i := c.Next(providers, rejected, prefer)
		if i < 0 {
			return i, attempts
		}
		providers[i].Accesses++
		if attempts++; accepts(i) {
			return i, attempts
		}
		if name := providers[i].Name; !slices.Contains(rejected, name) {
			rejected = append(rejected, name)
		}
	}
}

func (k Keeping) accepts(c *calendar.Calendar, resource int, id int64, job packed) (ok bool) {
	switch k {
	case Oracle:
		if job.home == resource {
			job.Window = model.Window{Earliest: job.start, Latest: job.start}
			_, ok = c.Book(id, job.Terms, calendar.Earliest)
		}
	case Fixed:
		_, ok = c.Book(id, job.Terms, calendar.Roomiest)
	case Repack:
		_, _, ok = c.Repack(id, job.Terms, calendar.Roomiest)
	}
	return ok
}
