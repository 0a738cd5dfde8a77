package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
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

// conditions is a WHERE clause in the making. It has only the terms that are needed, so that SQLite can
// choose an index by them.
type conditions struct {
	terms []string
	args  []any
}

// owned begins a clause for an owner's rows, or with [model.Anyone] for everybody's.
func owned(owner, term string) conditions {
	c := conditions{terms: []string{term}}
	c.add(owner != model.Anyone, `owner = ?`, owner)
	return c
}

func (c *conditions) String() string { return strings.Join(c.terms, " AND ") }

// add adds a term if it is wanted. Each ? in it stands for arg.
func (c *conditions) add(wanted bool, term string, arg any) {
	if wanted {
		c.args = append(c.args, arg)
		c.terms = append(c.terms, strings.ReplaceAll(term, "?", fmt.Sprint("$", len(c.args))))
	}
}

// named adds the term that a text is a name or matches it as a glob, unless the name is empty.
func (s *Store) named(c *conditions, text, name string) {
	if name == "" {
		return
	}
	operator, pattern := "GLOB", name
	if s.postgres {
		operator, pattern = "~", globRegexp(name)
	}
	c.args = append(c.args, name)
	c.add(true, fmt.Sprintf(`(%[1]s = $%d OR %[1]s %[3]s ?)`, text, len(c.args), operator), pattern)
}

// set makes one argument of many values, for json_each.
func set[T ~int64 | ~string](values []T) string {
	data, _ := json.Marshal(values) // numbers and strings can't fail
	return string(data)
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

// listed selects the ids in a first argument that [set] has made.
const listed = `SELECT CAST(value AS BIGINT) FROM json_each($1)`

// page searches a table once, and loads the jobs that a query selects by the ids that were found.
func (s *Store) page(ctx context.Context, table string, c conditions, f Filter, jobs string) (page model.Records, err error) {
	c.add(len(f.States) > 0, `state IN (SELECT value FROM json_each(?))`, set(f.States))
	c.add(f.Before != 0, `id < ?`, f.Before)
	search := fmt.Sprintf(`SELECT CAST(id AS TEXT) FROM %s WHERE %s ORDER BY id DESC LIMIT %d`, table, &c, f.Limit)
	err = transact(ctx, s.reader, func(tx *sql.Tx) error {
		ids, err := values[int64](ctx, tx, search, c.args...)
		if err == nil {
			page, err = load(ctx, tx, jobs, set(ids))
		}
		return err
	})
	return page, err
}

// values is records for what is small.
func values[V any](ctx context.Context, db querier, query string, args ...any) ([]V, error) {
	found, err := records[V](ctx, db, query, args...)
	all := make([]V, len(found))
	for i, v := range found {
		all[i] = *v
	}
	return all, err
}
