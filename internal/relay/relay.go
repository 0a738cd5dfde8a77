// Package relay does the broker's work at a site: it runs the scheduler's commands, tends the bids'
// folders and moves files. Over ssh it is a process that ends with the session; for a site on this
// machine it is called directly.
//
// Each [Op] is both the handler at the site and the typed way to call it.
package relay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// Relay is one session's state at a site.
type Relay struct {
	info Info
	pace pace

	keeper Keeper       // nil but in a tether
	busy   atomic.Int64 // how many calls are at work
	worked atomic.Int64 // when the last of them ended
}

// Info is what a relay knows of its site.
type Info struct {
	Workdir string // absolute
	Home    string
	UID     int
	Env     platform.Env // the login environment
	// Filesystem names the network filesystem that holds Workdir, or is empty.
	Filesystem string
	// Life names one start of a tether, and Self is its program. Other relays have neither.
	Life, Self string
}

// None is the request or the result of an Op that needs none.
type None bool

// New returns a relay that keeps Berth's files under workdir.
func New(workdir string, env platform.Env) (*Relay, error) {
	workdir, err := filepath.Abs(workdir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(workdir, 0o700); err != nil {
		return nil, fmt.Errorf("make the workdir: %w", err)
	}
	r := &Relay{info: Info{
		Workdir: workdir, Home: env.Get("HOME"), UID: os.Getuid(), Env: env,
		Filesystem: platform.NetworkFilesystem(workdir),
	}}
	go r.pruneCache(time.Now())
	return r, nil
}

// Hello opens a session.
var Hello = define("hello", time.Minute, func(_ context.Context, r *Relay, _ None) (Info, error) {
	return r.info, nil
})

// Clock reads the site's clock.
var Clock = define("clock", time.Minute, func(context.Context, *Relay, None) (time.Time, error) {
	return time.Now(), nil
})

// fault gives an error at the site the kind that the broker acts on.
func fault(err error) *model.Fault {
	f := model.AsFault(err)
	if errors.Is(err, mailbox.ErrVanished) {
		f.Kind = model.FaultVanished
	}
	return f
}
