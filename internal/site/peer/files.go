package peer

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/delegate"
)

// Send implements [delegate.Service].
func (p *Peer) Send(ctx context.Context, bid *model.Bid, spec *model.Spec) (string, error) {
	inputs, err := delegate.Inputs(ctx, p.Shared, bid, spec)
	if err != nil || inputs == nil {
		return "", err
	}
	var upload client.Upload
	unread, err := archive.Pipe(inputs, func(r io.Reader) (err error) {
		upload, err = p.client.Upload(ctx, r)
		return err
	})
	if unread != nil {
		return "", model.Faultf(model.FaultImpossible, "--in: %v", unread)
	}
	return upload.ID, fault(err)
}

// CopyLogs implements [delegate.Service]. Two calls at once write the same bytes to the same places.
func (p *Peer) CopyLogs(ctx context.Context, bid *model.Bid, s delegate.Status, follow bool) error {
	errs := make(chan error)
	for _, stream := range []logs.Stream{logs.Stdout, logs.Stderr} {
		go func() {
			f, err := p.Logs.Open(bid.Job, bid.ID, stream)
			if err == nil {
				defer f.Close()
				size := p.Logs.Size(bid.Job, bid.ID, stream)
				to := telling{io.NewOffsetWriter(f, size), func() { p.Observer.Printed(bid.Job) }}
				_, err = p.client.Logs(ctx, s.ID, to, client.LogOptions{Stream: client.Stream(stream), Offset: size, Follow: follow})
			}
			errs <- err
		}()
	}
	return fault(cmp.Or(<-errs, <-errs))
}

// telling tells of each write once it is made.
type telling struct {
	io.Writer
	tell func()
}

func (t telling) Write(p []byte) (int, error) {
	defer t.tell()
	return t.Writer.Write(p)
}

// Results implements [delegate.Service].
func (p *Peer) Results(ctx context.Context, bid *model.Bid, spec *model.Spec, s delegate.Status, dir string) (delivery model.Delivery, err error) {
	j, err := p.client.Handover(ctx, bid.Tag, "")
	if err != nil {
		return delivery, fault(err)
	}
	if j.ResultsIncomplete {
		delivery = model.Delivery{Incomplete: true, Notices: j.Notices}
	}
	results, err := p.client.Results(ctx, s.ID)
	if err != nil {
		return delivery, fault(err)
	}
	defer results.Close()
	var how archive.Unpacking
	if spec.ResultDir != "" && p.Depot.Room(bid.Owner) != nil {
		how.Most = max(*p.Depot.Room(bid.Owner), 1)
	}
	if _, err = archive.Unpack(results, dir, how); errors.Is(err, archive.ErrTooLarge) {
		return model.Delivery{Incomplete: true, Notices: []string{"the broker has no room for the results, which are still at " + bid.Site + " as " + s.ID}}, nil
	}
	return delivery, fault(err)
}

// Drop implements [delegate.Service].
func (p *Peer) Drop(ctx context.Context, bid *model.Bid) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := p.client.DropFiles(ctx, bid.Tag)
	return fault(err)
}
