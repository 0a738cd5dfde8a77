package e2e

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// These tests have a cluster whose nodes do not see the workdir, and whose own disks nobody else sees.

// apart returns a user whose only site is such a cluster, and the cable by which its pilots reach the broker.
func apart(tb testing.TB) (*user, *outpost, *cable) {
	tb.Helper()
	testbed.Require(tb, "curl")
	workdir, disk := tb.TempDir(), tb.TempDir()
	cluster := testbed.NewCluster(tb, testbed.Options{Nodes: 1, Hide: []string{workdir, disk}})
	alpha := newOutpost(tb, "alpha", testbed.LoginOptions{Cluster: cluster})
	alpha.Workdir, alpha.NodeWorkdir, alpha.Shared = workdir, disk, new(false)
	u := newUser(tb)
	u.listen = testbed.Address(tb)
	c := newCable(tb, u.listen)
	u.url = "https://" + c.Addr().String()
	u.configure(alpha.settings)
	return u, alpha, c
}

// cable passes connections on to an address, unless it is cut.
type cable struct {
	net.Listener
	mu    sync.Mutex
	isCut bool
	conns []net.Conn
}

func newCable(tb testing.TB, to string) *cable {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	c := &cable{Listener: listener}
	tb.Cleanup(func() { c.Close(); c.cut(true) })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for near, err := c.Accept(); err == nil; near, err = c.Accept() {
			c.mu.Lock()
			if far, err := net.Dial("tcp", to); err != nil {
				near.Close()
			} else if c.isCut {
				near.Close()
				far.Close()
			} else {
				c.conns = append(c.conns, near, far)
				go pass(near, far)
				go pass(far, near)
			}
			c.mu.Unlock()
		}
	}()
	return c
}

func (c *cable) cut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		conn.Close()
	}
	c.isCut, c.conns = cut, nil
}

func (u *user) awaitLog(id, text string) {
	u.tb.Helper()
	testbed.Eventually(u.tb, id+" to print "+text, func() bool { return strings.Contains(u.ok("logs", id), text) })
}

func TestATetheredJobRunsOnceThroughACutAndARestart(t *testing.T) {
	t.Parallel()
	u, alpha, cable := apart(t)
	input := incompressible(3 * megabyte)
	u.write("input", input)
	script := u.write("job.sbatch", `#!/bin/sh
echo $BERTH_SITE >>`+filepath.Join(u.dir, "stamps")+`
cd "$SLURM_SUBMIT_DIR" && cp input output
echo "sees [$(ls `+alpha.Workdir+`)]"
`+u.untilWritten("cut")+`; echo adrift; touch `+filepath.Join(u.dir, "printed")+`
`+u.untilWritten("killed")+`; echo alone; exit 3
`)
	id := u.submit("--in", "input", "--out", "output", script)
	u.awaitLog(id, "sees []\n")

	cable.cut(true)
	u.write("cut", "")
	testbed.Eventually(t, "the job to go on", func() bool {
		_, err := os.Stat(filepath.Join(u.dir, "printed"))
		return err == nil
	})
	if job := u.job(id); job.State != client.Running {
		t.Errorf("with its connection cut the job is %s", job.State)
	}
	cable.cut(false)
	u.awaitLog(id, "adrift\n")

	u.killBroker()
	u.write("killed", "")
	u.exits(3, "wait", id)
	if got := u.ok("logs", id); got != "sees []\nadrift\nalone\n" || u.read("output") != input {
		t.Errorf("it printed %q, and %d of %d bytes came back", got, len(u.read("output")), len(input))
	}
	u.stamped("alpha")
	alpha.awaitEmptyQueue()
	if left := alpha.cluster.Run(t, "srun", "--chdir=/", "ls", alpha.NodeWorkdir); strings.TrimSpace(left) != "" {
		t.Errorf("the node still has %s", left)
	}
}

