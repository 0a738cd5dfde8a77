package faults

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/model"
)

var errCommit = errors.New("the commit failed")

// disk is a store that keeps its records as JSON, and may fail on either side of a commit.
type disk struct {
	node      *node
	fullUntil time.Duration
	// tamper changes what a broker loads, to plant a bug.
	tamper func(*broker.State)
	// watch hears of each job that is committed.
	watch func(*model.Job)

	last    model.LastIDs
	jobs    table[model.JobID, model.Job]
	slots   table[model.SlotID, model.Slot]
	bids    table[model.BidID, model.Bid]
	grants  table[model.GrantID, model.Grant]
	keys    map[string]model.JobID
	charges []model.Charge
}

type table[ID ~int64, R any] map[ID]*row[R]

// row is a record as it was committed. The fields of the shallow copy that are no pointers or slices are as true.
type row[R any] struct {
	data    []byte
	shallow R
}

func newDisk(n *node) *disk {
	return &disk{
		node: n, tamper: func(*broker.State) {}, watch: func(*model.Job) {}, keys: map[string]model.JobID{},
		jobs: table[model.JobID, model.Job]{}, slots: table[model.SlotID, model.Slot]{},
		bids: table[model.BidID, model.Bid]{}, grants: table[model.GrantID, model.Grant]{},
	}
}

func (t table[ID, R]) put(w *world, id ID, record *R) {
	data, err := json.Marshal(record)
	if err != nil {
		panic(err)
	}
	t[id] = &row[R]{data, *record}
	w.history.Write(data)
}

func (t table[ID, R]) get(id ID) *R {
	record := new(R)
	if err := json.Unmarshal(t[id].data, record); err != nil {
		panic(err)
	}
	return record
}

// where returns copies of some records, in order of id.
func (t table[ID, R]) where(wanted func(*R) bool) (records []*R) {
	for _, id := range slices.Sorted(maps.Keys(t)) {
		if wanted(&t[id].shallow) {
			records = append(records, t.get(id))
		}
	}
	return records
}

func (d *disk) job(id model.JobID) *model.Job {
	j := d.jobs.get(id)
	j.Spec = d.jobs[id].shallow.Spec
	return j
}

func (d *disk) commit(changed *model.Records, last model.LastIDs) error {
	w := d.node.world
	if w.now < d.fullUntil || w.suffers("failed commit", 600) {
		return errCommit
	}
	d.last, d.charges = last, append(d.charges, changed.Charges...)
	for _, r := range changed.Slots {
		d.slots.put(w, r.ID, r)
	}
	for _, r := range changed.Bids {
		d.bids.put(w, r.ID, r)
	}
	for _, r := range changed.Grants {
		d.grants.put(w, r.ID, r)
	}
	for _, r := range changed.Jobs {
		d.jobs.put(w, r.ID, r)
		d.keys[r.Key] = r.ID
		d.watch(r)
	}
	for _, e := range changed.Events {
		if w.trace != nil {
			w.log("%s %s(%s) %s %s@%s %s", d.node.name, e.Job, e.Of.Spec.Name, e.Kind, e.Bid, e.Site, e.Detail)
		}
		if e.Kind == model.EventSigned || e.Kind == model.EventSplit {
			w.seen[string(e.Kind)]++
		}
	}
	w.auditCommit(d.node, changed)
	if w.suffers("commit with no answer", 600) {
		return errCommit
	}
	return nil
}

func (d *disk) load() broker.State {
	state := broker.State{Last: d.last}
	open := func(id model.JobID) bool { return !d.jobs[id].shallow.Settled }
	inUse := map[model.SlotID]bool{}
	state.Jobs = d.jobs.where(func(j *model.Job) bool { return !j.Settled })
	for _, j := range state.Jobs {
		j.Spec, inUse[j.Slot] = d.jobs[j.ID].shallow.Spec, true
	}
	state.Slots = d.slots.where(func(s *model.Slot) bool { return inUse[s.ID] })
	state.Bids = d.bids.where(func(b *model.Bid) bool { return open(b.Job) })
	state.Grants = d.grants.where(func(g *model.Grant) bool { return open(g.Job) })
	for _, s := range d.slots.where(func(s *model.Slot) bool { return s.Promise != nil }) {
		state.Promises = append(state.Promises, s.Promise)
	}
	d.tamper(&state)
	return state
}
