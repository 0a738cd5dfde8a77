package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/machine"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/testbed"
)

// These tests negotiate with hosts of two cores, each behind a real sshd.

// provider is a host.
type provider struct {
	*testbed.Login
	tb testing.TB
}

func newProvider(tb testing.TB) provider {
	tb.Helper()
	return provider{testbed.NewLogin(tb, testbed.LoginOptions{Profile: "export PROFILE=read"}), tb}
}

// entry returns the host's entry in config.yaml.
func (p provider) entry(name string, more ...string) string {
	return fmt.Sprintf(`{name: %s, ssh: "-F %s %s", %s}`, name, p.SSHConfig, p.Host, strings.Join(append(more, "cores: 2"), ", "))
}

func (p provider) site(name string, more ...string) string {
	return p.entry(name, append(more, "kind: host")...)
}

func (p provider) queue() machine.Queue {
	return machine.Queue{Dir: filepath.Join(p.Home, ".berth", "queue-"+machine.Name())}
}

// processes counts the tickets that a process holds. Unlike a listing, it does not move the schedule on.
func (p provider) processes() (n int) {
	tickets, _ := filepath.Glob(filepath.Join(p.queue().Dir, "[0-9]*"))
	for _, ticket := range tickets {
		if f, err := os.Open(ticket); err == nil {
			if held, _ := platform.Locked(f); held {
				n++
			}
			f.Close()
		}
	}
	return n
}

func (p provider) awaitEmpty() {
	p.tb.Helper()
	testbed.Eventually(p.tb, p.Host+" to hold nothing", func() bool { return p.processes() == 0 })
}

// deal writes config.yaml, and waits until the broker has heard from all the sites.
func (u *user) deal(agreements string, sites ...string) {
	u.tb.Helper()
	text := fmt.Sprintf("agreements: {%s}\nsites: [%s]\n", agreements, strings.Join(sites, ", "))
	must(u.tb, os.WriteFile(u.paths().ConfigFile, []byte(text), 0o600))
	testbed.Eventually(u.tb, "the sites to be up", func() bool {
		return !slices.ContainsFunc(decode[client.SiteList](u, "site", "list").Sites, func(s client.Site) bool { return s.State != client.SiteUp })
	})
	u.ok("quote", "--at", tomorrow(), "--cores", "1", "--time", "1m") // which has them listed
}

// contracts returns the agreement once its contracts are these, in any order.
func (u *user) contracts(id string, want ...string) (a client.Agreement) {
	u.tb.Helper()
	var got []string
	defer func() {
		if u.tb.Failed() {
			u.tb.Logf("the contracts are %q:\n%s", got, u.run("explain", id).stdout)
		}
	}()
	testbed.Eventually(u.tb, fmt.Sprintf("the contracts %q", want), func() bool {
		a, got = decode[client.Agreement](u, "agreement", "show", id), nil
		for _, c := range a.Contracts {
			got = append(got, fmt.Sprint(c.Provider, " ", c.Cores, " ", c.State))
		}
		return slices.Equal(slices.Sorted(slices.Values(got)), want)
	})
	return a
}

func tomorrow() string { return time.Now().Add(24 * time.Hour).Format(time.RFC3339) }

func TestAgreementsWithHosts(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*user){
		"a host is added and checked":                    addsAHost,
		"a width is split over sites":                    splitsOverSites,
		"a width is split over a pool":                   splitsOverAPool,
		"a booking is moved to make room":                makesRoom,
		"a provider that rejects is replaced":            replacesARejecter,
		"a broker killed mid-negotiation leaves no hold": leavesNoHold,
		"a host that stops is replaced, and pays":        replacesAStoppedHost,
	})
}

