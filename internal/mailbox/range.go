package mailbox

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

// What passes between a runner, the broker and its holder.

// Recall asks for the tasks of a grant from a position on. Each position has a mark of its own, so that
// a call that was slow on its way can't undo a later one.
func (b Box) Recall(id model.GrantID, from int) error {
	if _, err := b.Bid(); err != nil {
		return err
	}
	return b.mark(recallPrefix + number(id) + "." + strconv.Itoa(from))
}

// Recalls returns the positions from which a grant's tasks have been asked for, lowest first.
func (b Box) Recalls(id model.GrantID) (positions []int) {
	prefix := recallPrefix + number(id) + "."
	names, _ := b.list(prefix)
	for _, name := range names {
		if from, err := strconv.Atoi(strings.TrimPrefix(name, prefix)); err == nil {
			positions = append(positions, from)
		}
	}
	slices.Sort(positions)
	return positions
}

// Keep gives a runner's lanes back to its holder, except for those that it lists.
func (b Box) Keep(lanes []int) error {
	return platform.WriteFile(b.Path(busyFile), wire.Encode(wire.Busy{Lanes: lanes}), 0o600)
}

// Busy returns the lanes that a runner has kept, if it has given any back.
func (b Box) Busy() ([]int, bool) {
	busy, err := read[wire.Busy](b.Path(busyFile))
	return busy.Lanes, err == nil
}
