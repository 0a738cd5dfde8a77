package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

var sections = []string{"/", "/jobs", "/slots", "/sites", "/usage", "/book"}

func TestTheDashboardShowsARaceBooksAndCancels(t *testing.T) {
	t.Parallel()
	u, b := newUser(t), newBrowser(t)
	u.configure(settings{Name: "east", Kind: "local", Cores: 2, Price: "40"}, settings{Name: "west", Kind: "local", Cores: 2, Price: "90"})
	keyed, base := u.dashboard()
	b.open(base + "/jobs")
	b.sees("main", "with its key")
	b.open(keyed)
	b.sees("main", "No bids yet")
	b.tour("empty", base, sections...)

	const markup = `<img src=x onerror="document.title='hit'">`
	east := u.submit("--site", "east", "--cores", "2", "--name", markup+"\x1b[2J", "--", "sleep", "600")
	west := u.submit("--site", "west", "--cores", "2", "--", "sh", "-c", "until [ -e go ]; do sleep 0.05; done")
	defer u.run("cancel", east, west)
	u.await(east, "to run", is(client.Running))
	u.await(west, "to run", is(client.Running))
	racer := u.submit("--name", "racer", "--", "printf", `%s\n\033[31mred\033[0m\n`, markup)
	b.open(base + "/jobs/" + racer)
	b.sees(".race", "east", "west")
	b.sees("h1", "pending")
	u.write("go", "")
	b.sees(".lane.won", "west")
	b.sees("h1", "succeeded")
	b.sees("#stdout pre", markup, "red")

	b.open(base + "/book")
	b.keys("#cores", "999")
	b.sees("#quote", "999")
	b.keys("#name", "class")
	b.keys("#cores", "2")
	b.sees("#quote", "sure of 2 cores for 1h")
	b.press("#accept")
	b.sees("h1", "class", "bound")
	slot := decode[struct{ Slots []client.Slot }](u, "list").Slots[0]
	b.tour("full", base, append(sections, "/jobs/"+racer, "/jobs/"+east, "/slots/"+slot.ID)...)
	b.press("#cancel")
	testbed.Eventually(t, "the slot to end", func() bool { return decode[client.Slot](u, "show", slot.ID).State.Final() })

	// Another page of this machine gets the cookie sent along, as one of another host would not.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/jobs/%s/cancel"><button>Win a prize</button></form>`, base, east)
	}))
	defer other.Close()
	b.open(other.URL)
	b.press("button")
	b.sees("body", "cross-origin")

	b.open(base + "/jobs/" + east)
	b.sees("h1", markup, "running")
	if page, table := b.eval(`document.querySelectorAll("main img").length + document.title`), u.ok("list"); page == "0hit" || !strings.HasPrefix(page, "0") || strings.Contains(table, "\x1b") {
		t.Errorf("a name has not stayed text: %q, and in the terminal %q", page, table)
	}
	b.press("#cancel")
	b.sees("h1", "cancelled")
}

func TestASharedBrokersDashboardIsBehindItsSignIn(t *testing.T) {
	t.Parallel()
	operator, provider, b := newUser(t), testbed.NewProvider(t), newBrowser(t)
	operator.more = "oidc: {issuer: '" + provider.URL + "', client_id: berth}"
	operator.configure(settings{Name: "desk", Kind: "local", Cores: 1, OpenTo: []string{"ann"}})
	s := operator.serve(testbed.Address(t))
	s.visitor("ann").ok("run", "--", "echo", "annsown")

	b.open(s.url() + "/jobs/j1")
	b.keys("#token", "berth_guess\r")
	b.sees("[role=alert]", "token")
	b.keys("#token", s.token("bob")+"\r")
	b.sees("main", "No bids yet")
	b.open(s.url() + "/jobs/j1")
	b.sees("main", "Not Found")
	b.press("button.quiet")
	b.sees("h1", "Sign in")

	provider.Approve(t, provider.Claims("ann"))
	b.press("#provider")
	b.sees(".race", "j1")
	b.open(s.url() + "/jobs/j1")
	b.sees("#stdout pre", "annsown")
}

// BenchmarkPages times each page with 100,000 jobs stored, which wait for a full cluster.
func BenchmarkPages(b *testing.B) {
	u, cluster := newUser(b), testbed.NewCluster(b, testbed.Options{Name: "full", Nodes: 1})
	cluster.Fill(b)
	u.configure(settings{Name: "full", Kind: "slurm", Env: map[string]string{"SLURM_CONF": cluster.Conf}})
	u.ok("site", "list") // starts the broker
	var group sync.WaitGroup
	for range 50 {
		c := u.client()
		group.Go(func() {
			for range 2000 {
				if _, err := c.Submit(b.Context(), client.JobSpec{Command: []string{"true"}, SubmitDir: u.dir}); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	keyed, base := u.dashboard()
	jar, _ := cookiejar.New(nil)
	get := func(b *testing.B, url string) {
		b.Helper()
		answer, err := (&http.Client{Jar: jar, Timeout: time.Minute}).Get(url)
		must(b, err)
		defer answer.Body.Close()
		if page, _ := io.ReadAll(answer.Body); answer.StatusCode != http.StatusOK {
			b.Fatalf("%s: %s", answer.Status, page)
		}
	}
	get(b, keyed)
	for _, path := range append(sections, "/jobs/j50000", "/jobs?state=failed", "/jobs?name=none") {
		b.Run(strings.ReplaceAll(path, "/", "_"), func(b *testing.B) {
			for b.Loop() {
				get(b, base+path)
			}
		})
	}
}
