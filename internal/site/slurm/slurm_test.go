package slurm

import (
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/site/sitetest"
	"github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func opener(workdir string, ssh *link.SSH, env map[string]string) sitetest.Open {
	return sitetest.Linked(config.Site{Name: "alpha", Kind: config.KindSlurm, Env: env}, workdir, ssh, New)
}

func TestSuite(t *testing.T) {
	t.Parallel()
	t.Run("here", func(t *testing.T) {
		t.Parallel()
		cluster := testbed.NewCluster(t, testbed.Options{Nodes: 1})
		sitetest.Run(t, opener(t.TempDir(), nil, map[string]string{"SLURM_CONF": cluster.Conf}))
	})
	t.Run("ssh", func(t *testing.T) {
		t.Parallel()
		login := testbed.NewLogin(t, testbed.LoginOptions{Cluster: testbed.NewCluster(t, testbed.Options{Nodes: 1})})
		sitetest.Run(t, opener("~/.berth", &link.SSH{Target: login.Host, Options: []string{"-F", login.SSHConfig}, Control: login.Home + "/control"}, nil))
	})
}

func TestSlotsOnTwoNodes(t *testing.T) {
	t.Parallel()
	testbed.Enclose(t, func() {
		cluster := testbed.NewCluster(t, testbed.Options{})
		sitetest.RunOnSlurm(t, opener(t.TempDir(), nil, map[string]string{"SLURM_CONF": cluster.Conf}))
	})
}

// driverHere returns a driver that runs the commands of a new cluster on this machine.
func driverHere(t *testing.T, opts testbed.Options) (*Driver, *testbed.Cluster) {
	t.Helper()
	cluster := testbed.NewCluster(t, opts)
	l := link.New(t.TempDir(), nil, nil)
	t.Cleanup(l.Close)
	return New(config.Site{Env: map[string]string{"SLURM_CONF": cluster.Conf}}, l), cluster
}

func TestARealClusterIsDescribed(t *testing.T) {
	t.Parallel()
	d, cluster := driverHere(t, testbed.Options{Name: "a", Nodes: 3, Extra: []string{
		"PreemptType=preempt/partition_prio", "PreemptMode=CANCEL",
		"PartitionName=old Nodes=an1 State=INACTIVE MinNodes=1 MaxNodes=1 PreemptMode=OFF",
	}})
	cluster.Run(t, "scontrol", "create", "reservation", "ReservationName=class", "PartitionName=debug", "Nodes=an1",
		"StartTime=now+1days", "Duration=10", "Users="+strconv.Itoa(os.Getuid()))
	got, err := d.Describe(t.Context())
	if err != nil {
		t.Fatal(err)
	}

	arch, system := platform.System()
	shape := func(features []string, gpus map[string]int, names ...string) model.Shape {
		return model.Shape{Count: len(names), Names: names, Cores: 16, Memory: 64000 * model.MiB, Features: features, GPUs: gpus, Arch: arch, OS: system}
	}
	plain := []string{"x86", "avx2"}
	first := []model.Shape{shape(plain, nil, "an1")}
	want := []model.Partition{
		{Name: "batch", Default: true, Preemptible: true, MaxTime: 24 * time.Hour, Shapes: []model.Shape{
			shape(plain, nil, "an1", "an2"), shape([]string{"x86", "avx512", "bigmem"}, map[string]int{"fake": 2}, "an3"),
		}},
		{Name: "debug", Preemptible: true, MaxTime: 30 * time.Minute, Shapes: first},
		{Name: "old", Closed: "is inactive", MinNodes: 1, MaxNodes: 1, Shapes: first},
	}
	diff := cmp.Diff(want, got.Partitions) + cmp.Diff([]model.Reservation{{Name: "class", Partition: "debug"}}, got.Reservations,
		cmpopts.IgnoreTypes(time.Time{}))
	if diff != "" || got.Load["batch"] != (model.PartitionLoad{Cores: 48, FreeCores: 48}) {
		t.Errorf("with the load %v:\n%s", got.Load, diff)
	}
}

func TestARealSbatchsFailuresAreSorted(t *testing.T) {
	t.Parallel()
	d, cluster := driverHere(t, testbed.Options{Nodes: 1, Extra: []string{"MessageTimeout=3", "PartitionName=shut Nodes=ALL State=DRAIN"}})
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/pilot.sh", []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	fails := func(option string, want model.FaultKind) {
		d.Site.AddOptions = []string{option}
		_, err := d.Submit(t.Context(), &model.Bid{Place: model.Place{Folder: dir, Dir: dir}}, &model.Spec{})
		if f := model.AsFault(err); f == nil || f.Kind != want {
			t.Errorf("%s: got %#v, want %s", option, f, want)
		}
	}
	for _, option := range []string{
		"--partition=none", "--constraint=quantum", "--mem=1T", "--gres=gpu:9", "--reservation=none", "--licenses=none",
		"--nodelist=none", "--no-such-option",
	} {
		fails(option, model.FaultImpossible)
	}
	fails("--partition=shut", model.FaultBusy)

	cluster.Freeze(t)
	fails("--hold", model.FaultOther)
	if _, err := d.Snapshot(t.Context(), nil); err == nil {
		t.Error("a controller that does not answer gave a listing")
	}
}
