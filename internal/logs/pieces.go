package logs

import (
	"io"
	"os"

	"github.com/berth/berth/internal/model"
)

// Piece is a part of the log of one attempt. The output of an array is many of them.
type Piece struct {
	Job          model.JobID
	Bid          model.BidID
	Offset, Size int64
}

// Size returns how much of an attempt's log is here.
func (d Dir) Size(job model.JobID, bid model.BidID, stream Stream) int64 {
	info, err := os.Stat(d.path(job, bid, stream))
	if err != nil {
		return 0
	}
	return info.Size()
}

// Pieces returns the tasks' output in a batch, in order, and joined where it can be.
func Pieces(batch *model.Batch, stream Stream) (pieces []Piece) {
	for i := range batch.Results {
		e := batch.Results[i].Stdout
		if stream == Stderr {
			e = batch.Results[i].Stderr
		}
		switch last := len(pieces) - 1; {
		case e[1] == 0:
		case last >= 0 && pieces[last].Offset+pieces[last].Size == e[0]:
			pieces[last].Size += e[1]
		default:
			pieces = append(pieces, Piece{batch.Child, batch.Bid, e[0], e[1]})
		}
	}
	return pieces
}

// CopyPiece writes a piece, but for its first bytes.
func (d Dir) CopyPiece(w io.Writer, p Piece, stream Stream, skip int64) error {
	if skip >= p.Size {
		return nil
	}
	f, err := os.Open(d.path(p.Job, p.Bid, stream))
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, io.NewSectionReader(f, p.Offset+skip, p.Size-skip))
	return err
}
