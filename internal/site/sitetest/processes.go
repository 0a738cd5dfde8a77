package sitetest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// alive reports whether the process that a holder's guests know by that id is running.
func (b *bid) alive(pid int) bool {
	if !b.trial.has(Contained) {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
	}
	// It is told from its namesakes by its folder, which a zombie lacks.
	own, err := os.Stat(b.spec.SubmitDir)
	b.trial.must(err)
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		if cwd, err := os.Stat(dir + "/cwd"); err == nil && os.SameFile(cwd, own) {
			status, _ := os.ReadFile(dir + "/status")
			_, ids, _ := bytes.Cut(status, []byte("\nNSpid:"))
			if ids, _, _ = bytes.Cut(ids, []byte("\n")); bytes.HasSuffix(ids, fmt.Append(nil, "\t", pid)) {
				return true
			}
		}
	}
	return false
}
