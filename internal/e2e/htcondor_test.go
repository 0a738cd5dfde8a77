package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

func TestAnHTCondorPoolIsASite(t *testing.T) {
	t.Parallel()
	pool, u := testbed.NewCondor(t), newUser(t)
	u.dir = filepath.Join(u.dir, `$(Cluster) $$(Name) 'x"`)
	must(t, os.Mkdir(u.dir, 0o700))
	add := func(name, path, config string) {
		u.run("site", "add", name, "--kind", "htcondor", "--poll", "1s", "--env", "PATH="+path, "--env", "CONDOR_CONFIG="+config)
	}
	add("pool", pool.Env()["PATH"], pool.Config)
	add("bare", t.TempDir(), pool.Config)
	if s := u.siteNamed("bare"); s.State == client.SiteUp || s.Reason == nil {
		t.Fatalf("a site with no commands is %+v", s)
	}
	contains(t, *u.siteNamed("bare").Reason, "condor_version")
	u.ok("site", "check", "pool")

	const text = "$(Cluster) $$(Name) $ENV(HOME) 'a\"\nqueue 2\\"
	u.env = append(u.env, "INHERITED="+text)
	got := u.ok("run", "--name", "$$(Name)", "--cores", "3", "--env", "GIVEN="+text, "--",
		"sh", "-c", `printf %s "$0|$GIVEN|$INHERITED|$PWD|$BERTH_CORES"`, text)
	if want := text + "|" + text + "|" + text + "|" + u.dir + "|3"; got != want {
		t.Errorf("it printed %q, want %q", got, want)
	}

	// A job that stops when HTCondor tells it to has not succeeded.
	id := u.submit("--", "sh", "-c", "trap 'exit 0' TERM; echo >up; sleep 600 & wait")
	u.awaitFile("up")
	pool.Run(t, "condor_hold", "-constraint", "JobStatus == 2")
	if r := u.run("wait", id); r.code == 0 {
		t.Errorf("a job that was held succeeded: %v", r)
	}
	testbed.Eventually(t, "the held pilot to be removed", func() bool { return pool.Run(t, "condor_q", "-af", "ClusterId") == "" })
}

func TestAnHTCondorPilotCallsTheBroker(t *testing.T) {
	t.Parallel()
	pool, u := testbed.NewCondor(t), newUser(t)
	u.listen = testbed.Address(t)
	u.url = "https://" + u.listen
	s := over("pool", testbed.NewLogin(t, testbed.LoginOptions{}))
	s.Kind, s.Env, s.NodeWorkdir, s.Shared = "htcondor", pool.Env(), t.TempDir(), new(false)
	u.configure(s)
	u.write("input", "there and back\n")
	u.ok("run", "--in", "input", "--out", "output", "--", "cp", "input", "output")
	contains(t, u.read("output"), "there and back")
}

func benchmarkHTCondorStart(b *testing.B) {
	pool, u := testbed.NewCondor(b), newUser(b)
	u.configure(settings{Name: "pool", Kind: "htcondor", Env: pool.Env()})
	script := u.write("job.sh", "#!/bin/sh\ndate +%s%N >"+filepath.Join(u.dir, "started")+"\n")
	must(b, os.Chmod(script, 0o700))
	native := u.write("job.sub", "executable = "+script+"\nshould_transfer_files = NO\nqueue\n")
	u.ok("run", script) // the first job uploads the pilot
	compareStarts(b, u, script, "condor_submit", func() { pool.Run(b, "condor_submit", native) }, func() {
		testbed.Eventually(b, "an empty queue", func() bool { return pool.Run(b, "condor_q", "-af", "ClusterId") == "" })
	})
}
