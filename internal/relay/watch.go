package relay

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// Watched is a bid's folder, and how much of it the broker has seen.
type Watched struct {
	Box      mailbox.Box
	Cursor   mailbox.Cursor
	Vanished bool
}

// Change is what is new in a folder.
type Change struct {
	Watched // as it is now
	Records Records
	More    bool   // the records are a page of a long journal
	Log     string // the end of the pilot's; from Look only
}

// Records travel as JSON, since gob would not keep a limit of zero apart from none.
type Records []model.Record

// GobEncode implements [gob.GobEncoder].
func (r Records) GobEncode() ([]byte, error) { return json.Marshal(r) }

// GobDecode implements [gob.GobDecoder].
func (r *Records) GobDecode(data []byte) error { return json.Unmarshal(data, r) }

// Changes is the result of a look at some folders.
type Changes struct {
	Changes []Change
	Now     time.Time // by the site's clock, which dates the records
}

// Look reads one folder, at once.
var Look = define("look", fileTimeout, func(_ context.Context, _ *Relay, w Watched) (Changes, error) {
	change, err := read(w)
	change.Log = platform.Tail(w.Box.Path(mailbox.PilotLog), 1024)
	return Changes{[]Change{change}, time.Now()}, err
})

// How long a Watch keeps a change to itself: records not at all, output a little, so that a chatty
// job is fetched in larger pieces, and heartbeats until it is time to answer anyway.
const (
	holdOutput = 50 * time.Millisecond
	holdBeats  = model.HeartbeatInterval
)

// Watch waits until one of the folders has changed, or for a few seconds. It polls, because inotify
// does not see what other hosts write, but it does so at the site and not across the link.
var Watch = define("watch", fileTimeout, func(ctx context.Context, r *Relay, watched []Watched) (Changes, error) {
	began := time.Now()
	for pause := time.Duration(0); ; pause = min(max(time.Since(began)/8, time.Millisecond), 250*time.Millisecond) {
		select {
		case <-ctx.Done():
			return Changes{}, ctx.Err()
		case <-time.After(max(pause, r.pace.remaining())):
		}
		start := time.Now()
		changes, hold := scan(watched)
		r.pace.spent(time.Since(start))
		if time.Since(began) >= hold {
			return Changes{changes, time.Now()}, nil
		}
	}
})

// scan returns the changes, and how long the most urgent may be held back.
func scan(watched []Watched) (changes []Change, hold time.Duration) {
	hold = holdBeats
	for _, w := range watched {
		change, err := read(w)
		switch now := change.Cursor; {
		case err != nil: // a passing failure is no news, and Look reports a lasting one
			continue
		case len(change.Records) > 0 || change.Vanished != w.Vanished || now.Exited != w.Cursor.Exited:
			hold = 0
		case now.Stdout != w.Cursor.Stdout || now.Stderr != w.Cursor.Stderr:
			hold = min(hold, holdOutput)
		case now.Beat == w.Cursor.Beat:
			continue
		}
		changes = append(changes, change)
	}
	return changes, hold
}

func read(w Watched) (Change, error) {
	news, err := w.Box.Read(w.Cursor)
	if errors.Is(err, mailbox.ErrVanished) {
		return Change{Watched: Watched{w.Box, w.Cursor, true}}, nil
	}
	return Change{Watched: Watched{Box: w.Box, Cursor: news.Cursor}, Records: news.Records, More: news.More}, err
}

// pace keeps scanning to a tenth of the time, so that many bids or a slow file server make it rarer.
type pace struct {
	mu   sync.Mutex
	next time.Time
}

func (p *pace) spent(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = time.Now().Add(min(9*d, 2*time.Second))
}

func (p *pace) remaining() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Until(p.next)
}
