package tether

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/wire"
)

// What a batch scheduler is given in place of the pilot's script. It is in the usual place on the login
// node, so drivers submit it as usual, and the scheduler copies it to a node that sees nothing else of ours.

// launchScript gets berth from the workdir if the node sees that after all, and otherwise from the broker. The
// token passes only through builtins and pipes. mkdir fails if somebody else has taken the name.
const launchScript = `#!/bin/bash
[ -d %[1]s ] && exec >>%[2]s 2>&1
dir=%[3]s
(umask 077 && mkdir -p "${dir%%/*}/" && mkdir "$dir") || [ -O "$dir" -a ! -L "$dir" ] || exit 1
fail() { echo "berth: $1" >&2; rm -rf "$dir"; exit 1; }
trap 'fail "the job was ended"' TERM
case $(uname -m) in
%[4]sesac
if [ ! -x "$berth" ]; then
	berth=$dir/berth
	command -v curl >/dev/null || fail "this node has no curl to fetch berth with"
	until printf 'header = "Authorization: Bearer %%s"\n' %[5]s |
		curl -q -K - -fsS --connect-timeout 20 --speed-limit 1 --speed-time 60 -k --pinnedpubkey %[6]s -o "$berth" %[7]s/berth/"$(uname -m)"; do
		[ $? -ne 22 -a $SECONDS -lt %[8]d ] || fail "can't fetch berth from the broker"
		sleep 2
	done
	chmod 700 "$berth"
fi
exec "$berth" tether <<'ORDERS'
%[9]s
ORDERS
`

// leaveScript makes the folder that a bid is submitted from, and returns it with the token that its script holds.
func (c *Courier) leaveScript(ctx context.Context, bid *model.Bid) (folder, token string, err error) {
	door := c.Hub.Door
	if door.URL == "" {
		return "", "", model.Faultf(model.FaultImpossible, "its pilots must call the broker, which does not listen; set listen in config.yaml, then run berth stop")
	}
	info, err := c.Login.Info(ctx)
	if err != nil {
		return "", "", err
	}
	binaries, err := c.Shared.Binaries.All()
	if err != nil {
		return "", "", err
	}
	var cases strings.Builder
	for _, b := range binaries {
		fmt.Fprintf(&cases, "%s) berth=%s ;;\n", b.Machine, platform.Quote(filepath.Join(info.Workdir, b.Path)))
	}
	cases.WriteString("*) berth= ;;\n")

	box := launchBox(info, bid)
	o := ordersFor(c.Site, bid)
	o.URL, o.Pin, o.Token = door.URL+Route+bid.Tag, door.Pin, rand.Text()
	q := platform.Quote
	script := fmt.Sprintf(launchScript, q(string(box)), q(box.Path(mailbox.PilotLog)), q(o.Workdir), &cases,
		q(o.Token), q(o.Pin), q(o.URL), model.CeilDiv(c.Site.MaxIdle, time.Second), o.encode())
	_, err = relay.Create.Call(ctx, c.Login, relay.Founding{
		Box: box, Bid: wire.Bid{Tag: bid.Tag}, Files: map[string][]byte{mailbox.PilotScript: []byte(script)},
	})
	if err != nil {
		return "", "", fmt.Errorf("make the bid's folder: %w", err)
	}
	return string(box), o.Token, nil
}

func launchBox(info relay.Info, bid *model.Bid) mailbox.Box {
	return mailbox.Box(relay.OwnPlace(info.Workdir, bid.Tag).Folder)
}

func (c *Courier) removeScript(ctx context.Context, bid *model.Bid) error {
	info, err := c.Login.Info(ctx)
	if err == nil {
		_, err = relay.Tidy.Call(ctx, c.Login, relay.Tidying{Box: launchBox(info, bid)})
	}
	return err
}

// whyUnstarted returns what is known of an allocation in which no pilot has been started.
func (c *Courier) whyUnstarted(ctx context.Context, a *allocation, bid *model.Bid) string {
	if trouble := a.trouble.Load(); trouble != nil {
		return *trouble
	}
	if c.Login == nil {
		return ""
	}
	if seen, err := relay.Look.Call(ctx, c.Login, relay.Watched{Box: mailbox.Box(bid.Place.Folder)}); err == nil && seen.Changes[0].Log != "" {
		return seen.Changes[0].Log
	}
	return fmt.Sprintf("it never called the broker; its node needs curl, a route to %s, and room for a program in %s",
		c.Hub.Door.URL, filepath.Dir(Workdir(c.Site, bid.Tag)))
}
