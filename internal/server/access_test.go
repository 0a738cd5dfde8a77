package server_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

const openDesk = "sites: [{name: desk, kind: local, cores: 4, open_to: ['*']}, {name: far, ssh: nowhere.invalid}]\n"

// caller is somebody on the network.
type caller struct {
	*client.Client
	url   string
	token client.NewToken
}

func (b *broker) with(t *testing.T, token client.NewToken) caller {
	t.Helper()
	c, err := client.Remote(client.Server{URL: b.url, Token: client.StaticToken(token.Secret)})
	must(t, err)
	t.Cleanup(c.Close)
	return caller{c, b.url, token}
}

func (b *broker) as(t *testing.T, user, role string) caller {
	t.Helper()
	token, err := b.CreateToken(t.Context(), client.TokenRequest{User: user, Role: role})
	must(t, err)
	return b.with(t, token)
}

// do makes a request, and returns the status and the body. An error must be a problem.
func (c caller) do(t *testing.T, method, path string, body io.Reader) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, c.url+"/api/v1"+path, body)
	must(t, err)
	if request.Header.Set("Content-Type", "application/json"); c.token.Secret != "" {
		request.Header.Set("Authorization", "Bearer "+c.token.Secret)
	}
	answer, err := http.DefaultClient.Do(request)
	must(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	must(t, err)
	var problem client.Error
	if answer.StatusCode >= 400 && (answer.Header.Get("Content-Type") != "application/problem+json" || json.Unmarshal(text, &problem) != nil || problem.Status != answer.StatusCode) {
		t.Errorf("%s %s: %s is no problem: %s", method, path, answer.Status, text)
	}
	return answer.StatusCode, string(text)
}

func refusal(t *testing.T, err error, status int, detail string) {
	t.Helper()
	if got, ok := errors.AsType[*client.Error](err); !ok || got.Status != status || !strings.Contains(got.Detail, detail) {
		t.Errorf("got %#v, want %d with %q", err, status, detail)
	}
}

// operation is what the OpenAPI document says of a route.
type operation struct {
	Role       string `json:"x-berth-role"`
	Parameters []struct{ Name string }
}

// keptOut checks that a route gives the caller nothing of ann's, all of which bears the mark.
func (c caller) keptOut(t *testing.T, op operation, method, path string, hasID bool, mark string) {
	t.Helper()
	status, text := c.do(t, method, path, strings.NewReader("{}"))
	hers := hasID && !strings.HasPrefix(path, "/sites/") && op.Role != "peer"
	if hers && status != 404 || op.Role != "" && op.Role != c.token.Role && status != 403 || !hers && strings.Contains(text, mark) {
		t.Errorf("%s %s as %s: %d %s", method, path, c.token.User, status, text)
	}
	named := slices.ContainsFunc(op.Parameters, func(p struct{ Name string }) bool { return p.Name == "user" })
	for _, whose := range []string{"ann", "*"} {
		if status, _ := c.do(t, method, path+"?user="+whose, strings.NewReader("{}")); named && status != 403 {
			t.Errorf("%s %s?user=%s as %s: %d", method, path, whose, c.token.User, status)
		}
	}
}

