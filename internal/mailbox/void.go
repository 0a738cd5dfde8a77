package mailbox

import (
	"errors"
	"io/fs"
	"os"
)

// Void makes the folder one that has vanished, in which no claim succeeds. Only then may its claims be
// removed. A link that has taken the folder's place is not followed.
func (b Box) Void() error {
	info, err := os.Lstat(string(b))
	if err == nil && info.IsDir() {
		err = os.Remove(b.Path(bidFile))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
