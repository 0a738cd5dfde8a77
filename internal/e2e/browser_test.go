package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth/berth/internal/testbed"
)

// browser is a tab of Chromium, which can reach this machine alone. It is worked by the keyboard.
type browser struct {
	tb  testing.TB
	ctx context.Context
}

func newBrowser(tb testing.TB, more ...chromedp.ExecAllocatorOption) *browser {
	tb.Helper()
	testbed.Require(tb, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.StartTimeout(commandTimeout),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, expire := context.WithTimeout(context.Background(), 3*commandTimeout)
	ctx, quit := chromedp.NewExecAllocator(ctx, append(options, more...)...)
	ctx, leave := chromedp.NewContext(ctx)
	tb.Cleanup(func() { leave(); quit(); expire() })
	b := &browser{tb, ctx}
	b.do(chromedp.EmulateViewport(1200, 800))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.tb.Helper()
	must(b.tb, chromedp.Do(b.ctx, steps...))
}

func (b *browser) open(url string) {
	b.tb.Helper()
	b.do(chromedp.Navigate(url))
}

// eval returns what a script comes to, or "" while there is no page to ask.
func (b *browser) eval(script string) string {
	value, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	return value
}

// sees waits until the first element that a selector finds shows all the parts.
func (b *browser) sees(selector string, parts ...string) {
	b.tb.Helper()
	for _, part := range parts {
		testbed.Eventually(b.tb, fmt.Sprintf("%q in %s", part, selector), func() bool {
			if strings.HasPrefix(b.eval("document.title"), "Service Unavailable") {
				b.tb.Fatal(b.eval("document.body.innerText"))
			}
			return strings.Contains(b.eval(fmt.Sprintf("document.querySelector(%q).innerText", selector)), part)
		})
	}
}

// keys waits until an element takes the focus, and types over what it holds. Any question is answered with yes.
func (b *browser) keys(selector, keys string) {
	b.tb.Helper()
	const focus = `(e => { window.confirm = () => true; e.focus(); e.select?.(); return document.readyState == "complete" && e === document.activeElement })(document.querySelector(%q))`
	testbed.Eventually(b.tb, selector+" to take the focus", func() bool { return b.eval(fmt.Sprintf(focus, selector)) == "true" })
	b.do(chromedp.KeyEvent(keys))
}

func (b *browser) press(selector string) {
	b.tb.Helper()
	b.keys(selector, kb.Enter)
}

// tour checks that pages fit a desk and a phone. With BERTH_SCREENSHOTS it saves them in that folder.
func (b *browser) tour(name, base string, paths ...string) {
	b.tb.Helper()
	for _, width := range []int64{380, 1200} {
		b.do(chromedp.EmulateViewport(width, 600))
		for _, path := range paths {
			b.open(base + path)
			if dir := os.Getenv("BERTH_SCREENSHOTS"); dir != "" {
				b.do(chromedp.Sleep(700 * time.Millisecond)) // for what the script adds
				picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				must(b.tb, err)
				must(b.tb, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d%s.png", name, width, strings.ReplaceAll(path, "/", "-"))), picture, 0o644))
			}
			status := b.eval(`performance.getEntriesByType("navigation")[0].responseStatus`)
			if fits := b.eval(`document.documentElement.scrollWidth <= innerWidth`); status != "200" || fits != "true" {
				b.tb.Errorf("%s at %d pixels: the status is %s, and that it fits is %s", path, width, status, fits)
			}
		}
	}
}

// dashboard starts berth ui, and returns its address with the key and without.
func (u *user) dashboard() (keyed, base string) {
	u.tb.Helper()
	ui := u.startFor(time.Hour, "ui", "--no-browser")
	u.tb.Cleanup(func() {
		_ = ui.Process.Signal(syscall.SIGTERM)
		ui.wait()
	})
	address := regexp.MustCompile(`(http://\S+)/\?key=\w+\s`)
	testbed.Eventually(u.tb, "the dashboard's address", func() bool { return address.MatchString(ui.stdout.String()) })
	found := address.FindStringSubmatch(ui.stdout.String())
	return strings.TrimSpace(found[0]), found[1]
}
