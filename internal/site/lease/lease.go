// Package lease makes a site of machines that the user's own commands rent, one for each bid. Staging a
// bid acquires its machine, and tidying it gives the machine back. In between it is a host like any other,
// with a guard that ends it if the broker forgets it.
package lease

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/site/host"
	"github.com/berth/berth/internal/site/plain"
)

const (
	partition = "default"
	// nameVariable tells the user's commands, and the job, what the lease is called: its bid's tag.
	nameVariable   = "BERTH_LEASE"
	releaseTimeout = 5 * time.Minute
)

// Here is what a lease site needs of this machine.
type Here struct {
	Records string           // the folder of the site's leases
	Dir     string           // where the user's commands run
	Now     func() time.Time // for the links; nil for the real time
}

// Site implements [site.Driver], [site.Reserver] and [site.Courier].
type Site struct {
	*courier.Mux
	ctx      context.Context
	settings config.Site
	here     Here
	binaries *link.Binaries

	mu       sync.Mutex
	machines map[string]*machine // by tag
}

// Open returns the site, which keeps its machines from expiring until ctx ends.
func Open(ctx context.Context, settings config.Site, here Here, shared courier.Shared) site.Site {
	s := &Site{ctx: ctx, settings: settings, here: here, binaries: shared.Binaries, machines: map[string]*machine{}}
	s.Mux = courier.NewMux(ctx, settings, shared, func(tag string) (*link.Link, error) {
		m, err := s.machine(tag)
		if err != nil {
			return nil, err
		}
		return m.link, nil
	})
	return site.Site{Driver: s, Courier: s}
}

// Enter returns the allocation of a pilot on a leased machine.
func Enter() *plain.Allocation {
	a := host.Enter()
	a.Job = os.Getenv(nameVariable)
	return a
}

func (s *Site) rental(tag string) rental {
	return rental(filepath.Join(s.here.Records, filepath.Base(tag)))
}

// Describe implements [site.Driver]. It rents nothing, so it can tell only that the commands are there.
func (s *Site) Describe(context.Context) (model.Description, error) {
	for _, step := range [][2]string{{acquiring, s.settings.Acquire}, {releasing, s.settings.Release}} {
		// Only a plain first word is certain to name a program.
		if word := strings.Fields(step[1])[0]; !strings.ContainsAny(word, "=$`'\"(){};&|<>#~!\\") {
			cmd := exec.Command("/bin/sh", "-c", `command -v "$1"`, "berth", word)
			if cmd.Dir, cmd.Env = s.here.Dir, s.environ(""); cmd.Run() != nil {
				return model.Description{}, fmt.Errorf("%s: %s is not a program that can be run here; install it, or give its path", step[0], word)
			}
		}
	}
	shape := model.Shape{Count: 1, Cores: s.settings.Cores}
	if s.settings.GPUs > 0 {
		shape.GPUs = map[string]int{"": s.settings.GPUs}
	}
	return model.Description{
		Scheduler: "leased machines", Endless: true, Startup: s.settings.Startup, Load: s.load(),
		Partitions: []model.Partition{{Name: partition, Default: true, Shapes: []model.Shape{shape}}},
	}, nil
}

// load is that of the next machine.
func (s *Site) load() model.Load {
	return model.Load{partition: {Cores: s.settings.Cores, FreeCores: s.settings.Cores}}
}

// Submit implements [site.Driver].
func (s *Site) Submit(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	m, err := s.machine(bid.Tag)
	if err != nil {
		return model.Handle{}, model.Faultf(model.FaultRefused, "%v", err)
	}
	_, err = m.Submit(ctx, bid, spec)
	return model.Handle{ID: bid.Tag}, courier.Adrift(err)
}

// Cancel implements [site.Driver]. It ends the pilot, and leaves the machine until its output has been fetched.
func (s *Site) Cancel(ctx context.Context, h model.Handle) error {
	m, err := s.machine(h.ID)
	if err != nil {
		return nil
	}
	entry, err := m.entry(ctx, h.ID)
	if entry != nil {
		err = m.Cancel(ctx, entry.Handle)
	}
	return courier.Adrift(err)
}
