package agreement_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/agreement"
	"github.com/berth/berth/internal/model"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// wanted is terms for an hour, from a start between noon and so many hours later.
func wanted(cores int, slack time.Duration) model.Terms {
	return model.Terms{Cores: cores, Length: time.Hour, Window: model.Window{Earliest: noon, Latest: noon.Add(slack * time.Hour)}}
}

// provider is asked for four cores, and has some of its own busy for two hours from noon.
func provider(name string, cores, busy int) agreement.Provider {
	free := model.Capacity{Cores: cores, Steps: []model.Step{{Free: cores}}}
	return agreement.Provider{Name: name, Terms: wanted(4, 0), Free: free.Less(busy, noon, 2*time.Hour)}
}

// asked returns the names in the order in which they are asked, if all reject.
func asked(c agreement.Coordinator, providers []agreement.Provider, prefer model.Preference) string {
	var rejected []string
	for i := c.Next(providers, nil, prefer); i >= 0; i = c.Next(providers, rejected, prefer) {
		rejected = append(rejected, providers[i].Name)
	}
	return strings.Join(rejected, "")
}

func TestOrdersOfAsking(t *testing.T) {
	for _, c := range []struct {
		why    string
		order  model.Asking
		prefer model.Preference
		change func(p []agreement.Provider)
		want   string
	}{
		{"the fullest that fits, and none that does not after two", model.BestFit, "", nil, "cab"},
		{"two blind tries, the least loaded first", model.BestFit, "", func(p []agreement.Provider) {
			for i := range p {
				p[i].Terms.Cores = 40
			}
		}, "ab"},
		{"the least loaded, by share", model.HRL, "", nil, "abcd"},
		{"load outside the window does not count", model.HRL, "", func(p []agreement.Provider) {
			p[0].Free = p[0].Free.Less(8, noon.Add(time.Hour), model.Day)
		}, "abcd"},
		{"the least accessed, then the closest in size", model.LAF, "", func(p []agreement.Provider) { p[0].Accesses = 1 }, "dcba"},
		{"a bad record comes before the order", model.BestFit, "", func(p []agreement.Provider) { p[2].Distrust = 0.01 }, "abc"},
		{"a preference comes before the record", model.BestFit, model.Cheapest, func(p []agreement.Provider) {
			p[0].Cost, p[1].Cost, p[1].Distrust, p[2].Cost = 3, 1, 0.5, 2
		}, "bca"},
		{"the first to finish", model.HRL, model.Soonest, func(p []agreement.Provider) { p[2].Terms.Length = time.Minute }, "cabd"},
		{"a preference orders even random asking", model.RAB, model.Cheapest, func(p []agreement.Provider) {
			p[0].Cost, p[1].Cost, p[2].Cost = 3, 2, 1
		}, "dcba"},
	} {
		providers := []agreement.Provider{provider("a", 8, 0), provider("b", 32, 8), provider("c", 16, 11), provider("d", 8, 7)}
		if c.change != nil {
			c.change(providers)
		}
		if got := asked(agreement.Coordinator{Order: c.order, Rand: rand.New(rand.NewPCG(1, 1))}, providers, c.prefer); got != c.want {
			t.Errorf("%s, %s: asks %s, want %s", c.order, c.why, got, c.want)
		}
	}
}

func TestOnlyRABRepeatsItselfAndEveryOrderEnds(t *testing.T) {
	var providers []agreement.Provider
	for _, name := range "abcdefgh" {
		providers = append(providers, provider(string(name), 8, 0))
	}
	for _, order := range model.Askings {
		c := agreement.Coordinator{Order: order, Rand: rand.New(rand.NewPCG(1, 1))}
		got := []byte(asked(c, providers, ""))
		n := len(got)
		if slices.Sort(got); string(slices.Compact(got)) != "abcdefgh" || (n > len(providers)) != (order == model.RAB) {
			t.Errorf("%s asks %d times, of %s", order, n, got)
		}
		if i := c.Next(nil, nil, model.Soonest); i != -1 {
			t.Errorf("%s asks provider %d of none", order, i)
		}
	}
}