func TestEveryRouteRefusesStrangersAndOtherUsers(t *testing.T) {
	b, ctx := brokerWith(t, openDesk), t.Context()
	ann, bob, peer := b.as(t, "ann", ""), b.as(t, "bob", ""), b.as(t, "next-door", "peer")
	brief, err := b.CreateToken(ctx, client.TokenRequest{User: "ann", Seconds: 0.001})
	must(t, err)
	revoked := b.as(t, "ann", "")
	must(t, second(ann.RevokeToken(ctx, revoked.token.ID)))

	const mark = "annsown"
	later := client.JobSpec{Name: mark, At: time.Now().Add(time.Hour), TimeS: 60, Cores: 1}
	array, err := ann.Submit(ctx, client.JobSpec{Name: mark, Command: []string{"echo", mark}, Array: "1-2"})
	must(t, err)
	booking, err := ann.Book(ctx, later)
	must(t, err)
	quote, err := ann.Quote(ctx, later)
	must(t, err)
	must(t, second(ann.Wait(ctx, array.ID)))
	must(t, second(ann.AddCredential(ctx, client.NewCredential{Site: "far", Name: mark, Login: "ann"})))
	anns := strings.NewReplacer("/jobs/{id}", "/jobs/"+array.ID, "/slots/{id}", "/slots/"+booking.Slots[0].ID, "/quotes/{id}", "/quotes/"+quote.ID,
		"/agreements/{id}", "/agreements/"+*booking.Slots[0].Agreement, "{task}", "1", "{tag}", "berth-j1-b1-0", "{token}", ann.token.ID, "{site}/{name}", "far/"+mark, "/sites/{name}", "/sites/desk")

	var document struct {
		Paths map[string]map[string]operation
	}
	_, text := ann.do(t, "GET", "/openapi.json", nil)
	must(t, json.Unmarshal([]byte(text), &document))
	routes := 0
	for pattern, methods := range document.Paths {
		for method, op := range methods {
			method, path := strings.ToUpper(method), anns.Replace(pattern)
			if routes++; strings.Contains(path, "{") {
				t.Fatalf("the test has nothing of ann's for %s", pattern)
			}
			for _, stranger := range []caller{{url: b.url}, b.with(t, brief), revoked, b.with(t, client.NewToken{Secret: "berth_guess"})} {
				if status, _ := stranger.do(t, method, path, strings.NewReader("{}")); status != 401 && status != 429 {
					t.Errorf("%s %s with the token %q: %d", method, path, stranger.token.ID, status)
				}
			}
			for _, other := range []caller{bob, peer} {
				other.keptOut(t, op, method, path, path != pattern, mark)
			}
			if method == "GET" && op.Role == "" && !strings.HasPrefix(pattern, "/slots/{id}/watch") { // so the refusals were for the right reason
				if status, text := ann.do(t, method, path, nil); status != 200 {
					t.Errorf("%s as ann: %d %s", path, status, text)
				}
			}
		}
	}
	if slot, err := ann.Slot(ctx, booking.Slots[0].ID); routes < 40 || err != nil || slot.State.Final() {
		t.Errorf("after %d routes, ann's slot is %s: %v", routes, slot.State, err)
	}
	refusal(t, second(bob.Submit(ctx, client.JobSpec{Command: []string{"true"}, Slot: booking.Slots[0].ID})), 404, "slot")
	refusal(t, second(bob.Submit(ctx, client.JobSpec{Command: []string{"true"}, After: []string{array.ID}})), 400, "no such job")
	refusal(t, second(bob.Prune(ctx, client.PruneOptions{IDs: []string{array.ID}})), 404, "job")

	ops := b.as(t, "ops", "operator")
	if list, err := ops.Jobs(ctx, client.ListOptions{Filter: client.Filter{User: "*"}}); err != nil || len(list.Jobs) != 1 || list.Jobs[0].User != "ann" {
		t.Errorf("an operator sees %+v, %v", list, err)
	}
	refusal(t, second(ops.Accept(ctx, quote.ID)), 404, "quote")
	must(t, second(ops.Release(ctx, booking.Slots[0].ID)))
	testbed.Eventually(t, "the trail to have who submitted, who cancelled and who was refused", func() bool {
		trail, err := ops.Audit(ctx, client.AuditOptions{Limit: 10000})
		has := func(user, path, subject string, status int) bool {
			return slices.ContainsFunc(trail.Acts, func(a client.Act) bool {
				return a.User == user && strings.HasSuffix(a.Path, path) && a.Subject == subject && a.Status == status
			})
		}
		return err == nil && has("ann", "/jobs", array.ID, 201) && has("ops", "/cancel", "of ann", 200) && has("bob", "/stop", "", 403) && has("", "/stop", "", 401)
	})
}

func TestATokenGivesNoMoreThanItsMakerHas(t *testing.T) {
	b, ctx := brokerWith(t, openDesk), t.Context()
	ann := b.as(t, "ann", "")
	refusal(t, second(ann.CreateToken(ctx, client.TokenRequest{User: "bob"})), 403, "only an operator")
	refusal(t, second(ann.CreateToken(ctx, client.TokenRequest{Role: "operator"})), 403, "only an operator")
	for _, name := range []string{"local", "*", "../ann", ".."} {
		refusal(t, second(b.as(t, "ops", "operator").CreateToken(ctx, client.TokenRequest{User: name})), 400, "user name")
	}
	child, err := ann.CreateToken(ctx, client.TokenRequest{Seconds: 3e7})
	if must(t, err); !child.ExpiresAt.Equal(ann.token.ExpiresAt) {
		t.Errorf("it lasts until %v, and its maker until %v", child.ExpiresAt, ann.token.ExpiresAt)
	}
	must(t, second(b.with(t, child).Caller(ctx)))
	must(t, second(b.RevokeToken(ctx, ann.token.ID)))
	refusal(t, second(b.with(t, child).Caller(ctx)), 401, "revoked")
	if bytes.Contains(b.stored(t), []byte(child.Secret)) {
		t.Error("the database has a token")
	}
}

