package daemon

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/store"
)

// sweepPatience bounds one call to a site, whose filesystem can hang for good.
const sweepPatience = 10 * time.Minute

// sweeper removes the folders of bids for one prune.
type sweeper struct {
	opts           client.PruneOptions
	links          map[string]*link.Link
	filesElsewhere map[string]bool   // the delegates, which see to their own
	own            []*link.Link      // those that were made for it
	trouble        map[string]string // why a site is not asked, or not again
}

func (d *Daemon) newSweeper(ctx context.Context, opts client.PruneOptions) (sweeper, error) {
	s := sweeper{opts: opts, filesElsewhere: map[string]bool{}, links: map[string]*link.Link{}, trouble: map[string]string{}}
	if _, err := d.reload(ctx); err != nil {
		return s, err
	}
	known, err := d.store.Sites(ctx)
	if err != nil {
		return s, err
	}
	err = d.do(ctx, func(t *term, _ time.Time) error {
		for name, l := range d.links {
			if s.links[name] = l.Link; l.settings.Delegate() {
				s.filesElsewhere[name] = true
			}
		}
		for _, status := range t.Sites() {
			if status.State == model.SiteNeedsLogin {
				s.trouble[status.Key()] = fmt.Sprintf("%s needs a login; run berth site login %[1]s, and prune again", status.Name)
			}
		}
		return nil
	})
	// Nobody logs in to a site that was removed, but one on this machine takes no login.
	for _, site := range known {
		if err == nil && s.links[site.Name] == nil && site.SSH == "" {
			l := link.New(d.workdir(*site), nil, d.binaries)
			s.links[site.Name], s.own = l, append(s.own, l)
		}
	}
	return s, err
}

func (s *sweeper) close() {
	for _, l := range s.own {
		l.Close()
	}
}

// sweep removes what the remains have at the sites, and returns why it could not for some.
func (s *sweeper) sweep(ctx context.Context, all []*store.Remains) map[*store.Remains]string {
	bySite, of := map[string][]relay.Leftover{}, map[string]*store.Remains{}
	for _, r := range all {
		for _, b := range r.Bids {
			bySite[b.At()], of[b.Tag] = append(bySite[b.At()], relay.Leftover{Tag: b.Tag, Place: b.Place}), r
		}
	}
	failures := map[*store.Remains]string{}
	for _, site := range slices.Sorted(maps.Keys(bySite)) {
		for bids := range slices.Chunk(bySite[site], pruneStep) {
			for i, why := range s.sweepAt(ctx, site, bids) {
				r := of[bids[i].Tag]
				failures[r] = cmp.Or(failures[r], why)
			}
		}
	}
	return failures
}

// sweepAt returns for each bid why its folders stay, or "". It may return nil for none.
func (s *sweeper) sweepAt(ctx context.Context, site string, bids []relay.Leftover) []string {
	switch l := s.links[site]; {
	case s.filesElsewhere[site]:
	case l == nil && !s.opts.Force:
		s.trouble[site] = site + " is a site no more; add it again, or use --force and leave the files there"
	case l != nil && s.trouble[site] == "" && !s.opts.DryRun:
		ctx, cancel := context.WithTimeout(ctx, sweepPatience)
		defer cancel()
		failures, err := relay.Prune.Call(ctx, l, bids)
		for i, why := range failures {
			if why != "" {
				failures[i] = "at " + site + ": " + why
			}
		}
		if err == nil {
			return failures
		}
		s.trouble[site] = fmt.Sprintf("%s can't be reached (%v); prune again when it can", site, err)
	}
	return slices.Repeat([]string{s.trouble[site]}, len(bids))
}
