package plan

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
)

var nine = time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC)

func goalIn(ahead time.Duration) *Goal {
	return &Goal{Now: nine, Window: model.Window{Earliest: nine.Add(ahead), Latest: nine.Add(ahead)}, Confidence: 0.95}
}

// busyFor returns a queue whose machine has long been kept that busy, by one job after another.
func busyFor(site string, wait time.Duration) Venue {
	s, at := forecast.NewSite(forecast.Options{}), nine.Add(-200*(wait+time.Hour))
	r := forecast.Request{Cores: 8, Time: time.Hour}
	for key := range forecast.Key(200) {
		s.Submitted(at, key, r)
		s.Started(at.Add(wait), key)
		at = at.Add(wait + time.Hour)
		s.Left(at, key)
	}
	usual := s.Usual(r)
	return Venue{
		Site: site, MaxEarly: model.MaxDuration, Usual: usual,
		Wait: func(time.Duration) forecast.Distribution { return usual }, Guide: usual.Within,
	}
}

func TestLeadsStretchWithTheWait(t *testing.T) {
	for wait, want := range map[time.Duration][2]time.Duration{
		0: {time.Minute, time.Minute}, 8 * time.Minute: {8 * time.Minute, 30 * time.Minute}, 5 * time.Hour: {5 * time.Hour, 16 * time.Hour},
	} {
		g := goalIn(2 * model.Day)
		s := new(Planner).Schedule(model.Planned, g, nil, []Venue{busyFor("a", wait)})
		if lead := g.Latest.Sub(s.Bids[0].At); len(s.Bids) != 1 || s.Chance < 0.95 || lead < want[0] || lead > want[1] {
			t.Errorf("for a wait of %s: %d bids, the first %s ahead, with a chance of %.3f", wait, len(s.Bids), lead, s.Chance)
		}
	}
}

func TestALeadAllowsForTheStartUpAndKeepsToTheQueuesLimit(t *testing.T) {
	g, quick, slow := goalIn(model.Day), busyFor("a", 0), busyFor("a", 5*time.Hour)
	quick.Startup, slow.MaxEarly = 10*time.Minute, time.Hour
	if s := new(Planner).Schedule(model.Planned, g, nil, []Venue{quick}); g.Latest.Sub(s.Bids[0].At) != 11*time.Minute {
		t.Errorf("with a slow start-up: %+v", s)
	}
	if s := new(Planner).Schedule(model.Planned, g, nil, []Venue{slow}); g.Latest.Sub(s.Bids[0].At) > time.Hour || s.Chance > 0.1 {
		t.Errorf("with a short limit: %+v", s)
	}
}

func TestALiveBidThatSufficesNeedsNoOther(t *testing.T) {
	venues := []Venue{busyFor("b", 0)}
	for chance, want := range map[float64]int{0.96: 0, 0.9: 1} {
		if s := new(Planner).Schedule(model.Planned, goalIn(time.Minute), []Prospect{{"a", chance}}, venues); len(s.Bids) != want {
			t.Errorf("beside a chance of %v: %d bids, want %d", chance, len(s.Bids), want)
		}
	}
}

func guides(chance float64, n int, site func(int) string) (venues []Venue) {
	for i := range n {
		venues = append(venues, Venue{
			Site: site(i), MaxEarly: model.Day,
			Wait:  func(time.Duration) forecast.Distribution { return forecast.Distribution{} },
			Guide: func(time.Duration) float64 { return chance },
		})
	}
	return venues
}

func TestGRSTakesTheFewestQueuesThatReachTheConfidence(t *testing.T) {
	p := &Planner{Strategy: model.DefaultStrategy()}
	apart, together := func(i int) string { return fmt.Sprint(i) }, func(int) string { return "a" }
	for name, c := range map[string]struct {
		venues []Venue
		bids   int
		chance float64
	}{
		"five are too few":      {guides(0.25, 5, apart), 5, 0.763},
		"it takes eleven":       {guides(0.25, 20, apart), 11, 0.958},
		"below the cutoff":      {guides(0.24, 20, apart), 1, 0.24},
		"queues of a same site": {guides(0.5, 20, together), 1, 0.5},
	} {
		g := goalIn(time.Hour)
		s := p.Schedule(model.GRS, g, nil, c.venues)
		if len(s.Bids) != c.bids || math.Abs(s.Chance-c.chance) > 0.001 || g.Latest.Sub(s.Bids[0].At) != 15*time.Minute {
			t.Errorf("%s: %d bids and a chance of %.3f, want %d and %.3f", name, len(s.Bids), s.Chance, c.bids, c.chance)
		}
	}
}

func TestReviewsComeAtEachLeadAndEndAtTheStart(t *testing.T) {
	g, seen := goalIn(3*model.Day), map[time.Duration]bool{}
	for g.Now.Before(g.Latest) {
		g.Now = new(Planner).Review(g)
		seen[g.Latest.Sub(g.Now)] = true
	}
	for _, lead := range append(leads, 0) {
		if !seen[lead] {
			t.Errorf("no review %s ahead", lead)
		}
	}
}

func TestAQuoteFollowsTheRecordOfLikeSlots(t *testing.T) {
	var r Record
	if p := r.Probability(0.97, 0.99, time.Hour); math.Abs(p-0.97) > 1e-9 {
		t.Errorf("with no record: %v", p)
	}
	for i := range 2 * MaxOutcomes {
		r.Add(Outcome{Ease: 0.99, Ahead: time.Hour, Kept: i%10 > 0})
	}
	if p := r.Probability(0.97, 0.99, time.Hour); p < 0.86 || p > 0.9 {
		t.Errorf("after nine in ten were kept: %v", p)
	}
	if easier, sooner := r.Probability(0.97, 0.9999, time.Hour), r.Probability(0.97, 0.99, time.Minute); min(easier, sooner) < 0.969 {
		t.Errorf("slots that are unlike those got %v and %v", easier, sooner)
	}
}
