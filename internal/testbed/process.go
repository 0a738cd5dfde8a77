package testbed

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// processes has the children of each process, as they were at one time.
type processes map[int][]int

func readProcesses() processes {
	children := processes{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if state, parent := status(pid); state != 0 {
				children[parent] = append(children[parent], pid)
			}
		}
	}
	return children
}

// descendants lists parents before their children, so that in a kill none sees its child die.
func (p processes) descendants(pid int) []int {
	var all []int
	for _, child := range p[pid] {
		all = append(append(all, child), p.descendants(child)...)
	}
	return all
}

// status returns a process's state as ps shows it, or 0 if there is no such process.
func status(pid int) (state rune, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The name comes first, in parentheses, and may hold anything.
	rest := stat[bytes.LastIndexByte(stat, ')')+1:]
	if _, err := fmt.Sscanf(string(rest), " %c %d", &state, &parent); err != nil {
		return 0, 0
	}
	return state, parent
}

func killAll(pids []int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended by itself
	}
}
