//go:build darwin

package platform

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// NetworkFilesystem returns the name of the filesystem that holds path if other hosts may share
// it, and otherwise "".
func NetworkFilesystem(path string) string {
	var st unix.Statfs_t
	if unix.Statfs(path, &st) != nil || st.Flags&unix.MNT_LOCAL != 0 {
		return ""
	}
	return unix.ByteSliceToString(st.Fstypename[:])
}

// Memory returns the bytes of memory that this machine has, or 0 if it can't tell.
func Memory() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize")
	return int64(bytes)
}

// Dependent returns the attributes of a process that leads a group of its own. macOS can't have it
// killed along with its parent.
func Dependent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Processor returns the model of this machine's processor, or "" if it can't tell.
func Processor() string {
	name, _ := unix.Sysctl("machdep.cpu.brand_string")
	return name
}

// Family returns the live processes of a session. macOS hides the environment that would mark those
// that left it.
func Family(session int, _ string) []int {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var family []int
	for i := range all {
		pid := int(all[i].Proc.P_pid)
		if sid, err := unix.Getsid(pid); err == nil && sid == session {
			family = append(family, pid)
		}
	}
	return family
}

// Environ returns nothing, since macOS hides the environments of other processes.
func Environ(int) Env { return nil }

// Orphanage is what macOS lacks: its orphans all go to launchd.
type Orphanage struct{}

// OpenOrphanage returns nil.
func OpenOrphanage() *Orphanage { return nil }

// Children returns none.
func (*Orphanage) Children() []int { return nil }

// Close does nothing.
func (*Orphanage) Close() {}

// Punch would free the space of a part of a file.
func Punch(*os.File, int64, int64) error { return errors.ErrUnsupported }
