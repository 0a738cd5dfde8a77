package tether

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// The way to an allocation that can't call the broker: a shell in it, which the driver opens.

// socket is where a tether listens in its workdir. It is named from there, since a socket's path must be short.
const socket = "socket"

// Workdir returns the folder in which the allocation of the bid with that tag keeps all its files.
func Workdir(s config.Site, tag string) string {
	return filepath.Join(cmp.Or(s.NodeWorkdir, "/tmp"), tag)
}

const waitingScript = `dir=%[1]s; until=$(($(date +%%s) + %[2]d))
trap 'exit 143' TERM
while [ "$(date +%%s)" -le $until ]; do
	for berth in "$dir"/bin/*/berth; do
		[ -x "$berth" ] && exec "$berth" tether <<'ORDERS'
%[3]s
ORDERS
	done
	sleep 0.05 2>/dev/null || sleep 1
done
echo "berth: no broker has come in %[4]s" >&2
exit 1
`

// Waiting returns the script for "sh -c" that a bid's allocation runs, where the courier has [Options.Shell].
// It waits for berth to arrive, for as long as a tether would, and turns into the tether. It holds no secret.
func Waiting(s config.Site, bid *model.Bid) string { return ordersFor(s, bid).waiting() }

func (o orders) waiting() string {
	return fmt.Sprintf(waitingScript, platform.Quote(o.Workdir), model.CeilDiv(o.MaxIdle, time.Second), o.encode(), model.FormatDuration(o.MaxIdle))
}

// leastPatience gives a broker the time to connect, however short max_idle is.
const leastPatience = 30 * time.Second

func ordersFor(s config.Site, bid *model.Bid) orders {
	return orders{Workdir: Workdir(s, bid.Tag), MaxIdle: max(s.MaxIdle, leastPatience)}
}

// encode returns the orders on one line.
func (o orders) encode() []byte {
	line, _ := json.Marshal(o) // they are only text and a number
	return line
}

// listen serves whoever splices itself to the tether.
func (t *tether) listen() error {
	if err := os.Chdir(t.Workdir); err != nil {
		return err
	}
	os.Remove(socket) // of an earlier life
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go t.serve(conn) //nolint:errcheck // the broker calls again
		}
	}()
	return nil
}

// Splice joins in and out to the tether that has that workdir, until either side ends.
func Splice(workdir string, in io.Reader, out io.Writer) error {
	if err := os.Chdir(workdir); err != nil {
		return err
	}
	conn, err := net.Dial("unix", socket)
	for deadline := time.Now().Add(time.Minute); err != nil; conn, err = net.Dial("unix", socket) {
		if time.Now().After(deadline) {
			return fmt.Errorf("the tether has not started: %w", err)
		}
		time.Sleep(10 * time.Millisecond)
	}
	defer conn.Close()
	ended := make(chan error, 2)
	pass := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		ended <- err
	}
	go pass(conn, in)
	go pass(out, conn)
	return <-ended
}

// pursue keeps a shell open in an allocation while its bid is followed. For another it tries once.
func (c *Courier) pursue(a *allocation) {
	if c.Shell == nil || !a.pursued.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer a.pursued.Store(false)
		for failures := 0; ; failures++ {
			began := time.Now()
			err := c.splice(a)
			if f := model.AsFault(err); f != nil && f.IsRefusal() && a.read().Life == "" {
				c.fail(a, f)
				return
			}
			if a.complain(err); time.Since(began) > redial.Most {
				failures = 0
			}
			if !pause(a.ctx, redial.After(failures+1)) || a.followed.Load() == nil {
				return
			}
		}
	}()
}

func (c *Courier) splice(a *allocation) error {
	ctx, cancel := context.WithCancel(a.ctx)
	defer cancel()
	bid := cmp.Or(a.followed.Load(), a.read().Bid)
	sh, err := c.Shell(ctx, bid)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { sh.Close() })
	out, err := link.Bootstrap(sh, "splice", Workdir(c.Site, bid.Tag), c.Shared.Binaries)
	if err != nil {
		return err
	}
	return c.attach(a, out, sh)
}
