package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/testbed"
)

// commandTimeout ends a command that hangs, so that its test fails with what it printed.
const commandTimeout = 3 * time.Minute

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

// user is somebody with a berth home, and a folder to work in.
type user struct {
	tb          testing.TB
	home        string          // BERTH_HOME
	dir         string          // where commands run
	env         []string        // on top of the test's own
	links       []link          // for configure
	listen, url string          // likewise
	more        string          // YAML for the end of config.yaml, as members of a flow mapping
	prepare     func(*exec.Cmd) // has the last word on each command, if it is set
}

// newUser returns a user with no sites. The broker is stopped at the end of the test.
func newUser(tb testing.TB) *user {
	tb.Helper()
	u := &user{tb: tb, home: tb.TempDir(), dir: tb.TempDir()}
	u.env = []string{"BERTH_HOME=" + u.home, "HOME=" + tb.TempDir()}
	tb.Cleanup(func() {
		u.run("stop")
		if log := u.log(); tb.Failed() && log != "" {
			tb.Logf("the broker's log:\n%s", log)
		}
		if socket, err := u.paths().Socket(); err == nil {
			os.RemoveAll(filepath.Dir(socket))
		}
	})
	return u
}

func (u *user) paths() home.Home {
	return home.Home{ConfigFile: filepath.Join(u.home, "config.yaml"), State: u.home}
}

// log returns the broker's log.
func (u *user) log() string {
	log, _ := os.ReadFile(u.paths().LogFile())
	return string(log)
}

// link is an entry under links in config.yaml.
type link struct {
	Between   []string `json:"between"`
	Bandwidth string   `json:"bandwidth"`
}

// settings is a site's entry in config.yaml.
type settings struct {
	Name         string              `json:"name"`
	Kind         string              `json:"kind"`
	SSH          string              `json:"ssh,omitempty"`
	SSHOptions   []string            `json:"ssh_options,omitempty"`
	OpenTo       []string            `json:"open_to,omitempty"`
	Workdir      string              `json:"workdir,omitempty"`
	Shared       *bool               `json:"shared,omitempty"`
	NodeWorkdir  string              `json:"node_workdir,omitempty"`
	Env          map[string]string   `json:"env,omitempty"`
	Setup        string              `json:"setup,omitempty"`
	Paths        map[string]string   `json:"paths,omitempty"`
	Poll         string              `json:"poll,omitempty"`
	Container    string              `json:"container,omitempty"`
	MaxIdle      string              `json:"max_idle,omitempty"`
	MaxBids      int                 `json:"max_bids,omitempty"`
	Queues       []string            `json:"queues,omitempty"`
	Cores        int                 `json:"cores,omitempty"`
	URL          string              `json:"url,omitempty"`
	TokenFile    string              `json:"token_file,omitempty"`
	Storage      string              `json:"storage,omitempty"`
	Price        string              `json:"price,omitempty"`
	Capabilities []string            `json:"capabilities,omitempty"`
	Machines     []map[string]string `json:"hosts,omitempty"`
	Drop         []string            `json:"drop_options,omitempty"`
	Add          []string            `json:"add_options,omitempty"`
	Reserve      *bool               `json:"reserve,omitempty"`
	Attributes   map[string]string   `json:"attributes,omitempty"`
}

// over returns the settings of a Slurm site behind a login node, with a quick poll.
func over(name string, l *testbed.Login) settings {
	return settings{Name: name, Kind: "slurm", SSH: l.Host, SSHOptions: []string{"-F", l.SSHConfig}, Poll: "1s"}
}

// configure writes config.yaml.
func (u *user) configure(sites ...settings) {
	u.tb.Helper()
	text, err := json.MarshalIndent(struct {
		Sites  []settings `json:"sites"`
		Links  []link     `json:"links,omitempty"`
		Listen string     `json:"listen,omitempty"`
		URL    string     `json:"url,omitempty"`
	}{sites, u.links, u.listen, u.url}, "", "  ")
	must(u.tb, err)
	if u.more != "" {
		text = fmt.Appendf(bytes.TrimSuffix(text, []byte("\n}")), ",\n  %s\n}", u.more)
	}
	must(u.tb, os.WriteFile(u.paths().ConfigFile, text, 0o600))
}

