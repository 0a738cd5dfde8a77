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

	"github.com/berth/berth/internal/model"
)

// Op is one thing that a relay can do. Over a session, each call has a stream of its own, so that a
// long copy holds up nothing else. Both ends come from one release, so ops need no versions.
type Op[Request, Result any] struct {
	name    string
	timeout time.Duration // 0 for none
	serve   func(context.Context, *Relay, Request) (Result, error)
}

// reply is what travels back.
type reply[Result any] struct {
	Result Result
	Fault  *model.Fault
}

// handler reads an op's request from a stream, and returns the function that answers it.
type handler func(*gob.Decoder) (func(context.Context, *Relay, *gob.Encoder) error, error)

var handlers = map[string]handler{}

func define[Request, Result any](name string, timeout time.Duration, serve func(context.Context, *Relay, Request) (Result, error)) Op[Request, Result] {
	handlers[name] = func(in *gob.Decoder) (func(context.Context, *Relay, *gob.Encoder) error, error) {
		var req Request
		err := in.Decode(&req)
		return func(ctx context.Context, r *Relay, out *gob.Encoder) error {
			result, err := serve(ctx, r, req)
			return out.Encode(reply[Result]{result, fault(err)})
		}, err
	}
	return Op[Request, Result]{name, timeout, serve}
}

// Dialer gives a connection to a relay, making one if need be. release ends the caller's use of it.
type Dialer interface {
	Dial(ctx context.Context) (conn *Conn, release func(), err error)
}

// Call carries the op out at a site. An error wraps a *model.Fault, unless ctx was cancelled.
func (op Op[Request, Result]) Call(ctx context.Context, d Dialer, req Request) (Result, error) {
	var r reply[Result]
	conn, release, err := d.Dial(ctx)
	if err != nil {
		return r.Result, err
	}
	defer release()
	if op.timeout > 0 {
		var cancel func()
		late := model.Faultf(model.FaultOther, "the site gave no answer to %q in %s", op.name, model.FormatDuration(op.timeout))
		ctx, cancel = context.WithTimeoutCause(ctx, op.timeout, late)
		defer cancel()
	}

	if conn.direct != nil {
		r.Result, err = op.serve(ctx, conn.direct, req)
		r.Fault = fault(err)
	} else if err := op.exchange(ctx, conn.session, req, &r); err != nil {
		r.Fault = &model.Fault{Kind: model.FaultUnreachable, Msg: conn.ended()}
	}
	switch {
	case r.Fault == nil:
		return r.Result, nil
	case ctx.Err() != nil:
		return r.Result, context.Cause(ctx)
	}
	return r.Result, r.Fault
}

func (op Op[Request, Result]) exchange(ctx context.Context, session *yamux.Session, req Request, r *reply[Result]) error {
	stream, err := session.OpenStream()
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Now()) })()
	out := gob.NewEncoder(stream)
	if err := out.Encode(op.name); err != nil {
		return err
	}
	if err := out.Encode(req); err != nil {
		return err
	}
	return gob.NewDecoder(stream).Decode(r)
}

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