func TestATokenIsGoodForItsOwnBidWhileThatLasts(t *testing.T) {
	t.Parallel()
	u, alpha, _ := apart(t)
	alpha.cluster.Fill(t)
	type bid struct{ job, tag, token string }
	queue := func() bid {
		id := u.submit("--", "true")
		folder := *u.await(id, "to be queued", anyBid("alpha", bidIs("queued"))).Bids[0].Folder
		script, err := os.ReadFile(filepath.Join(folder, "pilot.sh"))
		must(t, err)
		return bid{id, filepath.Base(folder), string(regexp.MustCompile(`"token":"(\w+)"`).FindSubmatch(script)[1])}
	}
	first, second := queue(), queue()

	web := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	answers := func(want int, path, token string) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, u.url+path, nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		reply, err := web.Do(request)
		must(t, err)
		if reply.Body.Close(); reply.StatusCode != want {
			t.Errorf("%s answers %s, want %d", path, reply.Status, want)
		}
	}
	route := "/api/v1/pilots/" + first.tag
	answers(http.StatusUpgradeRequired, route, first.token)
	for _, token := range []string{"", "wrong", second.token} {
		answers(http.StatusUnauthorized, route, token)
		answers(http.StatusUnauthorized, route+"/berth/x86_64", token)
	}
	answers(http.StatusOK, "/healthz", "")
	answers(http.StatusUnauthorized, "/api/v1/jobs", first.token)

	record := filepath.Join(u.home, "tethers", "alpha", first.tag+".json")
	kept, err := os.ReadFile(record)
	must(t, err)
	if strings.Contains(string(kept)+u.log()+alpha.cluster.Run(t, "scontrol", "show", "jobs"), first.token) {
		t.Error("the token is in the broker's record or log, or in the queue's listing")
	}
	u.ok("cancel", first.job, second.job)
	u.await(first.job, "to be cancelled", is(client.Cancelled))
	testbed.Eventually(t, "the bid to be forgotten", func() bool {
		_, err := os.Stat(record)
		return err != nil
	})
	answers(http.StatusUnauthorized, route, first.token)
}

func TestTetheredPilotsEndAsOthersDo(t *testing.T) {
	t.Parallel()
	u, alpha, cable := apart(t)
	running := func() (id, native string) {
		id = u.submit(u.stamping("echo up; exec sleep 600")...)
		u.awaitLog(id, "up\n")
		return id, *u.job(id).Bids[0].NativeID
	}

	u.ok("site", "check", "alpha")
	id, _ := running()
	u.ok("cancel", id)
	u.await(id, "to be cancelled", is(client.Cancelled))
	alpha.awaitEmptyQueue()

	contains(t, u.run("run", "--chdir", "/no/such/folder", "--", "true").stderr, "has no folder /no/such/folder")
	alpha.awaitEmptyQueue()

	// An allocation that dies out of reach takes the only word of its job with it.
	id, native := running()
	cable.cut(true)
	alpha.cluster.Run(t, "scancel", "--full", "--signal=KILL", native)
	u.await(id, "to be lost", is(client.Lost))
	u.stamped("alpha", "alpha")
}

func TestATetheredSlotRunsGuestsAndArrays(t *testing.T) {
	t.Parallel()
	u, alpha, _ := apart(t)
	slot := strings.TrimSpace(u.ok("book", "--cores", "2", "--time", "30m"))
	u.write("input", "from here\n")
	if got := u.ok("run", "--slot", slot, "--in", "input", "--", "cat", "input"); got != "from here\n" {
		t.Errorf("the guest printed %q", got)
	}
	contains(t, u.ok("run", "--slot", slot, "--array", "1-3", "--", "sh", "-c", "echo task $BERTH_TASK_ID"), "task 1", "task 2", "task 3")
	u.ok("cancel", slot)
	alpha.awaitEmptyQueue()
}

func TestATetheredSiteSaysWhatItsPilotsLack(t *testing.T) {
	t.Parallel()
	u, alpha, cable := apart(t)
	cable.cut(true)
	alpha.MaxIdle = "1s"
	u.configure(alpha.settings)
	id := u.submit("--", "true")
	u.await(id, "its bid to fail", anyBid("alpha", bidIs("failed")))
	contains(t, u.ok("explain", id), "never called the broker", u.url)
	u.ok("cancel", id)

	u.ok("stop")
	u.listen, u.url = "", ""
	u.configure(alpha.settings)
	contains(t, u.run("run", "--", "true").stderr, "set listen in config.yaml")
	u.ok("stop")
	contains(t, u.exits(2, "serve", "--listen", "7443").stderr, "want an address and a port")
}

func TestGridEnginePilotsCanBeTethered(t *testing.T) {
	t.Parallel()
	testbed.Enclose(t, func() {
		testbed.Require(t, "curl")
		cell, u := testbed.NewCell(t), newUser(t)
		u.listen = testbed.Address(t)
		u.configure(settings{Name: "grid", Kind: "gridengine", Env: cell.Env(), Workdir: t.TempDir(), NodeWorkdir: t.TempDir(), Shared: new(false)})
		u.write("input", "there and back\n")
		u.ok("run", "--in", "input", "--out", "output", "--", "sh", "-c", `cd "$SGE_O_WORKDIR" && cp input output`)
		if got := u.read("output"); got != "there and back\n" {
			t.Errorf("%q came back", got)
		}
	})
}
