package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/model"
)

// slotInspection is what a vgDL file asks for at one time. Its cores are the fewest that will do.
type slotInspection struct {
	inspection
	MaxCores   int                   `json:"max_cores"`
	Start      *time.Time            `json:"start"`
	Aggregates []aggregateInspection `json:"aggregates"`
}

// aggregateInspection is an aggregate of nodes. Its cores are those of one copy.
type aggregateInspection struct {
	Name       string    `json:"name"`
	Kind       vgdl.Kind `json:"kind"`
	Cores      int       `json:"cores"`
	MaxCores   int       `json:"max_cores"`
	Copies     int       `json:"copies"`
	MaxCopies  int       `json:"max_copies"`
	Constraint string    `json:"constraint"`
}

type slotsInspection struct {
	Format   string           `json:"format"`
	Requests []slotInspection `json:"requests"`
	Notices  []string         `json:"notices"`
}

func (a *app) inspectVGDL(name string, content []byte) error {
	doc, err := vgdl.Read(name, content, time.Local)
	if err != nil {
		return err
	}
	all := slotsInspection{Format: "vgdl", Notices: append([]string{}, doc.Notices...)}
	for _, slot := range doc.Slots(model.Window{}, 0) {
		x := slotInspection{inspection: inspection{Format: all.Format, Name: &slot.Name, Command: []string{}, Tasks: 1, Notices: all.Notices}}
		if slot.Window.Timed() {
			x.Start, x.TimeS = &slot.Window.Latest, new(slot.Duration.Seconds())
		}
		for _, m := range slot.Members {
			x.Cores += m.Min * m.MinCopies
			x.MaxCores += m.Max * m.MaxCopies
			x.Aggregates = append(x.Aggregates, aggregateInspection{m.Name, m.Kind, m.Min, m.Max, m.MinCopies, m.MaxCopies, m.Node.String()})
		}
		all.Requests = append(all.Requests, x)
	}
	if len(all.Requests) == 1 {
		return present(a, all.Requests[0], func(w io.Writer, _ slotInspection) { printSlotsInspection(w, all) })
	}
	return present(a, all, printSlotsInspection)
}

func printSlotsInspection(w io.Writer, all slotsInspection) {
	t := newTable(w)
	t.field("Format", all.Format)
	t.field("Notices", strings.Join(all.Notices, "\n"))
	for _, x := range all.Requests {
		t.row("", "")
		t.field("Slot", *x.Name)
		if x.Start == nil {
			t.field("Time", "as --at and --time say")
		} else {
			t.field("Start", clock(x.Start))
			t.field("Time", lengthText(x.TimeS))
		}
		t.field("Cores", countRange(x.Cores, x.MaxCores))
		var parts []string
		for _, m := range x.Aggregates {
			copies := ""
			if m.MaxCopies > 1 {
				copies = countRange(m.Copies, m.MaxCopies) + " × "
			}
			parts = append(parts, fmt.Sprintf("%s: %s%s %s %s", m.Name, copies, m.Kind, countRange(m.Cores, m.MaxCores), m.Constraint))
		}
		t.field("Parts", strings.Join(parts, "\n"))
	}
	t.flush()
}

func countRange(least, most int) string {
	if least == most {
		return fmt.Sprint(least)
	}
	return fmt.Sprintf("%d to %d", least, most)
}
