package pbs

import (
	"os"
	"strings"

	"github.com/berth/berth/internal/site/command"
	"github.com/berth/berth/internal/site/plain"
)

// Enter returns the allocation that this process is in. The node file has a line for each task, and NCPUS
// is the cores of one.
func Enter() *plain.Allocation {
	command.RestoreZone()
	a := &plain.Allocation{Job: os.Getenv("PBS_JOBID"), Limited: true, Silent: true}
	nodefile, _ := os.ReadFile(os.Getenv("PBS_NODEFILE"))
	hosts := strings.Fields(string(nodefile))
	if len(hosts) == 0 {
		hosts = []string{"localhost"}
	}
	for _, host := range hosts {
		a.Add(host, max(value(os.Getenv("NCPUS")).count(), 1))
	}
	return a
}
