package store

import (
	"fmt"
	"io"
	"os"

	"github.com/berth/berth/internal/model"
)

// The high-water mark is a file outside the database, which tells how far that has ever come.

func (s *Store) openMark(path string) (err error) {
	s.highWater, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	return err
}

// mark returns nothing where there is no mark to be read.
func (s *Store) mark() (commits int64, last model.LastIDs) {
	if _, err := fmt.Fscan(io.NewSectionReader(s.highWater, 0, 256), &commits, &last.Job, &last.Slot, &last.Bid, &last.Grant); err != nil {
		return 0, model.LastIDs{}
	}
	return commits, last
}

// raiseMark needs no sync, and its failure no answer, since the mark may lag behind the database.
func (s *Store) raiseMark(last model.LastIDs) {
	_, _ = s.highWater.WriteAt(fmt.Appendf(nil, "%19d %19d %19d %19d %19d\n", s.commits, last.Job, last.Slot, last.Bid, last.Grant), 0)
}
