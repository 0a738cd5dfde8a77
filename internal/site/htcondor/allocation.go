package htcondor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/site/plain"
)

// Allocation is the slot that a pilot runs in. It has no set end: the pilot keeps the job's time limit.
type Allocation struct {
	plain.Allocation
	memory int64
}

// Enter returns the slot of this process, from the two files in which HTCondor describes it.
func Enter() (*Allocation, error) {
	job, jobErr := readAdFile("_CONDOR_JOB_AD")
	slot, slotErr := readAdFile("_CONDOR_MACHINE_AD")
	cores, _ := strconv.Atoi(slot["Cpus"])
	memory, _ := strconv.ParseInt(slot["Memory"], 10, 64)
	return &Allocation{
		plain.Allocation{Job: job["ClusterId"] + "." + job["ProcId"], Hosts: []string{slot["Machine"]}, Cores: []int{max(cores, 1)}},
		memory * model.MiB,
	}, errors.Join(jobErr, slotErr)
}

func readAdFile(variable string) (map[string]string, error) {
	data, err := os.ReadFile(os.Getenv(variable))
	if err != nil {
		return nil, fmt.Errorf("read HTCondor's $%s: %w", variable, err)
	}
	ad := map[string]string{}
	for line := range strings.Lines(string(data)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " = ")
		ad[name] = strings.Trim(value, `"`)
	}
	return ad, nil
}

// Fate implements [pilot.Allocation]. A machine can't ask the queue, so SIGTERM is all that it hears of
// a removal, a hold or an eviction.
func (*Allocation) Fate(context.Context) (model.Cause, error) { return "", errors.ErrUnsupported }

// Inventory implements [pilot.Host].
func (a *Allocation) Inventory(context.Context) []pack.Node {
	return []pack.Node{{Name: a.Hosts[0], Cores: a.Cores[0], Memory: a.memory}}
}
