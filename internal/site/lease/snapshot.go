package lease

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/berth/berth/internal/model"
)

// Snapshot implements [site.Driver]. A machine that has been out of reach for twice max_idle is given back,
// which makes it certain that it runs nothing more.
func (s *Site) Snapshot(ctx context.Context, _ []string) (model.Snapshot, error) {
	rentals, err := os.ReadDir(s.here.Records)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return model.Snapshot{}, err
	}
	entries := make([][]model.Entry, len(rentals))
	var listings sync.WaitGroup
	for i, r := range rentals {
		listings.Go(func() { entries[i] = s.list(ctx, r.Name()) })
	}
	listings.Wait()
	snapshot := model.Snapshot{Load: s.load(), Exact: true}
	for _, found := range entries {
		snapshot.Entries = append(snapshot.Entries, found...)
	}
	return snapshot, nil
}

// list returns the entry of a lease's pilot, if that may be running.
func (s *Site) list(ctx context.Context, tag string) []model.Entry {
	m, err := s.machine(tag)
	if err != nil {
		return nil
	}
	entry, err := m.entry(ctx, tag)
	s.mu.Lock()
	if err == nil {
		m.lostAt = time.Time{}
	} else {
		m.lostAt = cmp.Or(m.lostAt, time.Now())
		entry = &model.Entry{Tag: tag, State: "out of reach", Reason: err.Error()}
	}
	lost := err != nil && time.Since(m.lostAt) > 2*max(s.settings.MaxIdle, s.settings.Startup)
	s.mu.Unlock()
	if entry == nil || lost && s.release(ctx, tag) == nil {
		return nil
	}
	entry.Handle = model.Handle{ID: tag}
	return []model.Entry{*entry}
}
