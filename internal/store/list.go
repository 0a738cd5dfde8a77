package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/berth/berth/internal/model"
)

// Filter selects a page of an owner's jobs or booked slots, counting from the newest. A field that is
// zero lets all through.
type Filter struct {
	Owner        string // or [model.Anyone]
	States       []string
	Name         string // a glob
	Site         string // where it ran, or runs; or that site's pool of hosts
	Slot         model.SlotID
	Pool         string
	TES          bool      // only the jobs that were submitted as tasks
	Since, Until time.Time // when it was submitted
	Before       int64     // an id
	Limit        int
}

// Jobs returns a page of jobs with their slots, bids and grants, all in order of id.
func (s *Store) Jobs(ctx context.Context, f Filter) (model.Records, error) {
	sites, err := s.Called(ctx, f.Site)
	if err != nil {
		return model.Records{}, err
	}
	c := owned(f.Owner, `NOT holder AND parent = 0`)
	s.named(&c, `name`, f.Name)
	c.add(f.Site != "", `site IN (SELECT value FROM json_each(?))`, set(append(sites, f.Site)))
	c.add(f.Slot != 0, `id IN (SELECT id FROM jobs WHERE slot = ?)`, f.Slot)
	c.add(f.Pool != "", `pool = ?`, f.Pool)
	c.add(f.TES, `EXISTS (SELECT 1 FROM specs WHERE job = jobs.id AND instr(specs.record, ?) > 0)`, `"tes":{`)
	c.add(!f.Since.IsZero(), `submitted_at >= ?`, f.Since.UnixMilli())
	c.add(!f.Until.IsZero(), `submitted_at < ?`, f.Until.UnixMilli())
	return s.page(ctx, "jobs", c, f, listed)
}

// Slots returns a page of booked slots and named pools as Slot returns one, in order of id.
func (s *Store) Slots(ctx context.Context, f Filter) (model.Records, error) {
	const held = `EXISTS (SELECT 1 FROM jobs WHERE slot = slots.id AND holder`
	sites, err := s.Called(ctx, f.Site)
	if err != nil {
		return model.Records{}, err
	}
	c := owned(f.Owner, `booked AND `+held+`)`)                                                  // one that was pruned may have left its promise
	c.terms = append(c.terms, `(record ->> 'elastic' IS NULL OR record ->> 'name' IS NOT NULL)`) // not the pool of one array
	s.named(&c, `record ->> 'name'`, f.Name)
	c.add(f.Site != "", held+` AND site IN (SELECT value FROM json_each(?)))`, set(append(sites, f.Site)))
	c.add(f.Slot != 0, `id = ?`, f.Slot)
	c.add(f.Pool != "", `record ->> 'elastic' IS NOT NULL AND record ->> 'name' = ?`, f.Pool)
	c.add(!f.Since.IsZero(), `NOT `+held+` AND submitted_at < ?)`, f.Since.UnixMilli())
	c.add(!f.Until.IsZero(), held+` AND submitted_at < ?)`, f.Until.UnixMilli())
	return s.page(ctx, "slots", c, f, parts(listed))
}

// page searches a table once, and loads the jobs that a query selects by the ids that were found.
func (s *Store) page(ctx context.Context, table string, c conditions, f Filter, jobs string) (page model.Records, err error) {
	c.add(len(f.States) > 0, `state IN (SELECT value FROM json_each(?))`, set(f.States))
	c.add(f.Before != 0, `id < ?`, f.Before)
	search := fmt.Sprintf(`SELECT CAST(id AS TEXT) FROM %s WHERE %s ORDER BY id DESC LIMIT %d`, table, &c, f.Limit)
	err = s.reader.view(ctx, func(tx *sql.Tx) error {
		ids, err := values[int64](ctx, tx, search, c.args...)
		if err == nil {
			page, err = load(ctx, tx, jobs, set(ids))
		}
		return err
	})
	return page, err
}
