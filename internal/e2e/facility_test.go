package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// server is a shared broker's process.
type server struct {
	*user
	process *command
	address string
}

// serve starts the user's broker on the network, and waits until it listens.
func (u *user) serve(address string) *server {
	u.tb.Helper()
	s := &server{u, u.startFor(time.Hour, "serve", "--listen", address, "--log-format", "json"), address}
	u.tb.Cleanup(func() {
		_ = s.process.Process.Signal(syscall.SIGCONT)
		_ = s.process.Process.Signal(syscall.SIGTERM)
		if said := s.process.wait().stderr; u.tb.Failed() {
			u.tb.Logf("the log of %s ends:\n%s", address, said[max(len(said)-6000, 0):])
		}
	})
	testbed.Eventually(u.tb, address+" to listen", func() bool {
		said := s.process.stderr.String()
		if strings.HasPrefix(said, "berth: ") {
			u.tb.Fatal(said)
		}
		return strings.Contains(said, `"msg":"listening"`)
	})
	return s
}

func (s *server) url() string { return "http://" + s.address }

// get returns the status and the body, or 0.
func (s *server) get(path, token string) (int, string) {
	request, _ := http.NewRequest(http.MethodGet, s.url()+path, nil)
	request.Header.Set("Authorization", "Bearer "+token)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer answer.Body.Close()
	body, _ := io.ReadAll(answer.Body)
	return answer.StatusCode, string(body)
}

func (s *server) token(args ...string) string {
	s.tb.Helper()
	return strings.TrimSpace(s.ok(append([]string{"token", "create"}, args...)...))
}

// visitor returns a user on another machine, who has a token.
func (s *server) visitor(name string) *user {
	s.tb.Helper()
	u := newUser(s.tb)
	u.env = append(u.env, "BERTH_SERVER="+s.url(), "BERTH_TOKEN="+s.token(name))
	return u
}

func TestJobsRunAsTheirUsersOwnAccounts(t *testing.T) {
	t.Parallel()
	login, provider := testbed.NewLogin(t, testbed.LoginOptions{Accounts: []string{"ann1", "ann2", "bob1"}}), testbed.NewProvider(t)
	operator := newUser(t)
	operator.more = "oidc: {issuer: '" + provider.URL + "', client_id: berth}"
	site := over("lab", login)
	site.Kind, site.Cores = "host", 2
	operator.configure(site)
	s := operator.serve(testbed.Address(t))

	ann, bob := newUser(t), s.visitor("bob")
	provider.Approve(t, provider.Claims("ann"))
	contains(t, ann.exits(1, "login", "https://"+s.address).stderr, "not trusted", "--pin")
	pin := regexp.MustCompile(`sha256//[^"]+`).FindString(s.process.stderr.String())
	contains(t, ann.exits(0, "login", "https://"+s.address, "--pin", pin).stderr, "WXYZ-1234", "as ann")
	contains(t, ann.exits(125, "run", "--", "id", "-un").stderr, "berth credential add")

	login.Authorize(t, "ann1", ann.ok("credential", "add", "lab", "--login", "ann1"))
	ann.write("data/in.txt", "hello\n")
	ann.env = append(ann.env, "PRIVATE=not-for-the-server")
	contains(t, ann.ok("run", "--in", "data", "--out", "out", "--", "sh", "-c", "id -un; mkdir out; tr a-z A-Z <data/in.txt >out/loud"), "ann1\n")
	contains(t, ann.read("out/loud"), "HELLO")

	// A second credential is a certificate, which a job names.
	keygen := func(args ...string) {
		cmd := exec.Command("ssh-keygen", append([]string{"-q"}, args...)...)
		cmd.Dir = ann.dir
		must(t, cmd.Run())
	}
	keygen("-t", "ed25519", "-N", "", "-f", "ca")
	keygen("-t", "ecdsa", "-N", "", "-f", "key")
	keygen("-s", "ca", "-I", "ann", "-n", "ann2", "-V", "-1h:+2d", "key.pub")
	login.Authorize(t, "ann2", "cert-authority "+ann.read("ca.pub"))
	ann.ok("credential", "add", "lab", "--name", "second", "--login", "ann2", "--key", "key", "--certificate", "key-cert.pub")
	contains(t, ann.exits(0, "run", "--credential", "second", "--", "id", "-un").String(), "ann2\n", "second for lab expires in")

	// Naming another's account, or the broker's own, gets nobody in.
	for _, account := range []string{"ann1", login.Run(t, "id -un")} {
		bob.ok("credential", "add", "lab", "--login", account)
		id := bob.submit("--", "id", "-un")
		testbed.Eventually(t, "bob to be refused", func() bool { return strings.Contains(bob.ok("explain", id), "refuses your credential") })
		bob.ok("cancel", id)
		contains(t, bob.exits(125, "wait", id).stderr, "cancelled")
	}
	login.Authorize(t, "bob1", bob.ok("credential", "add", "lab", "--login", "bob1"))
	id := bob.submit("--out", "who", "--", "sh", "-c", "id -un >who")
	bob.ok("wait", id)
	contains(t, bob.ok("fetch", id, "--to", "results")+bob.read("results/who"), "who\nbob1\n")
	ann.exits(2, "fetch", id)
	contains(t, operator.ok("run", "--", "id", "-un"), login.Run(t, "id -un"))

	bob.ok("prune", id)
	if left, _ := filepath.Glob(filepath.Join(operator.home, "users", "bob", "*")); len(left) > 0 {
		t.Errorf("a prune left %v", left)
	}
	operator.ok("backup", "all.tar.gz")
	kept, err := exec.Command("sh", "-c", `cat "$0"/berth.db*; gzip -dc "$1"/all.tar.gz`, operator.home, operator.dir).Output()
	must(t, err)
	for _, secret := range []string{strings.Split(ann.read("key"), "\n")[3], "PRIVATE KEY", "not-for-the-server"} {
		if strings.Contains(string(kept)+s.process.stderr.String()+ann.ok("--json", "credential", "list"), secret) {
			t.Errorf("%q is in the database, the log or a reply", secret)
		}
	}
	testbed.Eventually(t, "the audit trail", func() bool { return strings.Contains(operator.ok("audit", "--user", "bob"), "POST /api/v1/prune") })
	ann.ok("logout")
	contains(t, operator.ok("token", "list"), "revoked")
}

