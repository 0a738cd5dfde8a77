package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/testbed"
)

// outpost is a cluster behind a login node, whose commands and sessions a test can tamper with.
type outpost struct {
	tb      testing.TB
	cluster *testbed.Cluster
	login   *testbed.Login
	settings
}

// newOutpost starts a login node for opts.Cluster, or else for a cluster of its own.
func newOutpost(tb testing.TB, name string, opts testbed.LoginOptions) *outpost {
	tb.Helper()
	if opts.Cluster == nil {
		opts.Cluster = testbed.NewCluster(tb, testbed.Options{Name: "c1"})
	}
	if opts.Shell == "" {
		opts.Profile += "\nPATH=$HOME/wrappers:$PATH"
		opts.RC += "\n[ ! -e ~/session.sh ] || . ~/session.sh"
	}
	login := testbed.NewLogin(tb, opts)
	return &outpost{tb, opts.Cluster, login, over(name, login)}
}

// oneOutpost returns a user whose only site is alpha.
func oneOutpost(tb testing.TB, opts testbed.LoginOptions) (u *user, alpha *outpost) {
	tb.Helper()
	alpha = newOutpost(tb, "alpha", opts)
	u = newUser(tb)
	u.configure(alpha.settings)
	return u, alpha
}

// twoOutposts returns a user with two sites, who prefers alpha.
func twoOutposts(tb testing.TB) (u *user, alpha, beta *outpost) {
	tb.Helper()
	alpha = newOutpost(tb, "alpha", testbed.LoginOptions{Cluster: smallCluster(tb, "alpha")})
	beta = newOutpost(tb, "beta", testbed.LoginOptions{Cluster: smallCluster(tb, "beta")})
	u = newUser(tb)
	u.configure(alpha.settings, beta.settings)
	return u, alpha, beta
}

func smallCluster(tb testing.TB, name string) *testbed.Cluster {
	tb.Helper()
	return testbed.NewCluster(tb, testbed.Options{Name: name, Nodes: 1})
}

// path returns the path of a file in the home folder there.
func (o *outpost) path(name ...string) string {
	return filepath.Join(o.login.Home, filepath.Join(name...))
}

func (o *outpost) write(name, content string) {
	o.tb.Helper()
	must(o.tb, os.MkdirAll(filepath.Dir(o.path(name)), 0o755))
	must(o.tb, platform.WriteFile(o.path(name), []byte(content), 0o755))
}

// list returns the names in a folder under the home folder there.
func (o *outpost) list(dir string) (names []string) {
	entries, _ := os.ReadDir(o.path(dir))
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// wrap puts a script in the place of a program. The script calls the program itself as "real".
func (o *outpost) wrap(program, script string) {
	o.tb.Helper()
	o.write("wrappers/"+program, fmt.Sprintf("#!/bin/bash\necho >>%s\nreal() { PATH=${PATH#*wrappers:} %s \"$@\"; }\n%s\n",
		o.path("calls-"+program), program, script))
}

// calls returns how often a wrapped program has been called.
func (o *outpost) calls(program string) int { return o.size("calls-" + program) }

func (o *outpost) size(name string) int {
	info, err := os.Stat(o.path(name))
	if err != nil {
		return 0
	}
	return int(info.Size())
}

// tamper has later sessions begin with a piece of bash. The relay is installed first, so that it is
// the work that meets the fault.
func (o *outpost) tamper(u *user, script string) {
	o.tb.Helper()
	testbed.Eventually(o.tb, o.Name+" to be up", func() bool { return u.siteNamed(o.Name).State == client.SiteUp })
	u.ok("stop")
	o.write("session.sh", script)
}

// passThen returns a command that passes so many bytes on, and then runs another.
func passThen(bytes int, then string) string {
	return fmt.Sprintf("stdbuf -o0 head -c %d; %s", bytes, then)
}

func (o *outpost) awaitEmptyQueue() {
	o.tb.Helper()
	testbed.Eventually(o.tb, "the queue of "+o.Name+" to empty", func() bool { return len(o.cluster.Jobs(o.tb)) == 0 })
}

func (u *user) siteNamed(name string) client.Site {
	u.tb.Helper()
	sites := decode[client.SiteList](u, "site", "list").Sites
	i := slices.IndexFunc(sites, func(s client.Site) bool { return s.Name == name })
	if i < 0 {
		u.tb.Fatalf("no site %s in %+v", name, sites)
	}
	return sites[i]
}

// stamping returns the arguments of a job that leaves its site's name in a file of the user's, and
// then runs a piece of shell.
func (u *user) stamping(then string, flags ...string) []string {
	return append(flags, "--", "sh", "-c", `echo $BERTH_SITE >>"$0"; `+then, filepath.Join(u.dir, "stamps"))
}

// stamped fails the test unless the stamping jobs have started at just these sites.
func (u *user) stamped(sites ...string) {
	u.tb.Helper()
	if got := strings.Fields(u.read("stamps")); !slices.Equal(got, sites) {
		u.tb.Errorf("jobs started at %q, want %q", got, sites)
	}
}

// untilWritten returns a piece of shell that waits for the user to write a file.
func (u *user) untilWritten(name string) string {
	return fmt.Sprintf("until [ -e %s ] || [ ! -e %s ]; do sleep 0.05; done", filepath.Join(u.dir, name), u.dir)
}

// anyBid returns a condition on a job: that it has a bid at the site for which cond holds.
func anyBid(site string, cond func(client.Bid) bool) func(client.Job) bool {
	return func(job client.Job) bool {
		return slices.ContainsFunc(job.Bids, func(b client.Bid) bool { return b.Site == site && cond(b) })
	}
}

func bidIs(state string) func(client.Bid) bool {
	return func(b client.Bid) bool { return b.State == state }
}

func listedAs(state string) func(client.Bid) bool {
	return func(b client.Bid) bool { return b.NativeState != nil && *b.NativeState == state }
}

const megabyte = 1 << 20

// incompressible returns so many random bytes.
func incompressible(bytes int) string {
	data := make([]byte, bytes)
	rand.Read(data)
	return string(data)
}
