package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// quietFor keeps a job that starts at once on its only site from being narrated at all.
const quietFor = 300 * time.Millisecond

// worthTelling is the least wait that is forecast aloud.
const worthTelling = 10 * time.Second

// narrator tells on stderr what is happening to a job while it waits. It says each thing once.
type narrator struct {
	progress
	told     map[string]string // the last thing said of each subject
	expected time.Time         // the start that was last told of
	meter    meter
	began    time.Time
	news     int // how many events of the agreement have been seen
}

func (a *app) newNarrator() *narrator {
	return &narrator{progress: a.newProgress(quietFor), told: map[string]string{}, began: time.Now()}
}

// narrate watches a job, and tells of it.
func (a *app) narrate(ctx context.Context, id string) (client.Job, error) {
	n := a.newNarrator()
	var mu sync.Mutex
	var latest client.Job
	quiet := true

	// Telling by the clock too shows a copy that stalled before its progress was due.
	var teller sync.WaitGroup
	done := make(chan struct{})
	teller.Go(func() {
		for tick := time.Tick(quietFor); ; {
			select {
			case <-tick:
				mu.Lock()
				quiet = false
				n.tell(latest)
				mu.Unlock()
			case <-done:
				return
			}
		}
	})
	defer func() {
		close(done)
		teller.Wait()
		n.clear()
	}()
	return watch(ctx, a, (*client.Client).Watch, id, func(job client.Job) bool {
		mu.Lock()
		defer mu.Unlock()
		if latest = job; !quiet {
			n.tell(job)
		}
		n.tellNotices(job)
		n.tellWarning(id, job.Warning)
		n.tellNews(id, job.News)
		return false
	})
}

func (n *narrator) tell(job client.Job) {
	if job.ID == "" {
		return
	}
	if job.State == client.Pending {
		if n.told[job.ID] == "" {
			n.say(job.ID, waitingText(job))
		}
		// Of a slot that a job waits in, that line has said enough.
		n.tellBids(job.Bids, slices.DeleteFunc(slices.Clone(job.Queues), func(v client.Verdict) bool { return v.Site == job.Slot }))
		if job.SlotState == client.SlotAcquired {
			n.say(job.Slot, job.Slot+" is acquired")
		}
		n.tellOutlook(job)
	}
	if !job.State.Final() {
		n.say("holdup", orZero(job.Reason))
	}
	if job.Attempts > 0 && job.State != client.Pending && (n.told[job.ID] != "" || len(job.Bids) > 1) && job.Array == nil {
		n.say("start", startedAt(job))
	}
	if job.Array == nil || job.State != client.Running {
		n.tellCopies(job)
		return
	}
	if job.Tasks[client.Running] == 0 { // its next pilots are still queued
		n.tellBids(slices.DeleteFunc(slices.Clone(job.Bids), func(b client.Bid) bool { return b.Reason == nil }), job.Queues)
	}
	now := time.Now()
	if line := n.meter.text(job, n.terminal, now); n.terminal || now.Sub(n.meter.since) >= loggedProgress {
		n.showf("%s", line)
	}
}

// awaited names the jobs that one waits for.
func awaited(job client.Job) string {
	const most = 5
	if n := len(job.Awaits); n > most {
		return fmt.Sprintf("%s and %d more", strings.Join(job.Awaits[:most], ", "), n-most)
	}
	return strings.Join(job.Awaits, ", ")
}

// waitsFor says what must happen before a job is bid for, if anything.
func waitsFor(job client.Job) string {
	return strings.Trim(awaited(job)+", "+orZero(job.WaitsFor), ", ")
}

// waitingText says what a job is waiting for, and until when.
func waitingText(job client.Job) string {
	text := job.ID + " is waiting"
	switch {
	case waitsFor(job) != "":
		text += " for " + waitsFor(job) + ", and"
	case job.Pool != nil:
		text += " for room in the pool " + *job.Pool + ", and"
	case inUnacquiredSlot(job):
		text += " for " + job.Slot + " to be acquired, and"
	}
	earliest, latest := orZero(job.EarliestStart), orZero(job.LatestStart)
	if earliest.After(time.Now()) {
		if text += " until " + moment(&earliest); earliest.Equal(latest) {
			return text + ", its start"
		}
	}
	if text = strings.TrimSuffix(text, ", and"); latest.After(earliest) {
		text += "; it must start by " + moment(&latest)
	}
	return text
}

