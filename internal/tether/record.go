package tether

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// record is what the broker keeps of an allocation, from staging until nothing more is wanted of it.
type record struct {
	Bid   *model.Bid  `json:"bid"`
	Spec  *model.Spec `json:"spec,omitzero"`  // until it is staged there
	Token string      `json:"token,omitzero"` // hashed
	// Life is the tether that has the bid's folder. Until there is one, no pilot has run.
	Life  string      `json:"life,omitzero"`
	Place model.Place `json:"place,omitzero"` // in the allocation
	// Closed is set when the bid was dismissed before that.
	Closed bool `json:"closed,omitzero"`
	// Untidied are the tags of the bid and its guests, for as long as they have files there.
	Untidied []string `json:"untidied"`
}

// allocation is a record, and the way to its tether.
type allocation struct {
	ctx    context.Context // ends with the courier, or when the allocation is forgotten
	cancel func()
	link   *link.Link

	record   atomic.Pointer[record]
	followed atomic.Pointer[model.Bid]
	handled  atomic.Pointer[model.Handle]
	fedAt    atomic.Pointer[time.Time] // when it last connected
	pursued  atomic.Bool
	trouble  atomic.Pointer[string] // with the last try at connecting
	greeting sync.Mutex             // one connection at a time stages
}

func (a *allocation) read() *record { return a.record.Load() }

func (a *allocation) complain(err error) {
	if err != nil {
		a.trouble.Store(new(err.Error()))
	}
}

const recordSuffix = ".json"

func (h *Hub) path(site, tag string) string { return filepath.Join(h.Dir, site, tag+recordSuffix) }

// load reads the records of the courier's site. The caller holds the hub's lock.
func (c *Courier) load() error {
	dir := filepath.Join(c.Hub.Dir, c.Site.Key())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		tag, ok := strings.CutSuffix(e.Name(), recordSuffix)
		if !ok || !strings.HasPrefix(tag, model.TagPrefix) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, e.Name()))
		if err != nil {
			return err
		}
		// One that is damaged is a folder that has vanished, and must not stop the broker.
		if r := new(record); json.Unmarshal(data, r) == nil && r.Bid != nil {
			c.add(r)
		}
	}
	return err
}

func (c *Courier) add(r *record) *allocation {
	a := &allocation{link: link.Fed(adrift)}
	a.ctx, a.cancel = context.WithCancel(c.ctx)
	a.link.Now = c.Now
	a.record.Store(r)
	a.handled.Store(&model.Handle{})
	a.fedAt.Store(&time.Time{})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.allocations[r.Bid.Tag] = a
	return a
}

// update changes a record durably, unless change fails.
func (c *Courier) update(a *allocation, change func(*record) error) error {
	c.Hub.mu.Lock()
	defer c.Hub.mu.Unlock()
	if a.ctx.Err() != nil {
		return errGone
	}
	r := *a.read()
	r.Untidied = slices.Clone(r.Untidied)
	if err := change(&r); err != nil {
		return err
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	path := c.Hub.path(c.Site.Key(), r.Bid.Tag)
	if err := errors.Join(platform.WriteFile(path, data, 0o600), platform.SyncDir(filepath.Dir(path))); err != nil {
		return fmt.Errorf("record the allocation: %w", err)
	}
	a.record.Store(&r)
	return nil
}

// forget drops an allocation, whose token is of no use from then on.
func (c *Courier) forget(a *allocation) error {
	c.Hub.mu.Lock()
	defer c.Hub.mu.Unlock()
	tag := a.read().Bid.Tag
	if err := os.Remove(c.Hub.path(c.Site.Key(), tag)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	c.mu.Lock()
	delete(c.allocations, tag)
	c.mu.Unlock()
	a.cancel()
	c.mux.Drop(tag)
	return nil
}

// Keep forgets the allocations that none of these bids runs in: those that ended, and were left untidied.
func (c *Courier) Keep(bids []*model.Bid) {
	wanted := map[string]bool{}
	for _, bid := range bids {
		wanted[courier.AllocationTag(bid)] = true
	}
	c.mu.Lock()
	all := maps.Clone(c.allocations)
	c.mu.Unlock()
	for tag, a := range all {
		if !wanted[tag] {
			_ = c.forget(a) // the next broker tries again
		}
	}
}