func addsAHost(u *user) {
	box := newProvider(u.tb)
	u.env = append(u.env, "SUBMITTER=here")
	site := decode[client.Site](u, "site", "add", "box", "--kind", "host", "--ssh", box.Host, "--ssh-option=-F", "--ssh-option", box.SSHConfig)
	if len(site.Partitions) != 1 || site.Partitions[0].Cores < 1 || site.Partitions[0].Shapes[0].MemoryBytes == nil {
		u.tb.Errorf("it has %+v", site.Partitions)
	}
	contains(u.tb, u.ok("site", "check", "box"), "the job ran", "a file went there and came back")

	// The job waits until its broker, and with it the ssh session, is gone.
	id := u.submit("--", "sh", "-c", `until [ -e "$0/go" ]; do sleep 0.1; done; echo "$PROFILE,$SUBMITTER,$HOME"`, u.dir)
	u.await(id, "to run", is(client.Running))
	u.ok("stop")
	u.write("go", "")
	box.awaitEmpty()
	u.ok("wait", id)
	contains(u.tb, u.ok("logs", id), "read,,"+box.Home)
}

func splitsOverSites(u *user) {
	alpha, beta := newProvider(u.tb), newProvider(u.tb)
	u.deal("", alpha.site("alpha"), beta.site("beta"))
	u.exits(125, "book", "--at", tomorrow(), "--cores", "4", "--time", "10m")
	u.exits(125, "book", "--at", tomorrow(), "--cores", "5", "--time", "10m", "--split")
	u.fillsBoth(u.book("--at", ahead, "--cores", "4", "--time", "10m", "--split"), "alpha", "beta")
	alpha.awaitEmpty()
	beta.awaitEmpty()
}

func splitsOverAPool(u *user) {
	a, b := newProvider(u.tb), newProvider(u.tb)
	u.deal("", fmt.Sprintf("{name: lab, hosts: [%s, %s]}", a.entry("a"), b.entry("b")))
	u.fillsBoth(u.book("--at", ahead, "--cores", "4", "--time", "10m"), "lab.a", "lab.b")
	a.awaitEmpty()
	b.awaitEmpty()
}

// fillsBoth sees that two sites have signed for half of a slot each, and run jobs in it at the same time.
func (u *user) fillsBoth(slot client.Slot, first, second string) {
	u.tb.Helper()
	if a := u.contracts(slot.ID, first+" 2 active", second+" 2 active"); a.State != client.AgreementActive || a.Cores != 4 || a.TimeToAgreementS == nil {
		u.tb.Errorf("the agreement is %+v", a)
	}
	const meet = `touch "$0/$BERTH_SITE"; until [ -e "$0/$1" -a -e "$0/$2" ]; do sleep 0.1; done`
	args := []string{"--slot", slot.ID, "--cores", "2", "--", "sh", "-c", meet, u.dir, first, second}
	for _, id := range []string{u.submit(args...), u.submit(args...)} {
		u.ok("wait", id)
	}
	u.ok("cancel", slot.ID)
	u.contracts(slot.ID, first+" 2 fulfilled", second+" 2 fulfilled")
}

func makesRoom(u *user) {
	box, at := newProvider(u.tb), tomorrow()
	u.deal("", box.site("box", "poll: 1h"))
	loose := u.submit("--not-before", at, "--by", "+30h", "--cores", "2", "--time", "1h", "--", "true")
	fixed := u.book("--at", at, "--cores", "2", "--time", "1h")
	u.exits(125, "book", "--at", at, "--cores", "1", "--time", "1h")
	u.contracts(loose, "box 2 active")
	u.contracts(fixed.ID, "box 2 active")
}

func replacesARejecter(u *user) {
	alpha, beta, rival, at := newProvider(u.tb), newProvider(u.tb), newUser(u.tb), tomorrow()
	u.deal("", alpha.site("alpha", "price: 1", "poll: 1h"), beta.site("beta", "price: 2"))
	rival.deal("", alpha.site("shared")) // our broker does not look again, and so does not see what it books
	theirs := rival.book("--at", at, "--cores", "2", "--time", "1h")
	rival.contracts(theirs.ID, "shared 2 active")

	ours := u.book("--at", at, "--cores", "2", "--time", "1h", "--prefer", "cheapest")
	if a := u.contracts(ours.ID, "beta 2 active"); a.Attempts != 2 || len(a.Violations) > 0 {
		u.tb.Errorf("the agreement is %+v", a)
	}
	contains(u.tb, u.ok("show", ours.ID), "no room for 2 cores")
	u.ok("cancel", ours.ID)
	if beta.awaitEmpty(); alpha.processes() != 1 {
		u.tb.Error("the rival's booking is not the only one at alpha")
	}
}

