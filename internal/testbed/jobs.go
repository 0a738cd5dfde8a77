package testbed

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const blockerName = "testbed-blocker"

// acceptance is what the controller logs for a new job.
var acceptance = regexp.MustCompile(`_slurm_rpc_(?:submit_batch_job:|allocate_resources:?) JobId=\d+`)

// Job is a live job, as squeue shows it.
type Job struct {
	ID      string
	State   string // PENDING, RUNNING, COMPLETING, ...
	Name    string
	Comment string // empty for none
	Reason  string // "None" for none
}

// Jobs returns the jobs that have not ended, oldest first, without those of [Cluster.Fill].
func (c *Cluster) Jobs(tb testing.TB) []Job {
	tb.Helper()
	jobs, err := c.allJobs()
	must(tb, err)
	return slices.DeleteFunc(jobs, func(j Job) bool { return j.Name == blockerName })
}

func (c *Cluster) allJobs() ([]Job, error) {
	// Tests put bars and newlines in names on purpose, so the separators are ASCII's own.
	out, err := c.output("squeue", "--noheader", "--all", "--sort=i", "--format=%i\x1f%T\x1f%j\x1f%k\x1f%r\x1e")
	if err != nil || out == "" {
		return nil, err
	}
	var jobs []Job
	for record := range strings.SplitSeq(strings.TrimSuffix(out, "\x1e"), "\x1e\n") {
		f := strings.Split(record, "\x1f")
		if len(f) != 5 {
			return nil, fmt.Errorf("squeue printed %q", record)
		}
		if f[3] == "(null)" {
			f[3] = ""
		}
		jobs = append(jobs, Job{ID: f[0], State: f[1], Name: f[2], Comment: f[3], Reason: f[4]})
	}
	return jobs, nil
}

// Submitted returns how many jobs the controller has accepted since the test began, without those of
// [Cluster.Fill]. It reads the log, so it works while the controller is frozen or stopped.
func (c *Cluster) Submitted(tb testing.TB) int {
	tb.Helper()
	return c.accepted() - int(c.uncounted.Load())
}

func (c *Cluster) accepted() int {
	return len(acceptance.FindAllStringIndex(c.controller.log(), -1))
}

// Fill occupies every node, with a job that has an hour to run, and returns once that job runs.
// Other jobs then wait until release is called, or the test ends.
func (c *Cluster) Fill(tb testing.TB) (release func()) {
	tb.Helper()
	id := c.Run(tb, "sbatch", "--parsable", "--job-name="+blockerName, "--nodes="+strconv.Itoa(len(c.Nodes)),
		"--partition=batch", "--exclusive", "--time=60", "--output=/dev/null", "--wrap=exec sleep 3600")
	c.uncounted.Add(1)
	state := func() string { return c.Run(tb, "squeue", "--noheader", "--states=all", "--jobs="+id, "--format=%T") }
	Eventually(tb, "a job to fill "+c.Name, func() bool { return state() == "RUNNING" })
	return sync.OnceFunc(func() {
		c.Run(tb, "scancel", id)
		Eventually(tb, "the job that fills "+c.Name+" to end", func() bool { return state() == "CANCELLED" })
	})
}

// drain cancels jobs until there are none.
func (c *Cluster) drain() error {
	return await("the queue of "+c.Name+" to empty", func() (bool, error) {
		ids, err := c.output("squeue", "--noheader", "--all", "--format=%F")
		if err != nil || ids == "" {
			return true, err
		}
		_, _ = c.output("scancel", strings.Fields(ids)...) // it complains of those that have just ended
		return false, nil
	})
}
