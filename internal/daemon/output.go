package daemon

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/berth/berth/internal/logs"
	"github.com/berth/berth/internal/model"
)

// Reading says which of a job's output is wanted.
type Reading struct {
	Stream logs.Stream
	Offset int64
	Follow bool // until the job, or the task, has ended
	TaskID *int // only this one of an array's
}

// Logs copies a job's output to w.
func (d *Daemon) Logs(ctx context.Context, owner string, id model.JobID, w io.Writer, r Reading) error {
	records, err := d.store.Job(ctx, owner, id)
	if err != nil {
		return err
	}
	if j := records.Jobs[0]; j.Tally != nil {
		return (&arrayReader{Daemon: d, Reading: r, array: j, w: bufio.NewWriterSize(w, 64<<10)}).read(ctx)
	}
	return d.follow(ctx, subject{jobs: []model.JobID{id}, output: true}, func() (bool, error) {
		// A job ends only after the last of its output has been copied here.
		records, err := d.store.Job(ctx, owner, id)
		if err != nil {
			return false, err
		}
		n, err := d.logs.Copy(w, id, attempts(records.Grants), r.Stream, r.Offset)
		r.Offset += n
		return !r.Follow || records.Jobs[0].State.Final(), err
	})
}

// attempts returns the bids that have started a job, in order.
func attempts(grants []*model.Grant) (bids []model.BidID) {
	for _, g := range grants {
		if !g.State.Open() && g.State != model.GrantWithdrawn {
			bids = append(bids, g.Bid)
		}
	}
	return bids
}

// batchPage is how many batches are in memory at once.
const batchPage = 32

// errNotYet ends a reading that does not follow at the first piece that is still on its way.
var errNotYet = errors.New("the output has not arrived")

// arrayReader puts the output of an array together from its batches. Those never change, so neither do
// the offsets.
type arrayReader struct {
	*Daemon
	Reading
	array *model.Job
	w     *bufio.Writer

	cursor   int64 // of the batches
	position int64 // in the output; what is before Offset has been written
}

func (r *arrayReader) read(ctx context.Context) error {
	look := r.lookAtAll
	if r.TaskID != nil {
		look = r.lookAtTask
	}
	err := r.follow(ctx, subject{jobs: []model.JobID{r.array.ID}, output: r.TaskID != nil, paced: true}, func() (bool, error) {
		ended, err := look(ctx)
		return ended || !r.Follow, errors.Join(err, r.w.Flush())
	})
	if errors.Is(err, errNotYet) {
		return nil
	}
	return err
}

func (r *arrayReader) lookAtAll(ctx context.Context) (ended bool, err error) {
	state, err := r.store.State(ctx, r.array.Owner, 0, r.array.ID)
	for more := true; more && err == nil; {
		var batches []*model.Batch
		if batches, r.cursor, err = r.store.Batches(ctx, r.array.ID, r.cursor, batchPage); err == nil {
			more, err = len(batches) == batchPage, r.copy(ctx, batches)
		}
	}
	return state.Final(), err
}

// lookAtTask starts over each time, since a task has few batches.
func (r *arrayReader) lookAtTask(ctx context.Context) (ended bool, err error) {
	t, err := r.task(ctx, r.array.Owner, r.array.ID, *r.TaskID)
	if err != nil {
		return false, err
	}
	if r.position = 0; t.child != 0 {
		t.batches = append(t.batches, &model.Batch{Child: t.child, Whole: true})
	}
	return t.State.Final(), r.copy(ctx, t.batches)
}

func (r *arrayReader) copy(ctx context.Context, batches []*model.Batch) error {
	for _, batch := range batches {
		pieces, err := r.pieces(ctx, batch)
		if err != nil {
			return err
		}
		for _, p := range pieces {
			if err := r.logs.CopyPiece(r.w, p, r.Stream, max(r.Offset-r.position, 0)); err != nil {
				return err
			}
			r.position += p.Size
			r.Offset = max(r.Offset, r.position)
		}
	}
	return nil
}

// pieces returns a batch's output once it is here. What is missing when its child has ended never comes.
func (r *arrayReader) pieces(ctx context.Context, batch *model.Batch) (pieces []logs.Piece, err error) {
	if batch.Whole {
		grants, err := r.store.Grants(ctx, batch.Child)
		for _, bid := range attempts(grants) {
			pieces = append(pieces, logs.Piece{Job: batch.Child, Bid: bid, Size: r.logs.Size(batch.Child, bid, r.Stream)})
		}
		return pieces, err
	}
	var need, have int64
	pieces = logs.Pieces(batch, r.Stream)
	for _, p := range pieces {
		need = max(need, p.Offset+p.Size)
	}
	arrived := func() bool {
		have = r.logs.Size(batch.Child, batch.Bid, r.Stream)
		return have >= need
	}
	if need == 0 || arrived() {
		return pieces, nil
	}
	err = r.follow(ctx, subject{jobs: []model.JobID{batch.Child}, output: true}, func() (bool, error) {
		state, err := r.store.State(ctx, r.array.Owner, r.array.ID, batch.Child)
		if done := arrived() || state.Final(); done || err != nil {
			return done, err
		}
		if !r.Follow {
			return false, errNotYet
		}
		return false, r.w.Flush()
	})
	for i, p := range pieces {
		pieces[i].Size = min(p.Size, max(have-p.Offset, 0))
	}
	return pieces, err
}
