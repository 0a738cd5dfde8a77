//go:build linux

package platform

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// networkFilesystems holds the magic numbers of filesystems that several hosts share.
var networkFilesystems = map[uint32]string{
	unix.NFS_SUPER_MAGIC:  "NFS",
	unix.CIFS_SUPER_MAGIC: "CIFS",
	unix.SMB2_SUPER_MAGIC: "SMB",
	unix.CEPH_SUPER_MAGIC: "CephFS",
	unix.AFS_SUPER_MAGIC:  "AFS",
	unix.AFS_FS_MAGIC:     "AFS",
	unix.V9FS_MAGIC:       "9P",
	unix.FUSE_SUPER_MAGIC: "FUSE",
	0x0bd00bd0:            "Lustre",
	0x47504653:            "GPFS",
	0x19830326:            "BeeGFS",
	0xaad7aaea:            "PanFS",
	0x18031977:            "WekaFS",
}

// NetworkFilesystem returns the name of the filesystem that holds path if other hosts may share
// it, and otherwise "".
func NetworkFilesystem(path string) string {
	var st unix.Statfs_t
	if unix.Statfs(path, &st) != nil {
		return ""
	}
	return networkFilesystems[uint32(st.Type)]
}

// Memory returns the bytes of memory that this machine has, or 0 if it can't tell.
func Memory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	return int64(info.Totalram) * int64(info.Unit)
}

// Dependent returns the attributes of a process that leads a group of its own, and is killed if the
// thread that started it dies.
func Dependent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// Processor returns the model of this machine's processor, or "" if it can't tell.
func Processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Family returns the live processes of a session, and those that left it but began with an entry of
// their environment that marks them.
func Family(session int, mark string) []int {
	entries, _ := os.ReadDir("/proc")
	var family []int
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		if sid, _ := unix.Getsid(pid); sid == session && !dead(pid) || slices.Contains(Environ(pid), mark) {
			family = append(family, pid)
		}
	}
	return family
}

// Environ returns the environment that a process began with. Another user's can't be read.
func Environ(pid int) Env {
	env, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return strings.Split(string(env), "\x00")
}

// Orphanage makes this process the parent of its descendants that lose theirs.
type Orphanage struct{ children *os.File }

// OpenOrphanage returns an orphanage, or nil if the kernel can't list a process's children.
func OpenOrphanage() *Orphanage {
	// Orphans go to the first thread.
	children, err := os.Open("/proc/self/task/" + strconv.Itoa(os.Getpid()) + "/children")
	if err != nil {
		return nil
	}
	if unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != nil {
		children.Close()
		return nil
	}
	return &Orphanage{children}
}

// Children returns the orphans, living or dead, and perhaps children that this process started itself.
// It is one system call when there are none.
func (o *Orphanage) Children() (pids []int) {
	var first [1]byte
	if n, _ := o.children.ReadAt(first[:], 0); n == 0 {
		return nil
	}
	list, _ := os.ReadFile(o.children.Name())
	for field := range strings.FieldsSeq(string(list)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Close takes in no more orphans.
func (o *Orphanage) Close() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) // it could be set
	o.children.Close()
}

// Punch frees the space of a part of a file, which keeps its size.
func Punch(f *os.File, offset, length int64) error {
	return unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length)
}

func dead(pid int) bool {
	_, err := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe")
	return err != nil
}
