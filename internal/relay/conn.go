package relay

import (
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// Conn is a connection to a relay.
type Conn struct {
	direct  *Relay
	session *yamux.Session
	// Ended, if it is set before the first call, is what calls say once the connection has ended.
	Ended string
}

func (c *Conn) ended() string { return cmp.Or(c.Ended, "the ssh session has ended") }

// Direct returns a connection to a relay in this process.
func Direct(r *Relay) *Conn { return &Conn{direct: r} }

// Connect returns a connection to a relay that runs [Relay.Serve] at the other end of in and out.
// Closing the connection closes out.
func Connect(in io.Reader, out io.WriteCloser) (*Conn, error) {
	session, err := yamux.Client(duplex{newFrameReader(in), out, out}, muxConfig())
	return &Conn{session: session}, err
}

// Dial returns c itself.
func (c *Conn) Dial(context.Context) (*Conn, func(), error) { return c, func() {}, nil }

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} {
	if c.session == nil {
		return nil
	}
	return c.session.CloseChan()
}

// Close ends the connection.
func (c *Conn) Close() error {
	if c.session == nil {
		return nil
	}
	return c.session.Close()
}

// Serve answers calls until the other end goes away or falls silent.
func (r *Relay) Serve(in io.ReadCloser, out io.Writer) error {
	session, err := yamux.Server(duplex{in, &frameWriter{w: out}, in}, muxConfig())
	if err != nil {
		return fmt.Errorf("start the session: %w", err)
	}
	for {
		stream, err := session.Accept()
		if err != nil {
			return nil // how the session ended is the caller's to report
		}
		go r.answer(stream)
	}
}

// answer serves one call. If it can't, the caller sees the stream end.
func (r *Relay) answer(stream net.Conn) {
	defer stream.Close()
	in := gob.NewDecoder(stream)
	var name string
	if in.Decode(&name) != nil || handlers[name] == nil {
		return
	}
	serve, err := handlers[name](in)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, stream) // until the caller gives up, or has its reply
		cancel()
	}()
	defer r.work(name)()
	_ = serve(ctx, r, gob.NewEncoder(stream))
}

func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval = 10 * time.Second
	config.ConnectionWriteTimeout = 30 * time.Second // also how long a keep-alive may take
	config.MaxStreamWindowSize = ChunkSize
	config.LogOutput = io.Discard
	return config
}

type duplex struct {
	io.Reader
	io.Writer
	io.Closer
}
