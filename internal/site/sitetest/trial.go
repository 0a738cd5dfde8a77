package sitetest

import (
	"cmp"
	"context"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/stage"
	"github.com/berth/berth/internal/testbed"
)

// trial is one test's dealings with the site.
type trial struct {
	*testing.T
	site.Site
	open      Open
	traits    []Trait
	broker    Broker
	heard     *listener
	partition model.Partition // the default
	lastBid   *model.BidID
	staged    *[]*model.Bid
}

func newTrial(t *testing.T, open Open) *trial {
	t.Helper()
	tr := &trial{T: t, open: open, heard: &listener{journals: map[model.BidID][]model.Record{}}, lastBid: new(model.BidID), staged: new([]*model.Bid)}
	tr = tr.with(Broker{Now: time.Now, MaxIdle: time.Minute, Shared: courier.Shared{
		Binaries: link.FindBinaries(testbed.Berth(t), "devel"), Scanner: &stage.Scanner{},
		Logs: logs.Dir(t.TempDir()), Observer: tr.heard,
	}})
	desc, err := tr.Describe(t.Context())
	tr.must(err)
	i := slices.IndexFunc(desc.Partitions, func(p model.Partition) bool { return p.Default })
	if i < 0 || desc.Scheduler == "" {
		t.Fatalf("want a scheduler and a default partition, got %+v", desc)
	}
	tr.partition = desc.Partitions[i]
	return tr
}

// with returns the trial as another broker has it. What that does not state is this one's.
func (t *trial) with(b Broker) *trial {
	other := *t
	b.Shared = cmp.Or(b.Shared, t.broker.Shared)
	other.broker, other.Site = b, t.open(t.T, b)
	return &other
}

func (t *trial) lodger() site.Lodger {
	lodger, ok := t.Courier.(site.Lodger)
	if !ok {
		t.Fatal("the site takes no guests")
	}
	return lodger
}

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// snapshot serves clean-ups too, which run after the test's context has ended.
func (t *trial) snapshot() model.Snapshot {
	t.Helper()
	snapshot, err := t.Snapshot(context.Background(), nil)
	t.must(err)
	return snapshot
}

// listener keeps what the courier reports.
type listener struct {
	records, exited sync.Map

	mu       sync.Mutex
	journals map[model.BidID][]model.Record // of the first life, as far as they have come in order
	largest  int                            // the most results in one report
}

func (l *listener) journal(id model.BidID) []model.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.journals[id]
}

type recordKey struct {
	bid  model.BidID
	kind model.RecordKind
}

func (l *listener) Reported(report model.Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	results := 0
	for _, r := range report.Records {
		if journal := l.journals[report.Bid]; r.Seq == len(journal)+1 {
			l.journals[report.Bid] = append(journal, r)
		}
		if r.Progress != nil {
			results += len(r.Progress.Done)
		}
		l.largest = max(l.largest, results)
		l.records.LoadOrStore(recordKey{report.Bid, r.Kind}, r)
	}
	if report.Exited {
		l.exited.Store(report.Bid, true)
	}
}

func (*listener) LinkLost(string, error)                         {}
func (*listener) Copying(model.JobID, model.BidID, int64, int64) {}
func (*listener) Printed(model.JobID)                            {}

// bid is a bid and its job.
type bid struct {
	*model.Bid
	spec  *model.Spec
	trial *trial
}

// newBid stages a bid for a piece of shell. It is cancelled at the end of the test.
func (t *trial) newBid(script string) *bid {
	t.Helper()
	return t.newBidFor(&model.Spec{Name: "trial", Command: []string{"sh", "-c", script}}, nil)
}

// newBidFor stages a bid for a spec, after adjust, if there is one, has seen it.
func (t *trial) newBidFor(spec *model.Spec, adjust func(*model.Bid)) *bid {
	t.Helper()
	*t.lastBid++
	spec.SubmitDir = t.TempDir()
	b := &bid{
		Bid: &model.Bid{
			ID: *t.lastBid, Job: 1, Tag: model.NewTag(1, *t.lastBid, rand.Uint64()), CreatedAt: time.Now(),
			Target: model.Target{Queue: model.Queue{Partition: t.partition.Name}},
		},
		spec:  spec,
		trial: t,
	}
	if adjust != nil {
		adjust(b.Bid)
	}
	b.stage()
	*t.staged = append(*t.staged, b.Bid)
	t.Cleanup(func() {
		if b.Handle.ID != "" {
			if t.has(Tethered) { // or its tether would wait for a last call
				b.letGo()
			}
			t.must(t.Cancel(context.Background(), b.Handle))
			b.awaitPhase(model.PhaseEnded)
		}
	})
	return b
}

