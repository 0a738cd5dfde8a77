package match

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

// reservation returns the one that the job must run in or that its script names, if the site shows it.
func reservation(spec *model.Spec, desc *model.Description) *model.Reservation {
	name := spec.Reservation
	if name == "" && spec.Script != nil {
		name = spec.Script.Names.Reservation
	}
	i := slices.IndexFunc(desc.Reservations, func(r model.Reservation) bool { return r.Name == name })
	if name == "" || i < 0 {
		return nil
	}
	return &desc.Reservations[i]
}

// outside returns why the job can't run in a reservation through a partition, or "".
func outside(spec *model.Spec, r *model.Reservation, partition string) string {
	if r.Partition != "" && r.Partition != partition {
		return fmt.Sprintf("the reservation %s is on the partition %s", r.Name, r.Partition)
	}
	if !spec.Window.Timed() {
		return ""
	}
	start, end := spec.Window.Earliest, spec.Window.Latest.Add(spec.Limit())
	if start.IsZero() {
		start = spec.Window.Latest
	}
	if !r.From.After(start) && (r.Until.IsZero() || !r.Until.Before(end)) {
		return ""
	}
	zone := start.Location()
	return fmt.Sprintf("the reservation %s lasts %s, and is needed %s", r.Name, span(r.From, r.Until, zone), span(start, end, zone))
}

// span writes the ends of a time that are known.
func span(from, until time.Time, zone *time.Location) string {
	const layout = time.DateTime + " MST"
	switch {
	case from.IsZero():
		return "until " + until.In(zone).Format(layout)
	case until.IsZero():
		return "from " + from.In(zone).Format(layout)
	}
	return "from " + from.In(zone).Format(time.DateTime) + " until " + until.In(zone).Format(layout)
}
