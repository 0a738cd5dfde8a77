package pilot

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

func TestNext(t *testing.T) {
	const claim, wait model.Cause = "claim", ""
	offer := func(claims int, restartable bool) []mailbox.Offer {
		return []mailbox.Offer{{Grant: wire.Grant{ID: 7, Restartable: restartable}, Claims: claims}}
	}
	fresh := offer(0, false)
	started := model.Record{Kind: model.RecordStarted, Grant: 7}
	ended := func(run int, continues bool) model.Record {
		return model.Record{Kind: model.RecordEnded, Grant: 7, Run: run, Result: &model.Result{Continues: continues}}
	}
	records := func(r ...model.Record) []model.Record { return r }
	short, long := wire.Bid{Time: 10 * time.Minute}, wire.Bid{Time: 5 * time.Hour}
	ten := time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC)
	timed := wire.Bid{Time: 10 * time.Minute, Window: model.Window{Earliest: ten, Latest: ten}}
	open := wire.Bid{Window: model.Window{Earliest: ten}}
	tooLate := ten.Add(model.Lateness + 1)

	for name, c := range map[string]struct {
		View
		want model.Cause
	}{
		"no offer":                    {View{}, wait},
		"an offer":                    {View{Offers: fresh}, claim},
		"closed":                      {View{Offers: fresh, Closed: true}, model.CauseDismissed},
		"idle for too long":           {View{Idle: 5 * time.Minute}, model.CauseIdle},
		"an offer at the last moment": {View{Offers: fresh, Idle: 5 * time.Minute}, claim},

		"30 seconds late":      {View{Offers: fresh, Bid: short, Limit: short.Time, Idle: 30 * time.Second}, claim},
		"31 seconds late":      {View{Offers: fresh, Bid: short, Limit: short.Time, Idle: 31 * time.Second}, model.CauseIdle},
		"1% late":              {View{Offers: fresh, Bid: long, Limit: long.Time, Idle: 3 * time.Minute}, claim},
		"over 1% late":         {View{Offers: fresh, Bid: long, Limit: long.Time, Idle: 181 * time.Second}, model.CauseIdle},
		"late with time spare": {View{Offers: fresh, Bid: short, Limit: 11 * time.Minute, Idle: time.Minute}, claim},
		"late with no limit":   {View{Offers: fresh, Bid: short, Idle: 4 * time.Minute}, claim},

		"just before its time":       {View{Offers: fresh, Bid: timed, Now: ten.Add(-1), Idle: time.Hour}, wait},
		"at its time":                {View{Offers: fresh, Bid: timed, Now: ten, Idle: time.Hour}, claim},
		"as late as it may":          {View{Offers: fresh, Bid: timed, Now: ten.Add(model.Lateness)}, claim},
		"too late":                   {View{Offers: fresh, Bid: timed, Now: tooLate}, model.CauseIdle},
		"too late for any offer":     {View{Bid: timed, Now: tooLate}, model.CauseIdle},
		"too late, but requeued":     {View{Offers: offer(1, true), Bid: timed, Now: tooLate}, claim},
		"idle since before its time": {View{Bid: open, Now: ten.Add(4 * time.Minute), Idle: time.Hour}, wait},
		"idle for too long after it": {View{Bid: open, Now: ten.Add(5 * time.Minute), Idle: time.Hour}, model.CauseIdle},
		"up long after its time":     {View{Bid: open, Now: ten.Add(time.Hour), Idle: time.Minute}, wait},
		"early, with time enough":    {View{Offers: fresh, Bid: timed, Now: ten.Add(-20 * time.Minute), Limit: 30 * time.Minute}, wait},
		"too early to last the job":  {View{Offers: fresh, Bid: timed, Now: ten.Add(-21 * time.Minute), Limit: 30 * time.Minute}, model.CauseIdle},

		"claimed by an earlier life":     {View{Offers: offer(1, false), Records: records(started)}, model.CauseExit},
		"its journal is not in sight":    {View{Offers: offer(1, false)}, model.CauseExit},
		"its claim is not in sight":      {View{Offers: fresh, Records: records(started)}, wait},
		"another grant's records":        {View{Offers: fresh, Records: records(model.Record{Kind: model.RecordStarted, Grant: 6})}, claim},
		"requeued with leave":            {View{Offers: offer(1, false), Records: records(started, ended(0, true))}, claim},
		"the leave was for the last run": {View{Offers: offer(2, false), Records: records(ended(0, true))}, model.CauseExit},
		"restartable, and its node died": {View{Offers: offer(1, true), Records: records(started)}, claim},
		"restartable, but finished":      {View{Offers: offer(2, true), Records: records(ended(0, true), ended(1, false))}, model.CauseExit},
	} {
		c.Bid.MaxIdle = 5 * time.Minute
		move := Next(c.View)
		got := move.Leave
		if move.Claim != nil {
			got += claim
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestJudge(t *testing.T) {
	plain := wire.Grant{Time: time.Hour}
	restartable := wire.Grant{Time: time.Hour, Restartable: true}
	warned := wire.Grant{Time: time.Hour, Warning: new(5 * time.Minute)}
	requeued := Ending{Fate: model.CauseRequeued, FateKnown: true}

	for name, c := range map[string]struct {
		grant     wire.Grant
		ending    Ending
		cause     model.Cause
		continues bool
	}{
		"it exited":                       {plain, Ending{ExitCode: 3, FateKnown: true}, model.CauseExit, false},
		"it exited, with no scheduler":    {restartable, Ending{}, model.CauseExit, false},
		"it exited 0 when told to stop":   {plain, Ending{Stopped: model.CauseTimeLimit}, model.CauseTimeLimit, false},
		"it exited 0 when preempted":      {plain, Ending{Terminated: true, Fate: model.CauseRevoked, FateKnown: true}, model.CauseRevoked, false},
		"it finished just in time":        {plain, Ending{Fate: model.CauseTimeLimit, FateKnown: true}, model.CauseExit, false},
		"it died before the pilot heard":  {plain, Ending{ExitCode: 143, Fate: model.CauseTimeLimit, FateKnown: true}, model.CauseTimeLimit, false},
		"SIGTERM was only its warning":    {warned, Ending{Terminated: true, Warned: true, FateKnown: true}, model.CauseExit, false},
		"SIGTERM at the limit, unasked":   {plain, Ending{Terminated: true, Elapsed: time.Hour - time.Second}, model.CauseTimeLimit, false},
		"SIGTERM early, unasked":          {plain, Ending{Terminated: true}, model.CauseRevoked, false},
		"SIGTERM early, and restartable":  {restartable, Ending{Terminated: true}, model.CauseRequeued, true},
		"requeued":                        {plain, requeued, model.CauseRequeued, false},
		"requeued, and restartable":       {restartable, requeued, model.CauseRequeued, true},
		"requeued before its warning":     {warned, requeued, model.CauseRequeued, false},
		"requeued after its warning":      {warned, Ending{Fate: model.CauseRequeued, Warned: true}, model.CauseRequeued, true},
		"requeued after its steps' one":   {warned, Ending{Fate: model.CauseRequeued, Elapsed: 54 * time.Minute}, model.CauseRequeued, true},
		"requeued after a stray signal":   {plain, Ending{Fate: model.CauseRequeued, Warned: true}, model.CauseRequeued, false},
		"requeued while it was cancelled": {restartable, Ending{Fate: model.CauseRequeued, Stopped: model.CauseDismissed}, model.CauseDismissed, false},
	} {
		want := model.Result{Cause: c.cause, ExitCode: c.ending.ExitCode, Continues: c.continues}
		if got := Judge(&c.grant, c.ending); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestOnlyAFixedSlotEndsAtASetTime(t *testing.T) {
	ten := time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC)
	claimed := ten.Add(20 * time.Second)
	for window, want := range map[model.Window]time.Time{
		{Earliest: ten, Latest: ten}:                ten.Add(time.Hour),
		{Earliest: ten, Latest: ten.Add(time.Hour)}: claimed.Add(time.Hour),
		{}: claimed.Add(time.Hour),
	} {
		if got := SlotEnd(window, time.Hour, claimed); !got.Equal(want) {
			t.Errorf("%+v ends at %v, want %v", window, got, want)
		}
	}
}

func TestAGuestMayAskForAllOfASlotThatHasJustBegun(t *testing.T) {
	if Overstays(time.Hour, time.Hour-36*time.Second) != "" || Overstays(time.Hour, time.Hour-37*time.Second) == "" {
		t.Error("want a slack of 1%")
	}
}