func (b *bid) stage() {
	testbed.Eventually(b.trial, "the allocation to be in reach", func() bool {
		place, err := b.trial.Stage(b.trial.Context(), b.Bid, b.spec)
		if b.trial.adrift(err) {
			return false
		}
		b.trial.must(err)
		b.Place = place
		return true
	})
}

func (t *trial) adrift(err error) bool {
	return err != nil && t.has(Tethered) && model.AsFault(err).Kind == model.FaultAdrift
}

func (b *bid) submit() {
	handle, err := b.trial.Submit(b.trial.Context(), b.Bid, b.spec)
	b.trial.must(err)
	b.Handle = handle
	b.trial.Follow(b.Bid)
}

func (b *bid) grant(id model.GrantID) {
	t, bid, ctx := b.trial, *b.Bid, b.trial.Context()
	err := t.Grant(ctx, &bid, id, b.spec)
	if !t.adrift(err) {
		t.must(err)
		return
	}
	go func() { // as the broker would, once it can; a failure shows in the records that don't come
		for ctx.Err() == nil && t.adrift(t.Grant(ctx, &bid, id, b.spec)) {
			time.Sleep(20 * time.Millisecond)
		}
	}()
}

func (b *bid) withdraw(id model.GrantID) (claimed bool) {
	claimed, err := b.trial.Withdraw(b.trial.Context(), b.Bid, id)
	b.trial.must(err)
	return claimed
}

func (b *bid) look() model.Report {
	report, err := b.trial.Look(b.trial.Context(), b.Bid)
	b.trial.must(err)
	return report
}

// await returns the first record of a kind, once the courier has reported it unasked.
func (b *bid) await(kind model.RecordKind) (record model.Record) {
	b.trial.Helper()
	testbed.Eventually(b.trial, "the record "+string(kind), func() (heard bool) {
		r, _ := b.trial.heard.records.Load(recordKey{b.ID, kind})
		record, heard = r.(model.Record)
		return heard
	})
	return record
}

// awaitExit waits until the courier has reported unasked that a guest's pilot is over.
func (b *bid) awaitExit() {
	b.trial.Helper()
	testbed.Eventually(b.trial, "the pilot of "+b.ID.String()+" to exit", func() bool {
		_, heard := b.trial.heard.exited.Load(b.ID)
		return heard
	})
}

// printed returns the end of what the job and its pilot printed.
func (b *bid) printed() (text string) {
	for _, name := range []string{mailbox.Stdout, mailbox.Stderr, mailbox.PilotLog} {
		text += platform.Tail(filepath.Join(b.Place.Folder, name), 2048) + "\n"
	}
	return text
}

// letGo tidies a bid and its guests, which is what its tether waits for.
func (b *bid) letGo() {
	for _, other := range *b.trial.staged {
		if courier.AllocationTag(other) == b.Tag {
			b.trial.must(b.trial.Tidy(context.Background(), other))
		}
	}
}

// awaitPhase returns the bid's entry once a listing shows it in a phase. One that is not listed has ended.
func (b *bid) awaitPhase(phase model.Phase) (entry model.Entry) {
	b.trial.Helper()
	testbed.Eventually(b.trial, "the listing of "+b.Tag+" to change", func() bool {
		if _, exited := b.trial.heard.exited.Load(b.ID); exited && phase == model.PhaseEnded && b.trial.has(Tethered) {
			b.letGo()
		}
		entry = model.Entry{Phase: model.PhaseEnded}
		for _, e := range b.trial.snapshot().Entries {
			if e.Tag == b.Tag {
				entry = e
			}
		}
		return entry.Phase == phase
	})
	return entry
}
