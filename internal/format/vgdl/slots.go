package vgdl

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// maxName leaves room for the numbers that tell copies apart.
const maxName = 100

// Slot is those of a definition's aggregates of nodes that have the same time.
type Slot struct {
	Name     string
	Window   model.Window
	Duration time.Duration
	Members  []Member
}

// Member is an aggregate of nodes, with how many copies of it the aggregates around it ask for.
type Member struct {
	*Aggregate
	MinCopies, MaxCopies int
}

// Slots sorts the aggregates of nodes into slots, in the file's order. Those with no time get the
// given window and duration. A definition with several slots numbers them: name.1, name.2.
func (d *Document) Slots(window model.Window, duration time.Duration) (all []Slot) {
	for _, def := range d.Definitions {
		var slots []Slot
		for _, m := range members(def, 1, 1) {
			own := Slot{Name: def.Name, Window: window, Duration: duration}
			if t := m.Time; t != nil {
				own.Window, own.Duration = model.Window{Earliest: t.Start, Latest: t.Start}, t.Duration
			}
			i := slices.IndexFunc(slots, own.simultaneous)
			if i < 0 {
				i, slots = len(slots), append(slots, own)
			}
			slots[i].Members = append(slots[i].Members, m)
		}
		for i := 0; i < len(slots) && len(slots) > 1; i++ {
			slots[i].Name = fmt.Sprintf("%s.%d", def.Name, i+1)
		}
		all = append(all, slots...)
	}
	return all
}

func (s Slot) simultaneous(o Slot) bool {
	return s.Duration == o.Duration && s.Window.Earliest.Equal(o.Window.Earliest) && s.Window.Latest.Equal(o.Window.Latest)
}

// members returns the aggregates of nodes in so many copies of a. Counts stop just past MaxParts.
func members(a *Aggregate, least, most int) (all []Member) {
	if a.Node != nil {
		return []Member{{a, least, most}}
	}
	for _, inner := range a.Members {
		all = append(all, members(inner, min(least*a.Min, MaxParts+1), min(most*a.Max, MaxParts+1))...)
	}
	return all
}

// check refuses what is wrong with the file as a whole.
func (d *Document) check() error {
	parts := 0
	for i, def := range d.Definitions {
		if j := slices.IndexFunc(d.Definitions[:i], func(o *Aggregate) bool { return o.Name == def.Name }); j >= 0 {
			return d.Errorf(def.Pos, "the definition on line %d is called %s too; rename one", d.Definitions[j].Line, def.Name)
		}
		lines := map[string]int{}
		for _, m := range members(def, 1, 1) {
			if parts += m.MaxCopies; parts > MaxParts {
				return d.Errorf(m.Pos, "with its copies, this makes more than %d aggregates of nodes in the file: ask for fewer and larger ones", MaxParts)
			}
			if line, taken := lines[m.Name]; taken {
				return d.Errorf(m.Pos, `the aggregate on line %d is called %s too; give this one a name of its own with "name =" before it`, line, m.Name)
			}
			lines[m.Name] = m.Line
		}
	}
	return nil
}
