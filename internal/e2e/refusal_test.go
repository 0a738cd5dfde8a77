package e2e

import (
	"os"
	account "os/user"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// tookNothing fails the test if a job was taken, here or at any of the sites.
func (u *user) tookNothing(sites ...*outpost) {
	u.tb.Helper()
	if jobs := decode[client.JobList](u, "list").Jobs; len(jobs) > 0 {
		u.tb.Errorf("the broker took %+v", jobs)
	}
	for _, o := range sites {
		if n := o.cluster.Submitted(u.tb); n > 0 {
			u.tb.Errorf("%s got %d submissions", o.Name, n)
		}
	}
}

func TestARequestThatNoQueueCanServeIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	u, alpha, beta := twoOutposts(t)
	alpha.Queues = []string{"debug"}
	u.configure(alpha.settings, beta.settings)

	// The first command meets a broker that has seen neither site.
	contains(t, u.exits(125, "run", "--time", "2h", "--cores", "17", "--", "true").stderr,
		"no queue can run this job", "alpha/debug", "beta/batch", "17 cores")
	for _, tt := range []struct{ flag, value, want string }{
		{"--time", "2d", "2d is over the queue's limit of 30m"},
		{"--nodes", "4", "4 nodes"},
		{"--gpus", "8", "GPUs"},
		{"--mem", "1T", "memory"},
		{"--constraint", "quantum", "quantum"},
		{"--needs", "IMAGENET", "has no IMAGENET under paths"},
	} {
		r := u.exits(125, "submit", tt.flag, tt.value, "--", "true")
		contains(t, r.stderr, "alpha", "beta", tt.want)
		if r.stdout != "" {
			t.Errorf("%s %s printed the id %q", tt.flag, tt.value, r.stdout)
		}
	}
	u.tookNothing(alpha, beta)
}

func TestMistakesAreRefusedWithTheirPlaceAndRemedy(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	u.write("time.sbatch", "#!/bin/bash\n#SBATCH -N1\n#SBATCH --time=\"2 hours\"\ntrue\n")
	u.write("typo.sbatch", "#!/bin/bash\n#SBATCH --partiton=batch\ntrue\n")
	contains(t, u.exits(2, "run", "time.sbatch").stderr, "time.sbatch:3:", "HH:MM:SS")
	contains(t, u.exits(2, "run", "typo.sbatch").stderr, "typo.sbatch:2:", "--partition")
	contains(t, u.exits(2, "run", "--coers", "2", "--", "true").stderr, "did you mean --cores?")
	contains(t, u.exits(2, "run", "--site", "alhpa", "--", "true").stderr, "alhpa", "alpha")

	must(t, os.WriteFile(u.paths().ConfigFile, []byte("sites:\n  - name: alpha\n    kind: slurm\n    pol: 60s\n"), 0o600))
	contains(t, u.exits(2, "run", "--", "true").stderr, "config.yaml:4:", "poll")
	u.tookNothing(alpha)
}

func TestAReservationOnAnotherPartitionIsRefused(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	me, err := account.Current()
	must(t, err)
	alpha.cluster.Run(t, "scontrol", "create", "reservation", "ReservationName=course", "PartitionName=debug",
		"Nodes=ALL", "StartTime=now", "Duration=30", "Users="+me.Username)
	script := func(partition string) string {
		return u.write(partition+".sbatch", "#!/bin/bash\n#SBATCH -t 5 --reservation=course -p "+partition+"\necho $SLURM_JOB_RESERVATION\n")
	}

	contains(t, u.exits(125, "run", script("batch")).stderr, "the reservation course is on the partition debug")
	u.tookNothing(alpha)
	contains(t, u.ok("run", script("debug")), "course")
}

func TestABidThatCanNeverStartIsReplaced(t *testing.T) {
	t.Parallel()
	u, alpha, beta := twoOutposts(t)
	alpha.Add = []string{"--time=2-0"} // a limit that Berth could not foresee, and that Slurm accepts
	u.configure(alpha.settings, beta.settings)
	release := beta.cluster.Fill(t)

	id := u.submit(u.stamping("")...)
	u.await(id, "to give alpha up", anyBid("alpha", bidIs("refused")))
	contains(t, u.ok("explain", id), "would wait for ever: PartitionTimeLimit")
	alpha.awaitEmptyQueue()
	release()
	u.ok("wait", id)
	u.stamped("beta")
	if n := alpha.cluster.Submitted(t); n != 1 {
		t.Errorf("alpha got %d submissions", n)
	}
}
