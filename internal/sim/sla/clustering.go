package sla

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth/berth/internal/agreement"
	"github.com/berth/berth/internal/calendar"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/sim/report"
)

// resources are R1 to R8 of the published comparison. It states only their MIPS, each the sum over its
// CPUs. The classes are assumed.
var resources = []struct {
	mips float64
	match.Class
}{
	{24, match.Class{Security: 1, OS: "linux", Cores: 2}},
	{39, match.Class{Security: 1, OS: "darwin", Cores: 3}},
	{120, match.Class{Security: 2, OS: "linux", Cores: 4}},
	{60, match.Class{Security: 2, OS: "darwin", Cores: 4}},
	{72, match.Class{Security: 2, OS: "linux", Cores: 4}},
	{66, match.Class{Security: 3, OS: "darwin", Cores: 2}},
	{180, match.Class{Security: 3, OS: "darwin", Cores: 6}},
	{216, match.Class{Security: 3, OS: "linux", Cores: 8}},
}

// price is 1 for a second of any CPU.
var price = model.Price{CoreHour: 3600 * model.One}

// Clustering is one run of the study of what sorting resources into clusters gains.
type Clustering struct {
	Jobs      int
	Clustered bool // or else a resource that does not suit a job is found out by asking it
	Order     model.Asking
	Prefer    model.Preference
	RoundTrip time.Duration // of a question to one resource, or to several at once
	Seed      uint64
}

// drawJob returns a job whose time limit is its run time on CPUs of 1 MIPS: 10 million instructions on
// each, give or take a tenth.
func drawJob(dice *rand.Rand) *model.Spec {
	return &model.Spec{
		Request:  model.Request{Tasks: 1 << dice.IntN(4), Time: time.Duration(9000+dice.IntN(2001)) * time.Millisecond},
		Security: 1 + dice.IntN(3), OS: []string{"linux", "darwin"}[dice.IntN(2)],
	}
}

// grid is the resources during one run.
type grid struct {
	Clustering
	coordinator agreement.Coordinator
	index       *match.Index
	calendars   []*calendar.Calendar
	accesses    []int
	now         time.Time
	result      report.ClusteringResult
}

// Run negotiates the jobs one by one. With the same seed, a longer run begins with the jobs of a shorter one.
func (c Clustering) Run(ctx context.Context) (report.ClusteringResult, error) {
	g, err := c.run(ctx)
	return g.result, err
}

func (c Clustering) run(ctx context.Context) (*grid, error) {
	g := &grid{
		Clustering: c, coordinator: agreement.Coordinator{Order: c.Order, Rand: rand.New(rand.NewPCG(c.Seed, 7))},
		accesses: make([]int, len(resources)), now: zero, result: report.ClusteringResult{Jobs: c.Jobs, Clustered: c.Clustered},
	}
	var classes []match.Class
	for _, r := range resources {
		classes, g.calendars = append(classes, r.Class), append(g.calendars, calendar.New(r.Cores))
	}
	g.index = match.NewIndex(classes)

	dice := rand.New(rand.NewPCG(c.Seed, 8))
	for id := range int64(c.Jobs) {
		if err := ctx.Err(); err != nil {
			return g, err
		}
		job := drawJob(dice)
		whole, parts := g.candidates(job)
		if !g.placeWhole(id, job, whole) && !g.placeSplit(id, job, parts) {
			return g, fmt.Errorf("no resources took job %d", id+1)
		}
	}
	return g, nil
}

// candidates returns the resources to ask for all of a job, and for parts of it.
func (g *grid) candidates(job *model.Spec) (whole, parts []int) {
	if g.Clustered {
		answer := g.index.Lookup(match.Category(job))
		return answer.Enough, answer.Smaller
	}
	for r := range resources {
		whole = append(whole, r)
	}
	return whole, whole
}

func suits(r int, job *model.Spec) bool { return resources[r].Bars(match.Category(job)) == "" }

func runTime(r int, job *model.Spec) time.Duration {
	return job.Run(resources[r].mips / float64(resources[r].Cores))
}

// terms have no deadline to speak of.
func (g *grid) terms(job *model.Spec, length time.Duration) model.Terms {
	return model.Terms{Cores: job.Request.TotalCores(), Length: length, Window: model.Window{Earliest: g.now, Latest: g.now.Add(model.Day)}}
}

func (g *grid) providers(job *model.Spec, among []int) (providers []agreement.Provider) {
	for _, r := range among {
		t := g.terms(job, runTime(r, job))
		providers = append(providers, agreement.Provider{
			Name: fmt.Sprint("R", r+1), Terms: t, Free: g.calendars[r].Capacity(), Cost: price.Of(model.UsageOf(t.Cores, 0, t.Length)), Accesses: g.accesses[r],
		})
	}
	return providers
}

// question asks some resources at once, and waits for their answers.
func (g *grid) question(asked ...int) {
	g.now, g.result.Attempts = g.now.Add(g.RoundTrip), g.result.Attempts+len(asked)
	for _, r := range asked {
		g.accesses[r]++
	}
}

func (g *grid) book(r int, id int64, t model.Terms) bool {
	start, ok := g.calendars[r].Book(id, t, calendar.Earliest)
	if ok {
		g.result.Time = max(g.result.Time, start.Add(t.Length).Sub(zero).Seconds())
		g.result.Cost = g.result.Cost.Plus(price.Of(model.UsageOf(t.Cores, 0, t.Length)))
	}
	return ok
}

func (g *grid) placeWhole(id int64, job *model.Spec, among []int) bool {
	signer, _ := ask(g.coordinator, g.providers(job, among), g.Prefer, func(i int) bool {
		r := among[i]
		g.question(r)
		return suits(r, job) && g.book(r, id, g.terms(job, runTime(r, job)))
	})
	return signer >= 0
}

// placeSplit sends out a template, and then the tentative agreement. The parts start together, and all
// take as long as the slowest.
func (g *grid) placeSplit(id int64, job *model.Spec, among []int) bool {
	g.question(among...)
	willing := slices.DeleteFunc(slices.Clone(among), func(r int) bool { return !suits(r, job) })
	template := g.terms(job, slowest(job, willing))
	template.Window = template.Window.Shift(g.RoundTrip)
	start, shares := agreement.Divide(template, 1, g.providers(job, willing), g.Prefer)

	var signers []int
	for _, share := range shares {
		signers = append(signers, willing[share.Provider])
	}
	g.question(signers...)
	for i, r := range signers {
		if !g.book(r, id, model.Terms{Cores: shares[i].Cores, Length: slowest(job, signers), Window: model.Window{Earliest: start, Latest: start}}) {
			return false
		}
	}
	g.result.Split++
	return shares != nil
}

func slowest(job *model.Spec, among []int) (longest time.Duration) {
	for _, r := range among {
		longest = max(longest, runTime(r, job))
	}
	return longest
}
