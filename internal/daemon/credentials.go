package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
)

// maxCredentials is how many one user may have.
const maxCredentials = 100

// AddCredential adds one of an owner's credentials, or replaces it.
func (d *Daemon) AddCredential(ctx context.Context, owner string, in client.NewCredential) (client.Credential, error) {
	settings, err := d.reload(ctx)
	sites := settings.Called(in.Site)
	if err != nil || len(sites) == 0 {
		return client.Credential{}, cmp.Or(err, noSuchSite(in.Site))
	}
	c, err := d.vault.Admit(owner, in, sites[0], wallTime())
	if err != nil {
		return client.Credential{}, err
	}
	c.WarnedAt = c.AddedAt // the answer says when it expires
	return credentialView(c), d.do(ctx, func(t *term, _ time.Time) error {
		own := slices.DeleteFunc(slices.Clone(t.credentials), func(o *model.Credential) bool { return o.Owner != owner })
		old := find(own, owner, c.Site, c.Name)
		switch {
		case old == nil && len(own) >= maxCredentials:
			return model.Invalidf("you have %d credentials, which is the most; berth credential remove removes one", len(own))
		case old != nil && (old.Login != c.Login || old.Workdir != c.Workdir) && t.inUse(old):
			return model.Invalidf("your jobs at %s still use the login %s; give this credential another --name, or wait for them to end", c.Site, old.Login)
		}
		t.outdated = true
		return d.store.PutCredential(t.ctx, c, model.Records{})
	})
}

func find(all []*model.Credential, owner, site, name string) *model.Credential {
	if i := slices.IndexFunc(all, func(c *model.Credential) bool { return c.Owner == owner && c.Site == site && c.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func (t *term) inUse(c *model.Credential) bool {
	return slices.ContainsFunc(t.Sites(), func(s broker.SiteStatus) bool { return s.Seat == c.Seat() && s.Called(c.Site) && s.InUse })
}

// RemoveCredential removes a credential that no bid depends on.
func (d *Daemon) RemoveCredential(ctx context.Context, owner, site, name string) (view client.Credential, err error) {
	err = d.do(ctx, func(t *term, _ time.Time) error {
		switch c := find(t.credentials, owner, site, name); {
		case c == nil:
			return fmt.Errorf("credential %s at %s: %w; berth credential list shows them", name, site, model.ErrNotFound)
		case t.inUse(c):
			return model.Invalidf("jobs at %s still use that credential, and could not be cancelled without it; cancel them first", site)
		default:
			view, t.outdated = credentialView(c), true
			return d.store.DropCredential(t.ctx, c)
		}
	})
	return view, err
}

// Credentials returns an owner's credentials, or with [model.Anyone] everybody's.
func (d *Daemon) Credentials(ctx context.Context, owner string) (client.CredentialList, error) {
	all, err := d.store.Credentials(ctx, owner)
	list := client.CredentialList{Credentials: []client.Credential{}}
	for _, c := range all {
		list.Credentials = append(list.Credentials, credentialView(c))
	}
	return list, err
}

func credentialView(c *model.Credential) client.Credential {
	state := "valid"
	if now := wallTime(); c.Expired(now) {
		state = "expired"
	} else if expiring(c, now) {
		state = "expiring"
	}
	return client.Credential{
		User: c.Owner, Site: c.Site, Name: c.Name, Login: stated(c.Login), PublicKey: stated(c.PublicKey), Workdir: stated(c.Workdir),
		State: state, AddedAt: *instant(c.AddedAt), ExpiresAt: instant(c.ExpiresAt),
	}
}

// seats returns the sites as the owners of the credentials have them. One that may take no new bids is
// retired if it is in use, and otherwise left out.
func (t *term) seats(sites []config.Site, inUse, retired map[string]bool) (seats []config.Site) {
	seen := map[string]bool{}
	for _, c := range t.credentials {
		id, err := t.daemon.vault.Unseal(c)
		if err != nil {
			t.daemon.log.Error("a credential can't be used", "error", err)
		}
		for _, s := range sites {
			seat := s.Seated(c, id)
			// A site that has changed its kind must not take a user's seat for a way into the broker's own account.
			fits := c.Login != "" && s.TakesKey() || c.Login == "" && s.TakesToken()
			over := retired[s.Name] || c.Expired(wallTime())
			if key := seat.Key(); s.Called(c.Site) && !seen[key] && (inUse[key] || fits && !over) {
				seats, seen[key], retired[key] = append(seats, seat), true, over || !fits
			}
		}
	}
	return seats
}