func inUnacquiredSlot(job client.Job) bool {
	return job.SlotState == client.SlotBound && slices.ContainsFunc(job.Queues, func(v client.Verdict) bool { return v.Site == job.Slot })
}

// tellWarning says when a job or a slot comes to be at risk, and again if its odds change.
func (n *narrator) tellWarning(id string, warning *string) {
	if warning != nil {
		n.say("warning", id+" is at risk: "+*warning)
	} else {
		n.say("warning", "")
	}
}

// tellNews says what has become of an agreement, or a budget. What was signed before the wait began is no
// news, and short odds are told as a warning for as long as they last.
func (n *narrator) tellNews(id string, news []client.Event) {
	for ; n.news < len(news); n.news++ {
		e := news[n.news]
		switch kind := model.EventKind(e.Kind); {
		case kind == model.EventAtRisk && (e.Breach == "" || e.Breach == string(model.LateStart)):
		case (kind == model.EventSigned || kind == model.EventSplit) && e.At.Before(n.began):
		default:
			n.notef("%s: %s", id, e.Message)
		}
	}
}

func startedAt(job client.Job) string {
	if job.Attempts > 1 {
		return fmt.Sprintf("%s started at %s (attempt %d)", job.ID, orZero(job.Site), job.Attempts)
	}
	return fmt.Sprintf("%s started at %s", job.ID, orZero(job.Site))
}

func (n *narrator) tellBids(bids []client.Bid, queues []client.Verdict) {
	for _, b := range bids {
		switch model.BidState(b.State) {
		case model.BidQueued, model.BidUnknown, model.BidRefused, model.BidFailed, model.BidExpired:
			line := model.Where(b.Site, b.Queue) + ": " + b.State
			if b.NativeID != nil && b.State == string(model.BidQueued) {
				line += " as " + *b.NativeID
			}
			if b.Reason != nil {
				line += " (" + *b.Reason + ")"
			}
			n.say(b.ID, line)
		default:
		}
	}
	for _, v := range queues {
		where := model.Where(v.Site, orZero(v.Queue))
		if v.Decision == string(model.Deferred) {
			n.say(where, where+": "+orZero(v.Reason))
		}
	}
}

// tellOutlook says when a job that has a while to wait will start, and again if that moves much.
func (n *narrator) tellOutlook(job client.Job) {
	o := job.Forecast
	if o == nil || job.LatestStart != nil || o.Provisional || job.Placing {
		return
	}
	wait := time.Until(o.ExpectedStart)
	if wait >= worthTelling && o.ExpectedStart.Sub(n.expected).Abs() > max(wait/2, time.Minute) {
		n.notef("%s is %s", job.ID, outlookText(o))
		n.expected = o.ExpectedStart
	}
}

func (n *narrator) tellNotices(job client.Job) {
	for _, b := range job.Bids {
		for _, notice := range b.Notices {
			line := "at " + b.Site + ", " + notice
			n.say(line, line)
		}
	}
}

func (n *narrator) tellCopies(job client.Job) {
	var copies []string
	for _, b := range job.Bids {
		if c := b.Copy; c != nil && c.TotalBytes >= model.MiB {
			direction := "to"
			if b.NativeID != nil {
				direction = "from"
			}
			copies = append(copies, fmt.Sprintf("%s %s %d%% of %s", direction, b.Site, 100*c.DoneBytes/c.TotalBytes, model.FormatSize(c.TotalBytes)))
		}
	}
	if len(copies) == 0 {
		n.clear()
	} else {
		n.showf("copying %s", strings.Join(copies, ", "))
	}
}

// say prints a line about a subject, unless it is empty or was the last thing said of it.
func (n *narrator) say(subject, line string) {
	if n.told[subject] != line && line != "" {
		n.notef("%s", line)
	}
	n.told[subject] = line
}

func (n *narrator) notef(format string, args ...any) {
	n.clear()
	n.app.notef(format, args...)
}
