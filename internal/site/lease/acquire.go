package lease

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// Stage implements [site.Courier]. For a bid that is no guest's it first gets the machine.
func (s *Site) Stage(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Place, error) {
	if !bid.Hosted() {
		if err := s.acquire(ctx, bid); err != nil {
			return model.Place{}, err
		}
	}
	return s.Mux.Stage(ctx, bid, spec)
}

// Unreserve implements [site.Reserver]. It gives the bid's machine back.
func (s *Site) Unreserve(ctx context.Context, bid *model.Bid) error { return s.release(ctx, bid.Tag) }

// patience is how long acquire may take, and then how long the machine may take to come up.
func (s *Site) patience() time.Duration { return 2*s.settings.Startup + time.Minute }

func (s *Site) environ(tag string, more ...string) []string {
	return platform.Env(os.Environ()).With(s.settings.Environ()...).With(nameVariable+"="+tag, "BERTH_SITE="+s.settings.Name).With(more...)
}

// acquire rents a bid's machine, once, and waits until that can be reached and is guarded.
func (s *Site) acquire(ctx context.Context, bid *model.Bid) error {
	r, patience := s.rental(bid.Tag), s.patience()
	if err := errors.Join(os.MkdirAll(string(r), 0o700), platform.SyncDir(s.here.Records)); err != nil {
		return fmt.Errorf("record the lease: %w", err)
	}
	lock, err := r.lock(ctx, patience)
	if err != nil {
		return err
	}
	if err = r.outcome(acquiring); !r.begun(acquiring) {
		var seconds string
		if most := bid.Meter.Most; most > 0 {
			seconds = fmt.Sprint(int64((most + s.settings.MaxIdle).Seconds()))
		}
		err = r.run(ctx, lock, acquiring, s.settings.Acquire, s.here.Dir, s.environ(bid.Tag, "BERTH_LEASE_SECONDS="+seconds), patience)
	}
	if lock.Close(); err != nil {
		return err
	}
	if r.destination() == "" {
		return errors.New("acquire printed nothing; its last line must be the machine's ssh destination, such as me@203.0.113.7")
	}
	m, err := s.machine(bid.Tag)
	if err != nil {
		return errors.New(err.Error()) // it is the command that is at fault, and no folder that has vanished
	}
	for deadline, pause := time.Now().Add(patience), 100*time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		switch err := s.guard(ctx, bid.Tag, m); {
		case err == nil || ctx.Err() != nil:
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("%s did not come up in %s: %s", r.destination(), model.FormatDuration(patience), err.Error())
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// release runs the user's command if the machine may exist, whatever acquire has said, and then forgets the lease.
func (s *Site) release(ctx context.Context, tag string) error {
	r := s.rental(tag)
	if !r.exists() {
		return nil
	}
	lock, err := r.lock(ctx, max(s.patience(), releaseTimeout))
	if err != nil {
		return err
	}
	defer lock.Close()
	if r.begun(acquiring) && r.outcome(releasing) != nil {
		if err := r.run(ctx, lock, releasing, s.settings.Release, s.here.Dir, s.environ(tag, "BERTH_LEASE_HOST="+r.destination()), releaseTimeout); err != nil {
			return err
		}
	}
	s.mu.Lock()
	if m := s.machines[tag]; m != nil {
		m.stop()
		delete(s.machines, tag)
	}
	s.mu.Unlock()
	s.Drop(tag)
	return os.RemoveAll(string(r))
}
