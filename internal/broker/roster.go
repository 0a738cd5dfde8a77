package broker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

// A site in the settings may have seats: users' own accounts there. To the broker each is a site, with its
// own session, listings and limits. They share the site's name, forecasts, standing and allowance.

// roster is the sites as one user sees them with one credential, in order of preference.
type roster struct {
	sites  []*site
	denied []string     // why each may not be used, or ""
	index  *match.Index // nil when one has been described anew
}

// roster returns the sites for a user's job.
func (b *Broker) roster(owner string, spec *model.Spec) *roster {
	seat := model.Seat{Owner: owner, Credential: cmp.Or(spec.Credential, model.DefaultCredential)}
	r := b.rosters[seat]
	if r != nil {
		return r
	}
	r = &roster{}
	for _, s := range b.ranked {
		if s.Seat != (model.Seat{}) {
			continue
		}
		var why string
		switch own := b.sites[seat.At(s.Name)]; {
		case own != nil && !own.Retired:
			s = own
		case seat.Credential != model.DefaultCredential:
			why = fmt.Sprintf("has no credential of yours called %s; berth credential list shows them", seat.Credential)
		case s.Guarded && !slices.Contains(s.OpenTo, owner) && !slices.Contains(s.OpenTo, model.Anyone):
			why = "is not open to you without a credential of your own; see berth credential add, or ask its operator for open_to"
		}
		r.sites, r.denied = append(r.sites, s), append(r.denied, why)
	}
	if len(b.rosters) >= maxRosters {
		clear(b.rosters)
	}
	b.rosters[seat] = r
	return r
}

// maxRosters bounds what is remembered, since a user may name any credential.
const maxRosters = 4096

// bars returns why the ith site is ruled out for a job without asking it, or "".
func (r *roster) bars(i int, spec *model.Spec) string {
	return cmp.Or(match.Settings(spec, &r.sites[i].Site), r.denied[i])
}

// lookup returns how the sites stand to a job's category.
func (r *roster) lookup(spec *model.Spec) *match.Answer {
	if r.index == nil {
		classes := make([]match.Class, len(r.sites))
		for i, s := range r.sites {
			classes[i] = match.ClassOf(&s.Site, s.desc)
		}
		r.index = match.NewIndex(classes)
	}
	return r.index.Lookup(match.Category(spec))
}

// siteFor returns the site of that name as a job sees it.
func (b *Broker) siteFor(j *job, name string) *site {
	for _, s := range b.roster(j.Owner, j.Spec).sites {
		if s.Name == name {
			return s
		}
	}
	return b.site(name)
}

// SitesFor returns the status of the sites in the settings, as a user with that credential sees them.
// An empty credential is the default one.
func (b *Broker) SitesFor(owner, credential string) []SiteStatus {
	r := b.roster(owner, &model.Spec{Credential: credential})
	statuses := make([]SiteStatus, len(r.sites))
	for i, s := range r.sites {
		statuses[i] = b.status(s)
		statuses[i].Denied = r.denied[i]
	}
	return statuses
}
