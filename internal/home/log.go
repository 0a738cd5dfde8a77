package home

import (
	"os"
	"path/filepath"
)

// maxLogSize is the size at which the broker's log is set aside, at its next start.
const maxLogSize = 8 << 20

// LogFile returns where a broker that was started in the background writes its log.
func (h Home) LogFile() string { return filepath.Join(h.State, "broker.log") }

// OpenLog opens the file that LogFile names, to add to it and to read it.
func (h Home) OpenLog() (*os.File, error) {
	if info, err := os.Stat(h.LogFile()); err == nil && info.Size() > maxLogSize {
		_ = os.Rename(h.LogFile(), h.LogFile()+".1") // at worst it grows on
	}
	log, err := os.OpenFile(h.LogFile(), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	return log, h.explainRoom(err)
}