// write makes a file in the user's folder, and returns its path.
func (u *user) write(name, content string) string {
	u.tb.Helper()
	path := filepath.Join(u.dir, name)
	must(u.tb, os.MkdirAll(filepath.Dir(path), 0o755))
	must(u.tb, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// read returns a file in the user's folder, or "" if there is none.
func (u *user) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(u.dir, name))
	return string(content)
}

// output is what a command has printed so far.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// command is a berth command that is running.
type command struct {
	*exec.Cmd
	stdout, stderr output
	cancel         func()
}

// result is a berth command that has ended.
type result struct {
	stdout, stderr string
	code           int
}

func (r result) String() string {
	return fmt.Sprintf("exit code %d\nstdout: %s\nstderr: %s", r.code, r.stdout, r.stderr)
}

// start starts berth in the background.
func (u *user) start(args ...string) *command {
	u.tb.Helper()
	return u.startFor(commandTimeout, args...)
}

func (u *user) startFor(timeout time.Duration, args ...string) *command {
	u.tb.Helper()
	berth := testbed.Berth(u.tb) // building it is not the command's time
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	c := &command{Cmd: exec.CommandContext(ctx, berth, args...), cancel: cancel}
	c.Dir, c.Stdout, c.Stderr, c.WaitDelay = u.dir, &c.stdout, &c.stderr, time.Second
	c.Env = append(c.Environ(), u.env...)
	if u.prepare != nil {
		u.prepare(c.Cmd)
	}
	must(u.tb, c.Start())
	u.tb.Cleanup(cancel)
	return c
}

func (c *command) wait() result {
	defer c.cancel()
	_ = c.Wait() // the exit code tells
	return result{c.stdout.String(), c.stderr.String(), c.ProcessState.ExitCode()}
}

// run runs berth to its end.
func (u *user) run(args ...string) result {
	u.tb.Helper()
	return u.start(args...).wait()
}

// exits runs berth, and fails the test unless it exits with that code.
func (u *user) exits(code int, args ...string) result {
	u.tb.Helper()
	r := u.run(args...)
	if r.code != code {
		u.tb.Fatalf("berth %q: want exit code %d, got %s", args, code, r)
	}
	return r
}

// ok runs berth, which must succeed, and returns its standard output.
func (u *user) ok(args ...string) string {
	u.tb.Helper()
	return u.exits(0, args...).stdout
}

// submit submits a job and returns its id.
func (u *user) submit(args ...string) string {
	u.tb.Helper()
	return strings.TrimSpace(u.ok(append([]string{"submit"}, args...)...))
}

// decode runs berth with --json.
func decode[T any](u *user, args ...string) (v T) {
	u.tb.Helper()
	must(u.tb, json.Unmarshal([]byte(u.ok(append([]string{"--json"}, args...)...)), &v))
	return v
}

func (u *user) job(id string) client.Job {
	u.tb.Helper()
	return decode[client.Job](u, "show", id)
}

// await returns the job once cond holds for it.
func (u *user) await(id, what string, cond func(client.Job) bool) (job client.Job) {
	u.tb.Helper()
	testbed.Eventually(u.tb, id+": "+what, func() bool {
		job = u.job(id)
		return cond(job)
	})
	return job
}

func is(state client.JobState) func(client.Job) bool {
	return func(job client.Job) bool { return job.State == state }
}

// client returns a client of the user's broker, which it does not start.
func (u *user) client() *client.Client {
	u.tb.Helper()
	socket, err := u.paths().Socket()
	must(u.tb, err)
	c := client.New(socket)
	u.tb.Cleanup(c.Close)
	return c
}

// killBroker ends the user's broker with SIGKILL, if one is running.
func (u *user) killBroker() {
	u.tb.Helper()
	c := u.client()
	broker, err := c.Broker(context.Background())
	if err != nil {
		return
	}
	must(u.tb, syscall.Kill(broker.PID, syscall.SIGKILL))
	testbed.Eventually(u.tb, "the broker is dead", func() bool {
		now, err := c.Broker(context.Background())
		return err != nil || now.PID != broker.PID
	})
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// contains fails the test unless the text holds each of the parts.
func contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("want %q in:\n%s", part, text)
		}
	}
}
