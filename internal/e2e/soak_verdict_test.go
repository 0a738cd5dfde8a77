package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// judgeWork compares what the broker says of each task with the marks that it has left.
func (s *soak) judgeWork() {
	states, c := map[client.JobState]int{}, s.client()
	for _, o := range s.orders {
		if o.id == "" {
			continue
		}
		began := time.Now()
		if s.startFor(20*time.Minute, "wait", o.id).wait(); time.Since(began) > time.Minute {
			s.tb.Logf("%s took long to end:\n%s", o.id, s.ok("explain", o.id))
		}
	}
	for _, o := range s.orders {
		marks := map[string]int{}
		for mark := range strings.Lines(s.read(filepath.Join("marks", o.name))) {
			marks[mark]++
		}
		for task := 1; task <= o.tasks; task++ {
			count := func(mark string) int { return marks[fmt.Sprintln(mark, task)] }
			if starts := count("start"); starts > 1+o.retries {
				s.tb.Errorf("once: task %d of %s has started %d times", task, cmp.Or(o.id, o.name), starts)
			}
			if o.id == "" {
				continue
			}
			job, err := c.Job(s.tb.Context(), o.id)
			must(s.tb, err)
			state := job.State
			if o.tasks > 1 {
				told, err := c.Task(s.tb.Context(), o.id, task)
				must(s.tb, err)
				state = told.State
			}
			switch states[state]++; {
			case !state.Final():
				s.tb.Errorf("nothing lost: task %d of %s is stuck, %s:\n%s", task, o.id, state, s.ok("explain", o.id))
			case state == client.Succeeded && count("end") == 0:
				s.tb.Errorf("nothing lost: task %d of %s is said to have succeeded, and has not ended", task, o.id)
			case state != client.Succeeded && !o.cancelled && job.Reason == nil:
				s.tb.Errorf("nothing lost: task %d of %s is %s, and no reason is given", task, o.id, state)
			}
			if state != client.Succeeded && !o.cancelled {
				s.tb.Logf("task %d of %s is %s: %s", task, o.id, state, *cmp.Or(job.Reason, new("")))
			}
		}
	}
	s.tb.Logf("%d submissions; their tasks: %v", len(s.orders), states)
	if states[client.Succeeded] == 0 {
		s.tb.Error("nothing has succeeded")
	}
}

// judgeSites goes by each scheduler's own record of the bids. Nothing is cancelled first: slots and pools must end by themselves.
func (s *soak) judgeSites() {
	for _, o := range s.sites {
		testbed.Eventually(s.tb, "the queue of "+o.Name+" to empty", func() bool {
			queue := o.cluster.Run(s.tb, "squeue", "--noheader", "--format=%i")
			if queue != "" { // a controller that was killed may keep a bid that has ended, which takes a listing to see
				s.run("forecast", "--time", "1m")
			}
			return strings.TrimSpace(queue) == ""
		})
		testbed.Eventually(s.tb, "the last pilot at "+o.Name+" to leave", func() bool { return len(o.pilots()) == 0 })

		type change struct{ at, bids int }
		var changes []change
		tags := map[string]bool{}
		for line := range strings.Lines(o.cluster.Run(s.tb, "env", "SLURM_TIME_FORMAT=%s", "squeue", "--noheader", "--states=all", "--format=%V %e %k")) {
			var submitted, ended int
			var tag string
			if _, err := fmt.Sscan(line, &submitted, &ended, &tag); err != nil || tags[tag] {
				s.tb.Errorf("once: %s has this twice, or can't be read: %s", o.Name, line)
			}
			// Only the time for which it was surely live counts. Its end is recorded a little late, or much later after a harm.
			if i, _ := slices.BinarySearch(s.blurs[o], submitted-int(stateLag.Seconds())-1); i < len(s.blurs[o]) {
				ended = min(ended, s.blurs[o][i])
			}
			if tags[tag], ended = true, ended-2; ended > submitted {
				changes = append(changes, change{submitted, +1}, change{ended, -1})
			}
		}
		slices.SortFunc(changes, func(x, y change) int { return cmp.Or(x.at-y.at, x.bids-y.bids) })
		live, most := 0, 0
		for _, c := range changes {
			live += c.bids
			most = max(most, live)
		}
		closest := o.closestListings()
		s.tb.Logf("%s: %d bids, at most %d at once; listings at least %s apart", o.Name, len(tags), most, closest)
		if most > soakMaxBids || closest < soakPoll {
			s.tb.Errorf("good guest: %s allows %d bids and a listing in %s", o.Name, soakMaxBids, soakPoll)
		}
	}
}

// closestListings returns the least time between two listings by one relay. A new one does not know of the last.
func (o *outpost) closestListings() time.Duration {
	log, err := os.ReadFile(o.path("listings"))
	must(o.tb, err)
	closest, last := time.Hour, map[int]float64{}
	for line := range strings.Lines(string(log)) {
		var at float64
		var relay int
		_, err := fmt.Sscan(line, &at, &relay)
		must(o.tb, err)
		closest, last[relay] = min(closest, time.Duration(min(at-last[relay], 3600)*float64(time.Second))), at
	}
	return closest.Round(time.Millisecond)
}
