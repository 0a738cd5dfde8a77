// Package notify delivers the letters in the outbox, at least once: by webhook, by e-mail and by a command.
//
// Each lane has a goroutine while it has letters, so a target that is dead holds up nothing but its own.
package notify

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/plan"
	"github.com/berth/berth/internal/remote"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/vault"
)

const (
	// patience bounds one try, and life how long a letter is tried for.
	patience = 15 * time.Second
	life     = 3 * model.Day
	// page is how many letters are sent between two writes to the store, and so may be repeated after a crash.
	page = 50
	// maxLanes is how many of one user's lanes are worked on at once.
	maxLanes = 8
	// lookPace is the least time between two looks at the outbox.
	lookPace = 100 * time.Millisecond
)

var backoff = plan.Backoff{First: time.Second, Most: 10 * time.Minute}

// Post is the deliverer.
type Post struct {
	Store    *store.Store
	Home     home.Home
	Settings func() *config.Config
	Policy   func(owner string) allow.Policy
	Vault    vault.Vault
	Log      *slog.Logger

	once sync.Once
	wake chan struct{}
}

func (p *Post) woken() chan struct{} {
	p.once.Do(func() { p.wake = make(chan struct{}, 1) })
	return p.wake
}

// Wake says that letters have been committed.
func (p *Post) Wake() {
	select {
	case p.woken() <- struct{}{}:
	default:
	}
}

// lane is what is remembered of a lane.
type lane struct {
	model.Lane
	busy     bool
	failures int // in a row
	restsTo  time.Time
}

// Run delivers letters until ctx is done.
func (p *Post) Run(ctx context.Context) {
	var working sync.WaitGroup
	defer working.Wait()
	lanes, done := map[model.Lane]lane{}, make(chan lane)
	for {
		next := p.look(ctx, lanes, func(l lane) {
			working.Go(func() {
				p.drain(ctx, &l)
				select {
				case done <- l:
				case <-ctx.Done():
				}
			})
		})
		pause := time.After(lookPace)
		select {
		case l := <-done:
			if l.busy = false; l.failures == 0 {
				delete(lanes, l.Lane)
			} else {
				lanes[l.Lane] = l
			}
			continue
		case <-p.woken():
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
			return
		}
		<-pause
	}
}

// look starts work on the lanes that are due, and returns when the next will be.
func (p *Post) look(ctx context.Context, lanes map[model.Lane]lane, start func(lane)) (next time.Time) {
	now := time.Now()
	backlogs, err := p.Store.Backlogs(ctx)
	if err != nil {
		return now.Add(time.Second) // the daemon tells of a store that fails
	}
	busy := map[string]int{}
	for _, l := range lanes {
		if l.busy {
			busy[l.Sender]++
		}
	}
	next = now.Add(time.Hour)
	for _, b := range backlogs {
		l := lanes[b.Lane]
		if l.restsTo.After(b.Due) {
			b.Due = l.restsTo
		}
		switch {
		case l.busy, b.Sender != "" && busy[b.Sender] >= maxLanes:
		case !b.Due.After(now):
			l.Lane, l.busy = b.Lane, true
			lanes[b.Lane] = l
			busy[b.Sender]++
			start(l)
		case b.Due.Before(next):
			next = b.Due
		}
	}
	return next
}

// drain sends a page of a lane's letters, up to the first that fails. That one then goes behind the others,
// so that a letter which its target will never take stops none of them.
func (p *Post) drain(ctx context.Context, l *lane) {
	letters, err := p.Store.Letters(ctx, l.Lane, time.Now(), page)
	var over []int64
	for i := 0; i < len(letters) && err == nil; i++ {
		letter := letters[i]
		if time.Since(letter.At) > life {
			p.Log.Error("a notification was given up", "target", Shown(l.Target), "id", letter.ID, "subject", letter.Subject)
		} else if err = p.send(ctx, letter); err != nil {
			_ = p.Store.Postpone(ctx, letter.Row, time.Now().Add(backoff.After(letter.Tries+1))) // or else it is first again
			break
		}
		over, l.failures = append(over, letter.Row), 0
	}
	if len(over) > 0 {
		// A stop should not have them sent again.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if failed := p.Store.Dispatched(ctx, over); err == nil {
			err = failed
		}
	}
	if err != nil && ctx.Err() == nil {
		l.failures++
		l.restsTo = time.Now().Add(backoff.After(l.failures))
		p.Log.Warn("a notification failed, and will be tried again", "target", Shown(l.Target), "user", l.Sender, "error", err)
	}
}

// Shown returns a target without what may be secret. The path of a webhook often is.
func Shown(target string) string {
	if strings.HasPrefix(target, model.Exec) {
		program, _, _ := strings.Cut(target, " ")
		return program
	}
	if u, err := remote.Parse(target); err == nil {
		return u.Scheme + "://" + u.Host
	}
	return target
}