func leavesNoHold(u *user) {
	alpha, beta, at := newProvider(u.tb), newProvider(u.tb), tomorrow()
	u.deal("hold: 10s", alpha.site("alpha", "poll: 1h"), beta.site("beta", "poll: 1h"))

	// While its calendar is locked by a holder that seems to be alive, beta gives no answer.
	lock, err := os.Open(filepath.Join(beta.queue().Dir, "lock"))
	must(u.tb, err)
	defer lock.Close()
	must(u.tb, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	must(u.tb, os.Chtimes(lock.Name(), time.Time{}, time.Now().Add(time.Hour)))
	booking := u.start("book", "--at", at, "--cores", "4", "--time", "1h", "--split")
	testbed.Eventually(u.tb, "alpha to hold its share", func() bool {
		listing, err := alpha.queue().List()
		return err == nil && len(listing.Entries) == 1
	})
	must(u.tb, booking.Process.Signal(syscall.SIGSTOP)) // or it would start another broker
	u.killBroker()
	must(u.tb, booking.Process.Kill())
	booking.wait()
	must(u.tb, syscall.Flock(int(lock.Fd()), syscall.LOCK_UN))

	alpha.awaitEmpty()
	beta.awaitEmpty()
	testbed.Eventually(u.tb, "the hold's log to say why it went", func() bool {
		return strings.Contains(alpha.Run(u.tb, "cat .berth/bids/*/*log"), "its hold expired")
	})
	rival := newUser(u.tb)
	rival.deal("", alpha.site("alpha"), beta.site("beta"))
	rival.contracts(rival.book("--at", at, "--cores", "4", "--time", "1h", "--split").ID, "alpha 2 active", "beta 2 active")
	if _, err := u.client().Broker(u.tb.Context()); err == nil {
		u.tb.Error("the first broker is back")
	}
}

func replacesAStoppedHost(u *user) {
	alpha, beta := newProvider(u.tb), newProvider(u.tb)
	u.deal("", alpha.site("alpha", "price: 1", "penalty: 7.50"), beta.site("beta", "price: 2"))
	id := u.submit("--at", "+40s", "--cores", "2", "--time", "1m", "--prefer", "cheapest", "--", "sh", "-c", `echo $BERTH_SITE >>"$0/ran"`, u.dir)
	u.contracts(id, "alpha 2 active")
	alpha.Cut(u.tb)

	u.ok("wait", id)
	a := u.contracts(id, "alpha 2 violated", "beta 2 fulfilled")
	if v := a.Violations; a.State != client.AgreementFulfilled || len(v) != 1 || v[0].Breach != "lost-site" || v[0].Fault != "site" || *v[0].Action != "moved to beta" {
		u.tb.Errorf("the agreement is:\n%s", u.ok("agreement", "show", id))
	}
	var events []string
	for _, e := range u.job(id).News {
		events = append(events, e.Kind+" "+e.Breach)
	}
	contains(u.tb, strings.Join(events, "\n"), "at-risk lost-site", "violation lost-site", "action lost-site")
	if owed := decode[client.Usage](u, "usage", "--site", "alpha").Total; owed.SitePenalties != "7.50" || owed.SiteViolations != 1 || owed.BerthViolations != 0 {
		u.tb.Errorf("the usage is:\n%s", u.ok("usage"))
	}

	alpha.Restore(u.tb)
	_, err := u.client().Reconnect(u.tb.Context(), "alpha")
	must(u.tb, err)
	u.await(id, "to have no live bid", func(job client.Job) bool {
		return !slices.ContainsFunc(job.Bids, func(b client.Bid) bool { return b.State == "closing" || b.State == "queued" })
	})
	if ran := u.read("ran"); ran != "beta\n" {
		u.tb.Errorf("it ran at %q", ran)
	}
}
