// Package compose resolves a vgDL document into slots whose parts the broker can bid for one by one.
//
// Each part gets a set of sites, and any choice of one site from each set satisfies every aggregate
// and connector, and fits. So the broker need know nothing of vgDL.
package compose

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/model"
)

// Request is a document, and what it may be composed of.
type Request struct {
	Document *vgdl.Document
	// Base is what every part starts as a copy of. Its Window and its Request.Time serve aggregates with
	// no time clause, and its Sites, Needs and Reservation narrow down the sites.
	Base  model.Spec
	Sites []Site
	Links []model.Link
	Now   time.Time
}

// Site is a site's settings, and what it has.
type Site struct {
	model.Site
	Description *model.Description // nil if it has not answered
}

// Composition is one way to serve a document. Its slots are booked together.
type Composition struct {
	Slots []Slot
	// Rank is the sum of the document's ranks, each for the worst machines that may come to serve it.
	Rank float64
}

// Slot is parts that are acquired as a whole. Compositions share memory, so don't change their lists.
type Slot struct {
	Name  string
	Parts []*model.Spec
}

// Compose returns some dozens of compositions at most, best first: by rank, then by width, then by how
// many sites their parts have to choose from. The error is a *model.InvalidError or an *UnmetError.
func Compose(r Request) ([]Composition, error) {
	c := &composer{Request: r, network: newNetwork(r.Sites, r.Links)}
	for i := range r.Sites {
		c.sites = append(c.sites, survey(i, &r.Sites[i], &r.Base))
	}
	if err := cmp.Or(c.checkAttributes(), c.findLeaves()); err != nil {
		return nil, err
	}

	all := c.candidates(c.narrowest())
	if len(all) == 0 {
		return nil, c.explain()
	}
	for _, counts := range c.widerCounts() {
		all = append(all, c.candidates(counts)...)
	}
	slices.SortStableFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.Rank, a.Rank), b.cores-a.cores, b.fewestSites-a.fewestSites, cmp.Compare(b.meanSites, a.meanSites))
	})
	compositions := make([]Composition, len(all))
	for i := range all {
		compositions[i] = all[i].Composition
	}
	return compositions, nil
}

type composer struct {
	Request
	network network
	sites   []*site

	slots  []vgdl.Slot
	leaves []*leaf           // in the order of slots
	ranged []*vgdl.Aggregate // those whose count is a range

	steps int // left to the searches at hand
}
