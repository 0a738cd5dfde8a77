package daemon

import (
	"context"
	"fmt"

	"github.com/berth/berth/internal/model"
)

type orderKey struct {
	owner, key string
	job        bool
}

// slotKey returns the idempotency key of one of a booking's slots. No job can have it.
func slotKey(key string, i int) string {
	if key == "" {
		return ""
	}
	return fmt.Sprintf("%s\n%d", key, i)
}

// placedBefore returns what the store has under an idempotency key, which may be nothing.
func (d *Daemon) placedBefore(ctx context.Context, owner, key string, job bool) (p placed, err error) {
	var slot model.SlotID
	for i := 0; key != ""; i++ {
		if !job {
			_, slot, err = d.store.JobByKey(ctx, owner, slotKey(key, i))
		} else if i == 0 {
			p.job, slot, err = d.store.JobByKey(ctx, owner, key)
		}
		if slot == 0 {
			break
		}
		p.slots, slot = append(p.slots, slot), 0
	}
	return p, err
}
