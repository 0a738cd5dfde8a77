package relay

import (
	"context"
	"encoding/gob"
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
