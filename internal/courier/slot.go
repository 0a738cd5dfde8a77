package courier

import (
	"context"
	"strings"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/wire"
)

// Lodge implements [site.Lodger].
func (c *Courier) Lodge(ctx context.Context, bid *model.Bid, spec *model.Spec) error {
	g := wire.Guest{Bid: bid.ID, Folder: bid.Place.Folder, Dir: bid.Place.Dir, Request: spec.Request, Time: spec.Limit()}
	if g.Lanes = spec.Lanes; g.Lanes > 0 {
		g.Request.Nodes, g.Request.MaxNodes = 1, 0 // a lane is on one node, however many processes a task has
	}
	if c.link.Here() && len(spec.SubmitEnv) > 0 {
		g.Env = platform.Env(spec.SubmitEnv).With(c.site.Environ()...)
	}
	_, err := relay.Lodge.Call(ctx, c.link, relay.Lodging{Host: mailbox.Box(bid.Host.Folder), Guest: g})
	return err
}

// batchSignal returns the signal that a script asks to be sent to itself, and not to its steps, or "".
func batchSignal(s *model.Script) string {
	for _, d := range s.DirectivesFor(model.DialectSlurm) {
		if to, signal, ok := strings.Cut(strings.ToUpper(d.Value), ":"); d.Name == "signal" && ok && strings.Contains(to, "B") {
			signal, _, _ = strings.Cut(signal, "@")
			return strings.TrimPrefix(signal, "SIG")
		}
	}
	return ""
}
