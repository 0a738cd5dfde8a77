package platform

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// Shed gives back the memory that a process needed only to start, or for work that is over: the free heap and, on
// Linux, the pages of its own program. Those come back from the page cache as they are needed. Starting touches most
// of them, and a scheduler that goes by resident size would count them against the job.
func Shed() {
	debug.FreeOSMemory()
	maps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return
	}
	program, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return
	}
	for _, m := range cleanMappings(string(maps), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.from, m.to-m.from, unix.MADV_DONTNEED) // the pages stay if it fails
	}
}

type mapping struct{ from, to uintptr }

// cleanMappings returns the read-only mappings of a file in which no page differs from the file's, as one does that a
// loader has relocated.
func cleanMappings(smaps, file string) (clean []mapping) {
	var m mapping
	candidate := false
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &m.from, &m.to)
			candidate = err == nil && !strings.Contains(fields[1], "w") && strings.HasSuffix(line, " "+file+"\n")
		case fields[0] == "Anonymous:" || fields[0] == "Swap:":
			if candidate = candidate && fields[1] == "0"; candidate && fields[0] == "Swap:" {
				clean = append(clean, m)
			}
		}
	}
	return clean
}
