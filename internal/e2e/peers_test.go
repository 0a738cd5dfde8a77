package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// peerSite returns the settings by which a broker has a server as a site.
func (s *server) peerSite(name, kind, as string, flags ...string) settings {
	file := filepath.Join(s.tb.TempDir(), "token")
	must(s.tb, os.WriteFile(file, []byte(s.token(append([]string{as}, flags...)...)+"\n"), 0o600))
	return settings{Name: name, Kind: kind, URL: s.url(), TokenFile: file, Poll: "1s"}
}

func TestThreeBrokersForwardFromTheFullToTheFree(t *testing.T) {
	clusters, names := testbed.Clusters(t, 3), []string{"a", "b", "c"}
	var servers []*server
	own := func(i int) settings {
		return settings{
			Name: "own", Kind: "slurm", Poll: "1s", Workdir: filepath.Join(servers[i].dir, "work"), Price: "3600", OpenTo: names,
			Env: map[string]string{"SLURM_CONF": clusters[i].Conf},
		}
	}
	for range names {
		servers = append(servers, newUser(t).serve(testbed.Address(t)))
	}
	for i, s := range servers {
		sites := []settings{own(i)}
		for k, other := range servers {
			if k != i {
				sites = append(sites, other.peerSite(names[k], "berth", names[i], "--role", "peer"))
				sites[len(sites)-1].OpenTo = names // so that a job could go round
			}
		}
		s.configure(sites...)
	}
	a, c := servers[0], servers[2]
	defer clusters[0].Fill(t)()
	defer clusters[1].Fill(t)()
	marks := filepath.Join(a.dir, "marks")

	a.write("in.txt", "hello\n")
	a.write("job.sbatch", "#!/bin/sh\n#SBATCH -o said-%j.txt\ntr a-z A-Z <in.txt >out.txt; echo $SLURM_CLUSTER_NAME; exit 3\n")
	contains(t, a.exits(3, "run", "--in", "in.txt", "--out", "out.txt", "job.sbatch").stdout, "c3\n")
	said, _ := filepath.Glob(filepath.Join(a.dir, "said-*.txt"))
	if here, there := a.job("j1"), c.job("j1"); a.read("out.txt") != "HELLO\n" || len(said) != 1 || *here.Site != "c" || here.GlobalID != there.GlobalID || there.User != "a" {
		t.Errorf("with %q and %v, the job is %+v here and %+v there", a.read("out.txt"), said, here, there)
	}

	// The peer is killed in the middle of a job, which ends while it is away.
	id := a.submit("--", "sh", "-c", "echo >>$0; echo before; until [ -e $0.go ]; do sleep 0.05; done; echo after; touch $0.over", marks)
	a.await(id, "to run", is(client.Running))
	must(t, c.process.Process.Kill())
	a.await(id, "to be held up", func(j client.Job) bool { return j.Reason != nil && strings.Contains(*j.Reason, "can't be reached") })
	a.write("marks.go", "")
	testbed.Eventually(t, "the job to end", func() bool { return exists(marks + ".over") })
	c = c.serve(c.address)
	a.ok("site", "login", "c")
	a.ok("wait", id)
	if logs := a.ok("logs", id); logs != "before\nafter\n" || a.read("marks") != "\n" {
		t.Errorf("it printed %q, and left the marks %q", logs, a.read("marks"))
	}

	id = a.submit("--", "sleep", "600")
	a.await(id, "to run", is(client.Running))
	a.ok("cancel", id)
	a.await(id, "to be cancelled", is(client.Cancelled))

	// With a set time, the peer signs, and has an agreement of its own.
	id = a.submit("--by", "+2h", "--time", "1m", "--site", "c", "--", "true")
	a.ok("wait", id)
	contains(t, a.ok("agreement", "show", id)+c.ok("--json", "list", "--user", "a"), "fulfilled", `"agreement": "a`)

	testbed.Eventually(t, "the ledgers to agree", func() bool {
		ours, theirs := decode[client.Usage](a.user, "usage", "--site", "c").Total, decode[client.Usage](c.user, "usage", "--user", "a").Total
		return ours.Cost != "0" && !ours.Live && ours.Cost == theirs.Cost && ours.CoreHours == theirs.CoreHours && ours.IdleCoreHours == theirs.IdleCoreHours
	})
	testbed.Eventually(t, "the peer to hold no files", func() bool {
		held, _ := filepath.Glob(filepath.Join(c.home, "users", "a", "*"))
		return len(held) == 0
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// A second Berth is the service here.
func TestASiteOfTheKindTES(t *testing.T) {
	t.Parallel()
	testbed.Require(t, "bwrap")
	storage, service, u := t.TempDir(), newUser(t), newUser(t)
	service.more = "allow: {paths: ['" + storage + "']}"
	service.configure(settings{Name: "desk", Kind: "local", Cores: 1, Container: "none", OpenTo: []string{"u"}})
	s := service.serve(testbed.Address(t))
	stored, bare := s.peerSite("stored", "tes", "u"), s.peerSite("bare", "tes", "u")
	stored.Storage = "file://" + storage
	u.configure(stored, bare)

	u.write("tool", "#!/bin/sh\nmkdir -p out; echo made >out/x; echo said; echo warned >&2; exit $1\n")
	contains(t, u.exits(4, "run", "--site", "stored", "--in", "tool", "--out", "out", "--", "./tool", "4").String()+u.read("out/x"), "said", "warned", "made")
	contains(t, u.ok("run", "--site", "bare", "tool", "0"), "said")
	contains(t, u.exits(125, "run", "--site", "bare", "--out", "out", "--", "true").stderr, "no storage")

	running := u.submit("--site", "bare", "--", "sleep", "600")
	u.await(running, "to run", is(client.Running))
	waiting := u.submit("--site", "bare", "--", "true")
	for _, id := range []string{waiting, running} {
		u.ok("cancel", id)
		u.await(id, "to be cancelled", is(client.Cancelled))
	}
	if left, _ := os.ReadDir(storage); len(left) > 0 || u.job(waiting).Attempts > 0 {
		t.Errorf("the storage has %v, and the job that waited is %+v", left, u.job(waiting))
	}
}
