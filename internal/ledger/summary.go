package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// Filter selects charges. A field that is zero lets all through.
type Filter struct {
	Owner, Project string
	Slot           model.SlotID
	Sites          []string
	Since, Until   time.Time // from the one, and before the other
}

// Admits reports whether the filter lets a charge through.
func (f Filter) Admits(c model.Charge) bool {
	return (f.Owner == "" || c.Owner == f.Owner) && (f.Slot == 0 || c.Slot == f.Slot) && (f.Project == "" || c.Project == f.Project) &&
		(len(f.Sites) == 0 || slices.Contains(f.Sites, c.Site)) &&
		!c.At.Before(f.Since) && (f.Until.IsZero() || c.At.Before(f.Until))
}

// Dimension is something that charges are summed by.
type Dimension string

// The dimensions. The last three are periods.
const (
	ByUser    Dimension = "user"
	ByProject Dimension = "project"
	BySite    Dimension = "site"
	ByQueue   Dimension = "queue"
	ByDay     Dimension = "day"
	ByWeek    Dimension = "week"
	ByMonth   Dimension = "month"
)

// Dimensions lists the dimensions.
var Dimensions = []Dimension{ByUser, ByProject, BySite, ByQueue, ByDay, ByWeek, ByMonth}

// Period reports whether the dimension is one of time.
func (d Dimension) Period() bool { return d == ByDay || d == ByWeek || d == ByMonth }

// ParseDimensions reads what to sum by, in order. A queue is one of a site, and so brings the site with it.
func ParseDimensions(words []string) (by []Dimension, err error) {
	for _, word := range words {
		switch d := Dimension(word); {
		case !slices.Contains(Dimensions, d):
			return nil, model.Invalidf("--by %q: want user, project, site, queue, day, week or month, with commas between", word)
		case slices.Contains(by, d):
		case d.Period() && slices.ContainsFunc(by, Dimension.Period):
			return nil, model.Invalidf("--by has two periods: give one of day, week and month")
		case d == ByQueue && !slices.Contains(by, BySite):
			by = append(by, BySite, d)
		default:
			by = append(by, d)
		}
	}
	return by, nil
}

// Key is what the charges of one line have in common. What they are not summed by is empty.
type Key struct{ User, Project, Site, Queue, Period string }

// Of returns the key's value in a dimension.
func (k Key) Of(d Dimension) string {
	switch d {
	case ByUser:
		return k.User
	case ByProject:
		return k.Project
	case BySite:
		return k.Site
	case ByQueue:
		return k.Queue
	default:
		return k.Period
	}
}

// Sum is some charges, added up.
type Sum struct {
	Used, Idle model.Usage
	Cost       model.Amount
	// Live is set when that includes what bids that have not ended have held so far, which costs LiveCost.
	Live     bool
	LiveCost model.Amount

	SitesOwe, BerthOwes Penalties
}

// Penalties is what is owed for so many violations.
type Penalties struct {
	Violations int
	Amount     model.Amount
}

func (s *Sum) add(c model.Charge, live bool) {
	s.Used, s.Idle, s.Cost = s.Used.Plus(c.Used), s.Idle.Plus(c.Idle), s.Cost.Plus(c.Cost)
	if live {
		s.Live, s.LiveCost = true, s.LiveCost.Plus(c.Cost)
	}
	owed := &s.SitesOwe
	if c.Site == "" {
		owed = &s.BerthOwes
	}
	if owed.Amount = owed.Amount.Plus(c.Penalty); c.Breach != "" {
		owed.Violations++
	}
}

// Summary sums charges as they come, and keeps none.
type Summary struct {
	Total Sum

	by   []Dimension
	zone *time.Location
	sums map[Key]*Sum
}

// NewSummary returns an empty summary, whose periods go by the clocks of a zone.
func NewSummary(by []Dimension, zone *time.Location) *Summary {
	return &Summary{by: by, zone: zone, sums: map[Key]*Sum{}}
}

// Add takes in a charge, or with live, what a bid has held so far.
func (s *Summary) Add(c model.Charge, live bool) {
	var k Key
	for _, d := range s.by {
		switch d {
		case ByUser:
			k.User = c.Owner
		case ByProject:
			k.Project = c.Project
		case BySite:
			k.Site = c.Site
		case ByQueue:
			k.Queue = c.Queue
		case ByDay:
			k.Period = c.At.In(s.zone).Format(time.DateOnly)
		case ByWeek:
			year, week := c.At.In(s.zone).ISOWeek()
			k.Period = fmt.Sprintf("%d-W%02d", year, week)
		case ByMonth:
			k.Period = c.At.In(s.zone).Format("2006-01")
		}
	}
	if s.sums[k] == nil {
		s.sums[k] = &Sum{}
	}
	s.sums[k].add(c, live)
	s.Total.add(c, live)
}

// Line is the sum of the charges with one key.
type Line struct {
	Key
	Sum
}

// Lines returns the sums, sorted by each dimension in turn.
func (s *Summary) Lines() []Line {
	keys := slices.SortedFunc(maps.Keys(s.sums), func(x, y Key) (order int) {
		for _, d := range s.by {
			order = cmp.Or(order, cmp.Compare(x.Of(d), y.Of(d)))
		}
		return order
	})
	lines := make([]Line, len(keys))
	for i, k := range keys {
		lines[i] = Line{k, *s.sums[k]}
	}
	return lines
}
