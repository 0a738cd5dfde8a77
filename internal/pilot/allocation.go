package pilot

import (
	"context"
	"os"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

// Allocation is the machines that a pilot finds itself on. Each kind of site has its own.
type Allocation interface {
	// ID returns the scheduler's name for the allocation.
	ID() string
	// Nodes returns its nodes, the pilot's own first, and the cores held on each.
	Nodes() (names []string, cores []int)
	// Limit returns how long the scheduler lets an allocation last that was asked for so long, or 0
	// if it sets no end.
	Limit(asked time.Duration) time.Duration
	// Env returns the variables that a command needs here, besides those that it is given.
	Env(given []string, g *wire.Grant) []string
	// Fate asks the scheduler whether it is ending the allocation, and why. It returns "" if not.
	Fate(ctx context.Context) (model.Cause, error)
	// Shorten has the scheduler end the allocation so long from now, which is sooner than it would.
	Shorten(ctx context.Context, left time.Duration) error

	Host
}

// Host is what an allocation does for a holder and its guests.
type Host interface {
	// Inventory returns what is held of each node, the pilot's own first.
	Inventory(ctx context.Context) []pack.Node
	// Launch returns the command that runs argv for a guest on one of the nodes, and its environment.
	Launch(g *wire.Guest, node string, argv []string) ([]string, platform.Env)
	// Confine turns the environment of a guest's pilot into that of a job that has only the share. It
	// may write files in the guest's folder. g is nil for the check.
	Confine(env platform.Env, box mailbox.Box, share *wire.Share, g *wire.Grant) (platform.Env, error)
}

// Interpreter is an allocation whose scheduler gives signals meanings of its own.
type Interpreter interface {
	// Interpret returns the signal that one stands for, or nil if it is to be ignored.
	Interpret(os.Signal) os.Signal
}

// fateTimeout bounds the wait for a scheduler that the node may have no route to.
const fateTimeout = 3 * time.Second

func (p *pilot) fate() (cause model.Cause, known bool) {
	ctx, cancel := context.WithTimeout(context.Background(), fateTimeout)
	defer cancel()
	cause, err := p.alloc.Fate(ctx)
	return cause, err == nil
}
