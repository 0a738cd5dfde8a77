package testbed

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSharedClusters(t *testing.T) {
	for i, c := range Clusters(t, 3) {
		equal(t, c.Name, fmt.Sprint("c", i+1))
		equal(t, c.Run(t, "sinfo", "-h", "-o", "%P %D %l %T"), fmt.Sprintf("batch* %d 1-00:00:00 idle\ndebug 1 30:00 idle", i+2))
	}
	c := Clusters(t, 1)[0]
	equal(t, c.Run(t, "sinfo", "-hN", "-p", "batch", "-o", "%N %c %m %f %G"),
		"c1n1 16 64000 x86,avx2 (null)\nc1n2 16 64000 x86,avx512,bigmem gpu:fake:2")

	out := filepath.Join(t.TempDir(), "out")
	c.Run(t, "sbatch", "-N2", "-o", out, "--wrap=srun printenv SLURMD_NODENAME | sort")
	equal(t, awaitLines(t, out, 2), c.Nodes)
	out += "-gpu"
	c.Run(t, "sbatch", "--gres=gpu:fake:2", "-o", out, "--wrap=echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES")
	equal(t, awaitLines(t, out, 1), []string{"c1n2 0,1"})
}

func TestFill(t *testing.T) {
	c := Clusters(t, 1)[0]
	release := c.Fill(t)
	equal(t, len(c.Jobs(t)), 0)
	id := c.Run(t, "sbatch", "--parsable", "-J", "a|b", "--comment=tag", "--wrap=sleep 600")
	want := []Job{{ID: id, State: "PENDING", Name: "a|b", Comment: "tag", Reason: "Resources"}}
	Eventually(t, "the job to wait", func() bool { return slices.Equal(c.Jobs(t), want) })
	equal(t, c.Submitted(t), 1)
	release()
	Eventually(t, "the job to run", func() bool { return c.Jobs(t)[0].State == "RUNNING" })
}

func TestOutages(t *testing.T) {
	c := Clusters(t, 1)[0]
	c.Freeze(t)
	sbatch := c.Command("sbatch", "--hold", "-J", "late", "--wrap=true")
	must(t, sbatch.Start())
	equal(t, c.Submitted(t), 0)
	c.Thaw(t)
	must(t, sbatch.Wait())

	c.StopController(t)
	if conn, err := net.Dial("tcp4", net.JoinHostPort(slurmHost().Addr, fmt.Sprint(c.ports.first))); err == nil {
		conn.Close()
		t.Error("the stopped controller still listens")
	}
	equal(t, c.Submitted(t), 1)
	c.StartController(t)
	equal(t, c.Jobs(t)[0].Name, "late")
}

func TestTheNextTestFindsAHealthyCluster(t *testing.T) {
	for name, outage := range map[string]func(*Cluster, testing.TB){"frozen": (*Cluster).Freeze, "stopped": (*Cluster).StopController} {
		t.Run(name, func(t *testing.T) {
			c := Clusters(t, 1)[0]
			c.Fill(t)
			c.Run(t, "sbatch", "--array=1-3", "--wrap=true")
			c.Run(t, "scontrol", "create", "reservation", "StartTime=now+2hours", "Duration=10", "Nodes=c1n1", "Users=root")
			c.Run(t, "scontrol", "update", "NodeName=c1n2", "State=DRAIN", "Reason=test")
			c.Run(t, "scontrol", "update", "PartitionName=debug", "State=DOWN")
			outage(c, t)
		})
		t.Run("after "+name, func(t *testing.T) {
			c := Clusters(t, 1)[0]
			equal(t, c.Submitted(t), 0)
			equal(t, c.Run(t, "squeue", "-h"), "")
			equal(t, c.Run(t, "sinfo", "-h", "-o", "%P %a %T"), "batch* up idle\ndebug up idle")
			equal(t, c.Run(t, "scontrol", "show", "reservations"), "No reservations in the system")
			c.Run(t, "sbatch", "--wait", "-N2", "--wrap=srun true")
		})
	}
}

func TestARequeuedJobSoonRunsAgain(t *testing.T) {
	c := Clusters(t, 1)[0]
	out := filepath.Join(t.TempDir(), "out")
	id := c.Run(t, "sbatch", "--parsable", "--wrap=echo life ${SLURM_RESTART_COUNT:-0} >>"+out+"; exec sleep 600")
	awaitLines(t, out, 1)
	requeued := time.Now()
	c.Run(t, "scontrol", "requeue", id)
	equal(t, awaitLines(t, out, 2), []string{"life 0", "life 1"})
	if wait := time.Since(requeued); wait > time.Minute {
		t.Errorf("the job ran again after %v", wait)
	}
}

func TestPrivateCluster(t *testing.T) {
	hidden, visible := folderWithFile(t), folderWithFile(t)
	c := NewCluster(t, Options{Name: "own", Nodes: 1, Extra: []string{"KillWait=7"}, Hide: []string{hidden}})
	if config := strings.Join(strings.Fields(c.Run(t, "scontrol", "show", "config")), " "); !strings.Contains(config, "KillWait = 7 sec") {
		t.Errorf("the extra line had no effect: %s", config)
	}
	out := filepath.Join(t.TempDir(), "out")
	c.Run(t, "sbatch", "-o", out, fmt.Sprintf("--wrap=srun find %s %s -type f", hidden, visible))
	equal(t, awaitLines(t, out, 1), []string{visible + "/file"})
	_, err := os.Stat(hidden + "/file")
	must(t, err)

	must(t, c.Close())
	equal(t, ended(c.controller.pid), true)
	_, err = os.Stat(c.Conf)
	equal(t, os.IsNotExist(err), true)
}

func TestABadSettingIsExplained(t *testing.T) {
	requireSlurm(t)
	_, err := startCluster(Options{Extra: []string{"NoSuchKey=1"}})
	if err == nil || !strings.Contains(err.Error(), "NoSuchKey") {
		t.Errorf("got %v, want the controller's complaint", err)
	}
}

func TestOnlyLoopbackIsUsed(t *testing.T) {
	Require(t, "ss")
	c := Clusters(t, 1)[0]
	out := filepath.Join(t.TempDir(), "out")
	c.Run(t, "sbatch", "-o", out, "--wrap=srun sh -c 'echo started; exec sleep 600'")
	awaitLines(t, out, 1)
	sockets := c.Run(t, "ss", "-Hltn", fmt.Sprintf("sport >= %d and sport <= %d", c.ports.first, c.ports.last))
	if n := strings.Count(sockets, "LISTEN"); n < 4 {
		t.Errorf("want the controller, two nodes and srun, got:\n%s", sockets)
	}
	for socket := range strings.Lines(sockets) {
		if !strings.HasPrefix(strings.Fields(socket)[3], "127.") {
			t.Errorf("not on loopback: %s", socket)
		}
	}
}
