// Package logs keeps the broker's copy of what jobs print.
package logs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/model"
)

// Stream is a job's standard output or standard error.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// Dir is the folder that holds the logs: one file for each stream of each attempt.
type Dir string

func (d Dir) path(job model.JobID, bid model.BidID, stream Stream) string {
	return filepath.Join(string(d), job.String(), bid.String()+"."+string(stream))
}

// Open opens the log of the attempt that a bid runs, to add to it.
func (d Dir) Open(job model.JobID, bid model.BidID, stream Stream) (*os.File, error) {
	path := d.path(job, bid, stream)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
}

// Remove removes all of a job's logs.
func (d Dir) Remove(job model.JobID) error {
	return os.RemoveAll(filepath.Join(string(d), job.String()))
}

// Copy writes a job's stream from offset on: the logs of its attempts, one after the other. It
// returns how many bytes it wrote.
func (d Dir) Copy(w io.Writer, job model.JobID, attempts []model.BidID, stream Stream, offset int64) (written int64, err error) {
	for _, bid := range attempts {
		f, err := os.Open(d.path(job, bid, stream))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return written, err
		}
		size, err := f.Seek(0, io.SeekEnd)
		if err == nil && size > offset {
			var n int64
			n, err = io.Copy(w, io.NewSectionReader(f, offset, size-offset))
			written += n
		}
		f.Close()
		if err != nil {
			return written, err
		}
		offset = max(offset-size, 0)
	}
	return written, nil
}
