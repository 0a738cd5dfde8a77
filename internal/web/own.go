package web

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth/client"
)

// Own is a dashboard on this machine, which does all that its client may. Whoever has its URL gets in.
type Own struct {
	URL    string
	server *http.Server
	ticket atomic.Pointer[string]
}

// Open starts one on a loopback address. Its banner may be empty.
func Open(c *client.Client, address, banner string) (*Own, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	key, name := rand.Text(), "berth-key-"+port // the ports of a host share their cookies
	o := &Own{URL: "http://" + listener.Addr().String() + "/?key=" + key}
	right := func(shown string) bool { return subtle.ConstantTimeCompare([]byte(shown), []byte(key)) == 1 }
	mux := routes(func(w http.ResponseWriter, r *http.Request) *visit {
		v := newVisit(c, r)
		switch cookie, err := r.Cookie(name); {
		case right(r.URL.Query().Get("key")) || o.redeem(r.URL.Query().Get("key")):
			http.SetCookie(w, &http.Cookie{Name: name, Value: key, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
			http.Redirect(w, r, "/", http.StatusSeeOther)
		case err != nil || !right(cookie.Value):
			v.fail(w, &client.Error{Status: http.StatusForbidden, Detail: "open the whole address that berth printed, with its key"})
		default:
			v.Banner = banner
			return v
		}
		return nil
	})
	o.server = &http.Server{Handler: protect(mux), ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute}
	go o.server.Serve(listener) //nolint:errcheck // until it is closed
	return o, nil
}

// Ticket returns a URL that works once, for a command line, which others can see.
func (o *Own) Ticket() string {
	ticket := rand.Text()
	o.ticket.Store(&ticket)
	base, _, _ := strings.Cut(o.URL, "=")
	return base + "=" + ticket
}

func (o *Own) redeem(shown string) bool {
	ticket := o.ticket.Load()
	return ticket != nil && subtle.ConstantTimeCompare([]byte(shown), []byte(*ticket)) == 1 && o.ticket.CompareAndSwap(ticket, nil)
}

// Close stops serving.
func (o *Own) Close() error { return o.server.Close() }
