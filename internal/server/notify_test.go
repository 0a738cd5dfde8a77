package server_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-smtp"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

func receive[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	testbed.Eventually(t, "a notification", func() bool { return len(c) > 0 })
	return <-c
}

type hook struct {
	client.Notification
	signed, signature string
}

// webhook returns the URL of a receiver that fails for as long as down is set.
func webhook(t *testing.T, down *atomic.Bool) (string, <-chan hook) {
	hooks := make(chan hook, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h := hook{signed: r.Header.Get("Webhook-Id") + "." + r.Header.Get("Webhook-Timestamp") + "." + string(body), signature: r.Header.Get("Webhook-Signature")}
		if json.Unmarshal(body, &h.Notification) != nil || down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
		hooks <- h
	}))
	t.Cleanup(server.Close)
	return server.URL, hooks
}

func TestADeadWebhookDelaysNothingElse(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	var down atomic.Bool
	down.Store(true)
	flaky, tries := webhook(t, &down)
	own, hooks := webhook(t, new(atomic.Bool))
	b, ctx := brokerWith(t, openDesk+fmt.Sprintf(`allow: {urls: ['%s']}
notify:
  - webhook: http://%s/
  - {webhook: '%s', on: [failed]}
  - {command: cat >>told, on: [ended], users: [ann]}
`, own, silent.Addr(), flaky)), t.Context()
	ann := b.as(t, "ann", "")
	b.wait(t, b.submit(t, b.shell("true")))
	sub, err := ann.Submit(ctx, client.JobSpec{Name: "$(touch oops)", Command: []string{"sh", "-c", "exit 3"}, Notify: []string{own}})
	must(t, err)

	started, ended := receive(t, hooks), receive(t, hooks)
	if started.Topic != "started" || *started.Site != "desk" || ended.Topic != "failed" || *ended.Subject != sub.ID || *ended.ExitCode != 3 {
		t.Errorf("got %s and %s", started.signed, ended.signed)
	}
	secret, err := ann.WebhookSecret(ctx)
	must(t, err)
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret.Secret, "whsec_"))
	must(t, err)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(ended.signed))
	if bobs, _ := b.as(t, "bob", "").WebhookSecret(ctx); ended.signature != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) || bobs == secret {
		t.Errorf("the signature %s is not ann's alone", ended.signature)
	}

	failed := receive(t, tries)
	down.Store(false)
	if again := receive(t, tries); again.ID != failed.ID || again.ID != ended.ID {
		t.Errorf("%s was repeated as %s", failed.signed, again.signed)
	}
	testbed.Eventually(t, "the command to be told of ann's job alone", func() bool {
		told, _ := os.ReadFile(filepath.Join(b.dir, "told"))
		return strings.Count(string(told), "\n") == 1 && strings.Contains(string(told), `"name":"$(touch oops)"`)
	})

	feed, err := ann.Events(ctx, client.FeedOptions{})
	must(t, err)
	rest, err := ann.Events(ctx, client.FeedOptions{After: feed.Events[0].Seq, Limit: 1})
	if must(t, err); feed.Events[0].Kind != "submitted" || *feed.Events[0].Subject != sub.ID || rest.Events[0].Message != "bidding at desk" {
		t.Errorf("ann's events are %+v", feed)
	}
}

// inbox is a session of an SMTP server.
type inbox struct{ mails chan<- *mail.Message }

func (inbox) Reset()                               {}
func (inbox) Logout() error                        { return nil }
func (inbox) Mail(string, *smtp.MailOptions) error { return nil }
func (inbox) Rcpt(string, *smtp.RcptOptions) error { return nil }

func (i inbox) Data(r io.Reader) error {
	text, _ := io.ReadAll(r)
	message, err := mail.ReadMessage(strings.NewReader(string(text)))
	i.mails <- message
	return err
}

func TestMailOfScriptsAndOfCredentialsThatExpire(t *testing.T) {
	mails := make(chan *mail.Message, 100)
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return inbox{mails}, nil }))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go server.Serve(listener) //nolint:errcheck // until it is closed
	defer server.Close()
	b, ctx := brokerWith(t, openDesk+fmt.Sprintf("smtp: {server: '%s', from: berth@example.org, domains: [example.org]}", listener.Addr())), t.Context()
	ann := b.as(t, "ann", "")
	script := func(directives string) client.JobSpec {
		return client.JobSpec{Name: "fit\nBcc: x@example.com", Sites: []string{"desk"}, Script: &client.Script{Name: "a.sbatch", Content: []byte("#!/bin/sh\n#SBATCH " + directives + "\ntrue\n")}}
	}
	expect := func(to, subject string) {
		t.Helper()
		if h := receive(t, mails).Header; h.Get("To") != to || !strings.Contains(h.Get("Subject"), subject) || h.Get("Bcc") != "" {
			t.Errorf("got %v, want %q for %s", h, subject, to)
		}
	}
	refusal(t, second(ann.Submit(ctx, script("--mail-type=END --mail-user=x@example.com"))), 400, "only to example.org")
	must(t, second(ann.Submit(ctx, script("--mail-type=FAIL"))))
	must(t, second(ann.Submit(ctx, script("--mail-type=BEGIN,END --mail-user=lab@example.org"))))
	expect("<lab@example.org>", "started at desk")
	expect("<lab@example.org>", "succeeded")

	must(t, second(ann.AddCredential(ctx, client.NewCredential{Site: "far", Login: "ann", ExpiresAt: time.Now().Add(time.Hour + 3*time.Second)})))
	expect("<ann@example.org>", "your credential default for far expires in")
	if sub, err := ann.Submit(ctx, script("--mail-type=NONE")); err != nil || !strings.Contains(fmt.Sprint(sub.Notices), "expires in") {
		t.Errorf("a submission gave %+v, %v", sub, err)
	}
}