func TestAServerReloadsAndCounts(t *testing.T) {
	t.Parallel()
	operator := newUser(t)
	desk := settings{Name: "desk", Kind: "local", OpenTo: []string{"ann"}}
	operator.configure(desk)
	s := operator.serve(testbed.Address(t))
	ann, token := s.visitor("ann"), s.token("prometheus")
	events := ann.start("events", "-f", "--json")

	must(t, os.WriteFile(operator.paths().ConfigFile, []byte("sites: [{title: a}]"), 0o600))
	contains(t, operator.exits(2, "reload").stderr, "config.yaml:1")
	ann.ok("run", "--", "true")
	_, metrics := s.get("/metrics", token)
	contains(t, metrics, `berth_jobs{state="succeeded"} 1`, `berth_site_up{site="desk"} 1`, "berth_leader 1", "berth_reload_ok 0", "berth_commit_seconds_count")

	desk.Name = "bench"
	operator.configure(desk)
	must(t, s.process.Process.Signal(syscall.SIGHUP))
	testbed.Eventually(t, "the new site", func() bool {
		_, metrics := s.get("/metrics", token)
		return strings.Contains(metrics, `berth_bids{site="bench"}`)
	})
	for path, want := range map[string]int{"/healthz": 200, "/healthz/leader": 200, "/metrics": 401, "/api/v1/openapi.json": 401} {
		if status, _ := s.get(path, ""); status != want {
			t.Errorf("with no token, %s gave %d", path, status)
		}
	}
	testbed.Eventually(t, "the events to be followed", func() bool { return strings.Contains(events.stdout.String(), `"kind":"ended"`) })
	events.cancel()
	for line := range strings.Lines(s.process.stderr.String() + events.wait().stdout) {
		if !json.Valid([]byte(line)) {
			t.Errorf("%q is no JSON", line)
		}
	}
}

func TestABrokerMovesFromSQLiteToPostgreSQL(t *testing.T) {
	t.Parallel()
	old, moved, url := newUser(t), newUser(t), testbed.Database(t)
	desk := settings{Name: "desk", Kind: "local", Cores: 1, Workdir: t.TempDir()}
	old.configure(desk)
	moved.configure(desk)
	old.write("lines", "a\nb\n")
	old.ok("run", "--", "echo", "before")
	gate := old.submit("--", "sh", "-c", "until [ -e go ]; do sleep 0.05; done")
	array := old.submit("--after", gate, "--each-line", "lines", "--", "sh", "-c", "echo $0 >>ran")

	old.ok("backup", "live.tar.gz")
	old.ok("stop")
	old.ok("backup", "last.tar.gz")
	whole := old.read("last.tar.gz")
	restore := func(code int, file string, flags ...string) string {
		return moved.exits(code, append([]string{"restore", filepath.Join(old.dir, file), "--database", url}, flags...)...).stderr
	}
	old.write("cut.tar.gz", whole[:len(whole)-5])
	contains(t, restore(2, "cut.tar.gz")+restore(2, "lines"), "cut.tar.gz: ", "lines: ", "want a whole file")
	contains(t, restore(2, "live.tar.gz", "--move"), "was running")
	restore(0, "last.tar.gz", "--move")
	contains(t, restore(2, "last.tar.gz", "--move"), "--force")
	must(t, os.RemoveAll(filepath.Join(old.home, "lines")))

	moved.env = append(moved.env, "BERTH_DATABASE="+url)
	contains(t, moved.ok("logs", "j1"), "before")
	old.write("go", "")
	moved.ok("wait", array)
	contains(t, restore(1, "last.tar.gz", "--force"), "berth stop")
	moved.ok("stop")

	// Put back once more, it can't know what has run since.
	restore(0, "last.tar.gz", "--force")
	moved.await(array, "an end", func(j client.Job) bool { return j.State.Final() })
	if ran := old.read("ran"); ran != "a\nb\n" || strings.Contains(fmt.Sprint(moved.log()), testbed.PostgresPassword) {
		t.Errorf("the tasks that ran: %q; the log:\n%s", ran, moved.log())
	}
}
