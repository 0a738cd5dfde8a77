package intake

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/compose"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/model"
)

// holderName is what a scheduler lists for a slot that has no name.
const holderName = "berth-slot"

func isVGDL(in client.JobSpec) bool {
	return in.Script != nil && vgdl.Is(in.Script.Name, in.Script.Content)
}

// IsJob reports whether a request has something to run.
func IsJob(in client.JobSpec) bool {
	if isOffer(in) {
		return offersJob(in)
	}
	return !isVGDL(in) && (in.Script != nil || len(in.Command) > 0)
}

// Booking is the slots that a user asks for.
type Booking struct {
	// Base is the holder of a slot that flags describe, or what the parts of a vgDL file start from.
	Base    *model.Spec
	Notices []string

	name     string
	in       client.JobSpec
	settings config.Config
	document *vgdl.Document
	now      time.Time
}

// ReadBooking reads the slots that flags, a batch script, an offer or a vgDL file describe. Errors are *model.InvalidError.
func ReadBooking(in client.JobSpec, settings config.Config, now time.Time) (*Booking, error) {
	zone, err := Zone(in.Zone)
	if err := cmp.Or(err, onlyMachines(in)); err != nil {
		return nil, err
	}
	offered, err := takeOffer(&in, true, settings, now)
	if err != nil {
		return nil, err
	}
	b := &Booking{in: in, settings: settings, now: now.In(zone)}
	if isVGDL(in) {
		return b, b.readVGDL()
	}
	spec, notices, err := readSpec(in, true, settings, now, allow.Policy{})
	if err != nil {
		return nil, err
	}
	if spec.Limit() == 0 {
		return nil, model.Invalidf("a slot needs a length: add one such as --time 1h")
	}
	notices = append(notices, offered...)
	b.Base, b.Notices, b.name = spec.Holder(), notices, spec.Name
	b.Base.Name, b.Base.Chdir = cmp.Or(spec.Name, holderName), ""
	b.Base.Split, err = splitOf(b.Base, in)
	return b, err
}

// onlyMachines refuses what a job can have and a slot can't.
func onlyMachines(in client.JobSpec) error {
	ofJob := firstGiven(flag{"in", len(in.Inputs) > 0}, flag{"out", len(in.Outputs) > 0}, flag{"env", len(in.Env) > 0},
		flag{"chdir", in.Chdir != ""}, flag{"retries", in.Retries != 0}, flag{"wait-for", in.WaitFor != ""}, flag{"slot", in.Slot != ""},
		flag{"array", in.Array != ""}, flag{"each-line", in.Lines != ""}, flag{"pack", in.Pack}, flag{"pool", in.Pool != ""}, flag{"after", len(in.After) > 0})
	if len(in.Command) > 0 {
		ofJob = "a command"
	}
	if ofJob != "" {
		return model.Invalidf("%s is for a job, and a slot is only machines: book it, and then use berth run --slot", ofJob)
	}
	return nil
}

func (b *Booking) readVGDL() (err error) {
	in, file := b.in, b.in.Script
	if b.document, err = vgdl.Read(file.Name, file.Content, b.now.Location()); err != nil {
		return err
	}
	stated := firstGiven(flag{"cores", in.Cores != 0}, flag{"nodes", in.Nodes != 0}, flag{"ntasks", in.Tasks != 0}, flag{"mem", in.MemoryBytes != 0},
		flag{"gpus", in.GPUs != 0}, flag{"constraint", in.Features != ""}, flag{"exclusive", in.Exclusive}, flag{"name", in.Name != ""})
	if !slices.ContainsFunc(b.document.Slots(model.Window{}, 0), func(s vgdl.Slot) bool { return s.Duration == 0 }) {
		stated = cmp.Or(stated, timeFlag(in), firstGiven(flag{"time", in.TimeS != 0}))
	}
	if stated != "" {
		return model.Invalidf("%s: %s states that for each of its slots; change it there", stated, file.Name)
	}

	if _, err := splitOf(nil, in); err != nil {
		return err
	}

	// The terms are set for each part, once its window is known.
	in.Script, in.Policy, in.EveryS, in.Confidence = nil, "", 0, 0
	b.Base, _, err = readSpec(in, true, b.settings, b.now, allow.Policy{})
	b.Notices = append([]string{}, b.document.Notices...)
	return err
}

// Orders returns the ways to serve the booking on these sites, best first. For vgDL, the errors are
// those of [compose.Compose].
func (b *Booking) Orders(sites []compose.Site) (orders []model.Order, err error) {
	if b.document == nil {
		return []model.Order{{Slots: []model.SlotOrder{{Name: b.name, Parts: []*model.Spec{b.Base}}}}}, nil
	}
	compositions, err := compose.Compose(compose.Request{Document: b.document, Base: *b.Base, Sites: sites, Links: b.settings.Links, Now: b.now})
	for _, c := range compositions {
		if order, unfit := b.order(c); unfit == nil {
			orders = append(orders, order)
		} else {
			err = cmp.Or(err, unfit)
		}
	}
	if len(orders) == 0 {
		return nil, err
	}
	return orders, nil
}

func (b *Booking) order(c compose.Composition) (order model.Order, err error) {
	for _, slot := range c.Slots {
		switch several := len(slot.Parts) > 1; {
		case several && b.in.Unattended:
			return order, model.Invalidf("--unattended: %s has %d parts, and only a running broker can acquire them as a whole; leave it out", slot.Name, len(slot.Parts))
		case several && !slot.Parts[0].Window.Fixed():
			return order, model.Invalidf("--by: %s has %d parts, which must begin together; give --at", slot.Name, len(slot.Parts))
		}
		parts := make([]*model.Spec, len(slot.Parts))
		for i, part := range slot.Parts {
			parts[i] = new(*part)
			if err := setTerms(parts[i], b.in, b.settings.Strategy); err != nil {
				return order, err
			}
		}
		order.Slots = append(order.Slots, model.SlotOrder{Name: slot.Name, Parts: parts})
	}
	return order, nil
}

// Part returns the number of the part that --slot names after its slash, or 0 if it names none.
func Part(slot string, parts []*model.Job) (int, error) {
	_, name, named := strings.Cut(slot, "/")
	if n, err := strconv.Atoi(name); !named || err == nil && n >= 1 && n <= len(parts) {
		return n, nil
	}
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = part.Spec.Name
	}
	i := slices.Index(names, name)
	switch {
	case len(parts) == 1 && i < 0:
		return 0, model.Invalidf("--slot %s: the slot has only one part; give its id alone", slot)
	case i < 0 || slices.Contains(names[i+1:], name):
		return 0, model.Invalidf("--slot %s: want a part from 1 to %d, or a name that only one has: %s", slot, len(parts), strings.Join(names, ", "))
	}
	return i + 1, nil
}
