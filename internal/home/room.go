package home

import (
	"errors"
	"fmt"
	"syscall"
)

// NoRoom reports whether an error is that of a disk, or a quota, that is full.
func NoRoom(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// explainRoom says what to do about a state folder that is full. It returns any other error as it is.
func (h Home) explainRoom(err error) error {
	if NoRoom(err) {
		return fmt.Errorf("the disk of %s is full (%w); make room there, and try again", h.State, err)
	}
	return err
}
