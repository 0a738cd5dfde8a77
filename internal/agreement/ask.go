// Package agreement decides whom to negotiate with: which signing site to ask next, how a request that
// is too large for any one is shared out, and how far a site's word can be trusted.
package agreement

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/berth/berth/internal/model"
)

// Provider is a signing site that a request could be put to.
type Provider struct {
	Name  string
	Terms model.Terms // that it would be asked to sign, which depend on its speed
	Free  model.Capacity
	Cost  model.Amount
	// Accesses counts the times that it has been asked, for any request.
	Accesses int
	// Distrust is the share of its recent contracts that it has broken, as [Standing] weighs them.
	Distrust float64
}

// Fits reports whether the provider's published capacity has room for its terms.
func (p *Provider) Fits() bool {
	_, ok := p.Free.Earliest(p.Terms)
	return ok
}

// free returns how many cores the provider has free on average, from the earliest start to the latest finish.
func (p *Provider) free() float64 { return p.Free.Mean(p.Terms.Window.Earliest, p.Terms.Finish()) }

// Coordinator asks providers in an order.
type Coordinator struct {
	Order model.Asking
	Rand  *rand.Rand
}

// blindTries is how many providers bestfit asks once no published capacity fits. They may still make room
// by moving their bookings.
const blindTries = 2

// Next returns the index of the provider to ask, after those that have rejected the request, or -1 once
// it is hopeless. A preference comes first, then the providers' records, then the order of asking, and
// last the closest match.
func (c Coordinator) Next(providers []Provider, rejected []string, prefer model.Preference) int {
	all := make([]int, len(providers))
	for i := range all {
		all[i] = i
	}
	out := make(map[string]bool, len(rejected))
	for _, name := range rejected {
		out[name] = true
	}
	left := slices.DeleteFunc(slices.Clone(all), func(i int) bool { return out[providers[i].Name] })
	if len(left) == 0 {
		return -1
	}
	least := func(score func(*Provider) float64) { left = lowest(left, providers, score) }

	order := c.Order
	if order == model.BestFit {
		if least(func(p *Provider) float64 { return penalise(!p.Fits()) }); !providers[left[0]].Fits() {
			if order = model.HRL; len(rejected) >= blindTries {
				return -1
			}
		}
	}
	switch prefer {
	case model.Cheapest:
		least(func(p *Provider) float64 { return float64(p.Cost) })
	case model.Soonest:
		least((*Provider).finish)
	}
	least(func(p *Provider) float64 { return p.Distrust })

	switch order {
	case model.RAB: // one that has rejected it is drawn as often as its equals, unless a preference has moved on from it
		like := &providers[left[0]]
		if prefer != "" {
			return left[c.Rand.IntN(len(left))]
		}
		all = slices.DeleteFunc(all, func(i int) bool { return providers[i].Distrust != like.Distrust })
		return all[c.Rand.IntN(len(all))]
	case model.RAE:
		return left[c.Rand.IntN(len(left))]
	case model.LAF:
		least(func(p *Provider) float64 { return float64(p.Accesses) })
	case model.HRL:
		least(func(p *Provider) float64 { return -p.free() / float64(max(p.Free.Cores, 1)) })
	case model.BestFit:
		least(func(p *Provider) float64 { return Deviation(p.free(), float64(p.Terms.Cores)) })
	}
	least(func(p *Provider) float64 { return Deviation(float64(p.Free.Cores), float64(p.Terms.Cores)) })
	return left[0]
}

// finish returns when the provider would have done the work, in seconds, or later than any if it has no room.
func (p *Provider) finish() float64 {
	start, ok := p.Free.Earliest(p.Terms)
	if !ok {
		return 1 << 62
	}
	return float64(start.Add(p.Terms.Length).Unix())
}

func penalise(bad bool) float64 {
	if bad {
		return 1
	}
	return 0
}

// lowest keeps the providers with the lowest score, in their order.
func lowest(among []int, providers []Provider, score func(*Provider) float64) []int {
	kept, best := among[:0], 0.0
	for _, i := range among {
		s := score(&providers[i])
		if len(kept) == 0 || cmp.Less(s, best) {
			kept, best = kept[:0], s
		}
		if s == best {
			kept = append(kept, i)
		}
	}
	return kept
}
