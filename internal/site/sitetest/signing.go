package sitetest

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/testbed"
)

// RunOnSigner runs the rest of the suite, for a site that signs agreements.
func RunOnSigner(t *testing.T, open Open) {
	t.Helper()
	run(t, open, []namedTrial{
		{"it signs, moves bookings to sign more, and rejects", signs},
		{"jobs backfill around a booking", backfills},
		{"a hold goes by itself", dropsAHold},
		{"a booking starts once it is committed", commits},
	})
}

// newBooking stages a bid with terms for the whole machine for an hour.
func (t *trial) newBooking(earliest, latest time.Time, hold time.Duration) *bid {
	terms := model.Terms{Cores: t.partition.Shapes[0].Cores, Length: time.Hour, Window: model.Window{Earliest: earliest, Latest: latest}}
	spec := &model.Spec{Command: []string{"true"}, Request: model.Request{CoresPerTask: terms.Cores, Time: terms.Length}, Window: terms.Window}
	return t.newBidFor(spec, func(b *model.Bid) { b.Terms, b.Hold = &terms, hold })
}

func (b *bid) commit() error {
	signer, ok := b.trial.Driver.(site.Signer)
	if !ok {
		b.trial.Fatal("the site signs nothing")
	}
	return signer.Commit(b.trial.Context(), b.Bid)
}

func signs(t *trial) {
	t = t.with(Broker{Now: func() time.Time { return time.Now().Add(5 * time.Hour) }, MaxIdle: time.Minute})
	ten := t.broker.Now().Add(10 * time.Hour)
	eleven := ten.Add(time.Hour)
	free := func(from time.Time) bool { return t.snapshot().Free.Least(from.Add(time.Minute), 58*time.Minute) > 0 }

	t.newBooking(ten, eleven.Add(time.Minute/2), 0).submit()
	if free(ten) || !free(eleven) || !t.snapshot().Free.Movable || !free(ten.Add(-time.Hour)) {
		t.Fatalf("with a booking from %v it publishes %+v", ten, t.snapshot().Free)
	}
	fixed := t.newBooking(ten, ten, 0)
	if fixed.submit(); free(ten) || free(eleven) {
		t.Fatalf("with a second booking it publishes %+v", t.snapshot().Free)
	}
	third := t.newBooking(ten, ten, 0)
	_, err := t.Submit(t.Context(), third.Bid, third.spec)
	if f := model.AsFault(err); f == nil || f.Kind != model.FaultBusy || len(t.snapshot().Entries) != 2 {
		t.Fatalf("got %v, want a rejection that leaves nothing", err)
	}
	t.must(t.Cancel(t.Context(), fixed.Handle))
	t.newBooking(ten, ten, 0).submit()
}

func backfills(t *trial) {
	soon := time.Now().Add(30 * time.Minute)
	booking := t.newBooking(soon, soon, 0)
	booking.submit()
	long, short := t.newBid("true"), t.newBid("true")
	long.spec.Request.Time, short.spec.Request.Time = time.Hour, time.Minute
	long.submit()
	short.submit()
	short.await(model.RecordReady)
	if e := long.awaitPhase(model.PhaseWaiting); !strings.Contains(e.Reason, "--time") {
		t.Errorf("the reason is %q", e.Reason)
	}
	t.must(t.Cancel(t.Context(), booking.Handle))
	long.await(model.RecordReady)
}

func dropsAHold(t *trial) {
	b := t.newBooking(time.Now(), time.Now().Add(time.Hour), 300*time.Millisecond)
	b.grant(1)
	b.submit()
	testbed.Eventually(t, "its process to leave, with nobody asking", func() bool { return strings.Contains(b.printed(), "hold expired") })
	if f := model.AsFault(b.commit()); f == nil || f.Kind != model.FaultRefused {
		t.Errorf("a late commit got %v", f)
	}
	if s := t.snapshot(); len(s.Entries) > 0 || s.Free.Least(time.Now(), time.Hour) != b.Terms.Cores || len(b.look().Records) > 0 {
		t.Errorf("it left %+v and %+v, and wrote %+v", s.Entries, s.Free, b.look().Records)
	}
}

func commits(t *trial) {
	b := t.newBooking(time.Now(), time.Now().Add(time.Hour), time.Hour)
	b.submit()
	b.awaitPhase(model.PhaseWaiting)
	if free := t.snapshot().Free; free.Least(time.Now(), time.Hour) > 0 {
		t.Errorf("with all cores held it publishes %+v", free)
	}
	t.must(b.commit())
	t.must(b.commit())
	if up := b.await(model.RecordUp); up.Cores != b.Terms.Cores {
		t.Errorf("its pilot says %+v", up)
	}
	b.grant(1)
	b.ends(model.CauseExit)
}
