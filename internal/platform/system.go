package platform

import "golang.org/x/sys/unix"

// System returns this machine's architecture and operating system as uname has them, and so as
// Slurm does: x86_64 and Linux.
func System() (arch, os string) {
	var u unix.Utsname
	if unix.Uname(&u) != nil {
		return "", ""
	}
	return unix.ByteSliceToString(u.Machine[:]), unix.ByteSliceToString(u.Sysname[:])
}