// stored returns the bytes of the database.
func (b *broker) stored(t *testing.T) (all []byte) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(b.dir, "berth.db*"))
	must(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		all = append(all, data...)
	}
	return all
}

func TestIDTokens(t *testing.T) {
	p, other := testbed.NewProvider(t), testbed.NewProvider(t)
	b := brokerWith(t, openDesk+"oidc: {issuer: '"+p.URL+"', client_id: berth, users: [lab], operators: [staff]}")
	changed := func(change func(*testbed.Claims)) string {
		claims := p.Claims("ann", "lab")
		change(&claims)
		return p.Sign(t, claims)
	}
	for token, want := range map[string]string{
		p.Sign(t, p.Claims("ann", "lab")):                              "user",
		p.Sign(t, p.Claims("ann", "staff")):                            "operator",
		p.Sign(t, p.Claims("ann", "guests")):                           "",
		p.Sign(t, p.Claims("local", "lab")):                            "",
		other.Sign(t, p.Claims("ann", "lab")):                          "",
		changed(func(c *testbed.Claims) { c.Audience = "wiki" }):       "",
		changed(func(c *testbed.Claims) { c.Issuer = other.URL }):      "",
		changed(func(c *testbed.Claims) { c.Expiry = c.IssuedAt - 9 }): "",
	} {
		who, err := b.with(t, client.NewToken{Secret: token}).Caller(t.Context())
		if want == "" {
			refusal(t, err, 401, "")
		} else if err != nil || who.User != "ann" || who.Role != want {
			t.Errorf("got %+v, %v; want %s", who, err, want)
		}
	}
}

func tarOf(t *testing.T, entries ...tar.Header) *bytes.Buffer {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, h := range entries {
		must(t, w.WriteHeader(&h))
		must(t, second(w.Write(bytes.Repeat([]byte("x"), int(h.Size)))))
	}
	must(t, w.Close())
	return &archive
}

func TestAUserGetsNothingOfTheServers(t *testing.T) {
	var asked atomic.Int32
	hidden := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Add(1) }))
	defer hidden.Close()
	public := httptest.NewServer(http.RedirectHandler(hidden.URL, http.StatusFound))
	defer public.Close()
	data := t.TempDir()
	b, ctx := brokerWith(t, fmt.Sprintf("sites: [{name: desk, kind: local, open_to: [ann]}]\nallow: {urls: ['%s'], paths: ['%s']}", public.URL, data)), t.Context()
	ann, bob, secret := b.as(t, "ann", ""), b.as(t, "bob", "operator"), filepath.Join(b.dir, "config.yaml")
	must(t, os.Symlink(secret, filepath.Join(data, "link")))
	bobs, err := bob.Upload(ctx, tarOf(t, tar.Header{Name: "a", Size: 1}))
	must(t, err)

	refusal(t, second(bob.Submit(ctx, client.JobSpec{Command: []string{"true"}})), 409, "open_to")
	refusal(t, second(bob.AddCredential(ctx, client.NewCredential{Site: "desk", Login: "root"})), 400, "the broker's own account")
	condor := func(line string) *client.Script {
		return &client.Script{Name: "a.sub", Content: []byte("executable = /bin/echo\ntransfer_executable = false\n" + line + "\n")}
	}
	for want, spec := range map[string]client.JobSpec{
		"was uploaded":       {Inputs: []string{secret}},
		"something that was": {Inputs: []string{"../../../config.yaml"}},
		"no such file":       {Inputs: []string{"config.yaml"}, SubmitDir: b.dir},
		"allow.paths":        {Inputs: []string{"file://" + secret}},
		"under allow.paths":  {Outputs: []string{"a=file://" + secret}},
		"--wait-for":         {WaitFor: secret},
		"escapes":            {Inputs: []string{"file://" + data + "/link"}},
		"allow.urls":         {Inputs: []string{"a=" + hidden.URL}},
		"under allow.urls":   {Inputs: []string{"a=" + public.URL}},
		"--notify":           {Notify: []string{hidden.URL}},
		"may not use s3://":  {Inputs: []string{"s3://bucket/a"}},
		"none of yours":      {Upload: bobs.ID},
		"of yours with":      {Upload: "../bob/" + bobs.ID},
		"queue from":         {Script: condor("queue x from " + secret)},
		"name of something":  {Script: condor("transfer_input_files = " + secret + "\nqueue")},
		"is no such project": {Project: "climate"},
	} {
		if spec.Script == nil {
			spec.Command = []string{"true"}
		}
		refusal(t, second(ann.Submit(ctx, spec)), 400, want)
	}
	for _, h := range []tar.Header{{Name: "../a"}, {Name: "/a"}, {Name: "a", Typeflag: tar.TypeSymlink, Linkname: secret}, {Name: "a", Typeflag: tar.TypeLink, Linkname: secret}} {
		refusal(t, second(ann.Upload(ctx, tarOf(t, h))), 400, "the archive has")
	}
	if asked.Load() != 0 {
		t.Error("the server made a request that it was not allowed")
	}
}

