package host

import (
	"os"
	"strconv"
	"syscall"

	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/site/plain"
)

// ticketDescriptor is where a pilot inherits its ticket's lock.
const ticketDescriptor = 3

// Enter returns the allocation of a pilot that package machine started. The ticket stays with the pilot
// alone, so that a program that the job leaves running does not keep the cores.
func Enter() *plain.Allocation {
	syscall.CloseOnExec(ticketDescriptor)
	cores, _ := strconv.Atoi(os.Getenv(machine.CoresVariable))
	a := &plain.Allocation{Job: os.Getenv(machine.TicketVariable), Hosts: []string{machine.Name()}, Cores: []int{cores}}
	os.Unsetenv(machine.TicketVariable)
	os.Unsetenv(machine.CoresVariable)
	return a
}