func TestDeviation(t *testing.T) {
	for _, c := range [][3]float64{{8, 8, 0}, {0, 0, 0}, {12, 8, 50}, {8, 12, -50}, {2, 8, -300}, {0, 8, math.Inf(-1)}, {-1, 8, math.Inf(-1)}} {
		if got := agreement.Deviation(c[0], c[1]); got != c[2] {
			t.Errorf("%v available for %v deviates by %v, want %v", c[0], c[1], got, c[2])
		}
	}
}

func TestDivide(t *testing.T) {
	providers := []agreement.Provider{provider("a", 4, 0), provider("b", 7, 0), provider("c", 16, 6)}
	providers[1].Cost, providers[2].Cost = 1, 2
	for _, c := range []struct {
		why    string
		terms  model.Terms
		task   int
		prefer model.Preference
		later  time.Duration
		want   []agreement.Share
	}{
		{"an exact match", wanted(7, 0), 1, "", 0, []agreement.Share{{Provider: 1, Cores: 7}}},
		{"a plug-in match beats a closer one that falls short", wanted(8, 0), 1, "", 0, []agreement.Share{{Provider: 2, Cores: 8}}},
		{"the largest, then the closest to the rest", wanted(13, 0), 1, "", 0, []agreement.Share{{Provider: 2, Cores: 10}, {Provider: 0, Cores: 3}}},
		{"whole tasks", wanted(18, 0), 3, "", 0, []agreement.Share{{Provider: 2, Cores: 9}, {Provider: 1, Cores: 6}, {Provider: 0, Cores: 3}}},
		{"the cheapest first", wanted(13, 0), 1, model.Cheapest, 0, []agreement.Share{{Provider: 0, Cores: 4}, {Provider: 1, Cores: 7}, {Provider: 2, Cores: 2}}},
		{"the first start at which they add up", wanted(23, 2), 1, "", 2 * time.Hour, []agreement.Share{{Provider: 2, Cores: 16}, {Provider: 1, Cores: 7}}},
		{"all or nothing", wanted(23, 1), 1, "", 0, nil},
		{"cores enough, but not in whole tasks", wanted(20, 0), 4, "", 0, nil},
	} {
		start, got := agreement.Divide(c.terms, c.task, providers, c.prefer)
		if !slices.Equal(got, c.want) || got != nil && start.Sub(noon) != c.later {
			t.Errorf("%s: got %v at %v, want %v after %v", c.why, got, start, c.want, c.later)
		}
	}
}

func TestStandingFallsWithBrokenContractsAndRecovers(t *testing.T) {
	var s agreement.Standing
	add := func(n int, state model.AgreementState) {
		for range n {
			s.Add(&model.Contract{Terms: wanted(1, 0), State: state})
		}
	}
	fresh := s.Chance(noon)
	if add(5, model.AgreementCancelled); s.Distrust(noon) != 0 || fresh >= 1 {
		t.Errorf("with no record, distrust is %v and the chance %v", s.Distrust(noon), fresh)
	}
	if add(25, model.AgreementViolated); s.Distrust(noon) != 0.2 || s.Chance(noon) != 0.8*fresh {
		t.Errorf("after 25 breaches, distrust is %v and the chance %v", s.Distrust(noon), s.Chance(noon))
	}
	if add(125, model.AgreementFulfilled); s.Distrust(noon) != 0.1 {
		t.Errorf("after 125 kept contracts, distrust is %v", s.Distrust(noon))
	}
	if kept, broken := s.Record(noon.Add(31 * model.Day)); kept+broken != 0 {
		t.Errorf("a month later, %d and %d still count", kept, broken)
	}
	add(1000, model.AgreementFulfilled)
	if kept, broken := s.Record(noon); kept != 1000 || broken != 0 {
		t.Errorf("remembers %d kept and %d broken, want the last 1,000", kept, broken)
	}
}