func TestLimitsAnswerQuickly(t *testing.T) {
	b, ctx := brokerWith(t, openDesk+"limits: {rate: 20, upload: 100K, storage: 150K}"), t.Context()
	ann := b.as(t, "ann", "")
	huge := bytes.Repeat([]byte(" "), 9<<20)
	for _, body := range []io.Reader{bytes.NewReader(huge), io.MultiReader(bytes.NewReader(huge))} { // with a length, and without
		if status, text := ann.do(t, "POST", "/jobs", body); status != 413 || !strings.Contains(text, client.ProblemTooLarge) {
			t.Errorf("a large job: %d %s", status, text)
		}
	}
	refusal(t, second(ann.SendLines(ctx, "lines", bytes.NewReader(bytes.Repeat([]byte("a\n"), 60<<10)))), 413, "100K")
	refusal(t, second(ann.Upload(ctx, tarOf(t, tar.Header{Name: "a", Size: 101 << 10}))), 413, "100K")
	must(t, second(ann.Upload(ctx, tarOf(t, tar.Header{Name: "a", Size: 80 << 10}))))
	refusal(t, second(ann.Upload(ctx, tarOf(t, tar.Header{Name: "a", Size: 80 << 10}))), 413, "berth prune")

	var err error
	testbed.Eventually(t, "ann to be slowed down", func() bool {
		for i := 0; i < 100 && err == nil; i++ {
			_, err = ann.Broker(ctx)
		}
		return err != nil
	})
	refusal(t, err, 429, "20 requests a second")
	must(t, second(b.as(t, "bob", "").Broker(ctx)))
}

func TestQuotasHoldJobsBack(t *testing.T) {
	b, ctx := brokerWith(t, openDesk+"quotas: {users: {'*': {cores: 2, jobs: 1}}, projects: {ice: {members: [ann], spend: {core_hours: 5}}}}"), t.Context()
	ann, bob, gate := b.as(t, "ann", ""), b.as(t, "bob", ""), filepath.Join(b.dir, "go")
	spec := client.JobSpec{Command: []string{"sh", "-c", "until [ -e $0 ]; do sleep 0.02; done", gate}, Project: "ice", TimeS: 600}
	refusal(t, second(bob.Submit(ctx, spec)), 403, "no member")
	refusal(t, second(ann.Submit(ctx, client.JobSpec{Command: spec.Command, Cores: 3})), 409, "your quota is 2")
	first, err := ann.Submit(ctx, spec)
	must(t, err)
	held, err := ann.Submit(ctx, spec)
	must(t, err)
	others, err := bob.Submit(ctx, client.JobSpec{Command: []string{"true"}})
	must(t, err)
	must(t, second(bob.Wait(ctx, others.ID)))
	if job, _ := ann.Job(ctx, held.ID); len(job.Bids) > 0 || !strings.Contains(fmt.Sprint(*job.Queues[0].Reason), "your quota of 1 job") {
		t.Errorf("beside %s, the second job is %+v", first.ID, job)
	}
	must(t, os.WriteFile(gate, nil, 0o600))
	must(t, second(ann.Wait(ctx, held.ID)))

	b.restart(t, openDesk+"quotas: {projects: {ice: {members: [ann], spend: {core_hours: 6}}}}")
	who, err := ann.Caller(ctx)
	if must(t, err); len(who.Quotas) != 2 || who.Quotas[1].CoreHours.Limit != "6" || !regexp.MustCompile(`[1-9]`).MatchString(who.Quotas[1].CoreHours.Spent) {
		t.Errorf("after a reload, ann has %+v", who.Quotas[1].CoreHours)
	}
	if usage, err := bob.Usage(ctx, client.UsageOptions{By: []string{"user", "project"}}); err != nil || len(usage.Rows) != 1 || *usage.Rows[0].User != "bob" {
		t.Errorf("bob sees %+v, %v", usage, err)
	}
}
