// Package host makes a site of one machine that has no scheduler: this one, for the kind local, or one
// that ssh reaches, for the kind host. Package machine schedules it, at the far end of the link.
package host

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
)

const partition = "default"

// Driver implements [site.Driver] and [site.Signer].
type Driver struct {
	link    *link.Link
	machine relay.Machine
	self    string
	env     []string
	ahead   atomic.Int64 // see skew
}

// New returns a driver. self is the berth program on this machine.
func New(settings config.Site, l *link.Link, self string) *Driver {
	d := &Driver{link: l, machine: relay.Machine{Cores: settings.Cores}, env: settings.Environ()}
	if l.Here() {
		d.machine.Name, d.self = settings.Name, self // a laptop's own name changes with its network
	}
	return d
}

// skew returns how far the machine's clock is ahead, in whole seconds that change only when they are
// well off. Otherwise two bookings that follow each other would overlap by the error of the measurement.
// Pilots keep to their windows by the exact figure.
func (d *Driver) skew(ctx context.Context) (time.Duration, error) {
	exact, err := d.link.Skew(ctx)
	if err == nil && (exact-time.Duration(d.ahead.Load())).Abs() > time.Second {
		d.ahead.Store(int64(exact.Round(time.Second)))
	}
	return time.Duration(d.ahead.Load()), err
}

// Describe implements [site.Driver].
func (d *Driver) Describe(ctx context.Context) (model.Description, error) {
	shape, err := relay.Inspect.Call(ctx, d.link, d.machine)
	if err != nil {
		return model.Description{}, err
	}
	scheduler := "Berth's calendar"
	if d.link.Here() {
		scheduler = "this machine"
	}
	snapshot, err := d.Snapshot(ctx, nil)
	return model.Description{
		Scheduler: scheduler, Endless: true,
		Partitions: []model.Partition{{Name: partition, Default: true, Shapes: []model.Shape{shape}}},
		Load:       snapshot.Load, Free: snapshot.Free,
	}, err
}

// Submit implements [site.Driver].
func (d *Driver) Submit(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	info, err := d.link.Info(ctx)
	if err != nil {
		return model.Handle{}, err
	}
	skew, err := d.skew(ctx)
	if err != nil {
		return model.Handle{}, err
	}
	env := info.Env
	if d.link.Here() && len(spec.SubmitEnv) > 0 {
		env = spec.SubmitEnv
	}
	job := machine.Job{Tag: bid.Tag, Place: bid.Place, Env: env.With(d.env...), Self: d.self, Hold: bid.Hold, Limit: cmp.Or(bid.Time, spec.Limit())}
	if !spec.Request.Exclusive {
		job.Cores = spec.Request.TotalCores()
	}
	if !bid.Begin.IsZero() {
		job.Begin = bid.Begin.Add(skew)
	}
	if bid.Terms != nil {
		job.Terms = new(*bid.Terms)
		job.Terms.Window = bid.Terms.Window.Shift(skew)
	}
	number, err := relay.Submit.Call(ctx, d.link, relay.Submission{Machine: d.machine, Job: job})
	if err != nil {
		return model.Handle{}, err
	}
	return model.Handle{ID: strconv.Itoa(number)}, nil
}

// Commit implements [site.Signer].
func (d *Driver) Commit(ctx context.Context, bid *model.Bid) error {
	_, err := relay.Commit.Call(ctx, d.link, relay.Ticket{Machine: d.machine, Tag: bid.Tag})
	return err
}

// Snapshot implements [site.Driver].
func (d *Driver) Snapshot(ctx context.Context, _ []string) (model.Snapshot, error) {
	skew, err := d.skew(ctx)
	if err != nil {
		return model.Snapshot{}, err
	}
	listing, err := relay.List.Call(ctx, d.link, d.machine)
	if err != nil {
		return model.Snapshot{}, err
	}
	for i, step := range listing.Free.Steps {
		listing.Free.Steps[i].From = step.From.Add(-skew)
	}
	return model.Snapshot{Entries: listing.Entries, Load: model.Load{partition: listing.Load}, Free: &listing.Free, Exact: true}, nil
}

// Cancel implements [site.Driver].
func (d *Driver) Cancel(ctx context.Context, h model.Handle) error {
	number, err := strconv.Atoi(h.ID)
	if err != nil {
		return fmt.Errorf("%q is no ticket", h.ID)
	}
	_, err = relay.Cancel.Call(ctx, d.link, relay.Ticket{Machine: d.machine, Number: number})
	return err
}
