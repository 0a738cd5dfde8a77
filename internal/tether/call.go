package tether

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/coder/websocket"

	"github.com/berth/berth/internal/plan"
)

// redial paces the tries at getting a stream, from either end.
var redial = plan.Backoff{First: 100 * time.Millisecond, Most: 5 * time.Second}

// callTimeout bounds the opening of a connection.
const callTimeout = 20 * time.Second

var errRefused = errors.New("the broker does not know this bid, or its token")

// Pinned trusts only the server whose key has that [Pin].
func Pinned(pin string) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, // the pin says more than a name and an authority would
		VerifyConnection: func(s tls.ConnectionState) error {
			if Pin(s.PeerCertificates[0]) != pin {
				return ErrOtherKey
			}
			return nil
		},
	}
}

// ErrOtherKey means that a server is not the one that was pinned.
var ErrOtherKey = errors.New("the server's key is not that of the broker that was expected")

// keepCalling serves the broker over one connection after another, until it wants nothing more.
func (t *tether) keepCalling() {
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: Pinned(t.Pin)}}
	for failures := 1; ; failures++ {
		began := time.Now()
		err := t.call(client)
		if errors.Is(err, errRefused) {
			fmt.Fprintln(os.Stderr, "berth tether:", err)
			t.release()
		}
		t.mu.Lock()
		t.trouble = err
		t.mu.Unlock()
		if time.Since(began) > redial.Most {
			failures = 1
		}
		if !pause(t.released, redial.After(failures)) {
			return
		}
	}
}

func (t *tether) call(client *http.Client) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	//nolint:bodyclose // the library does
	ws, reply, err := websocket.Dial(ctx, t.URL, &websocket.DialOptions{
		HTTPClient: client, HTTPHeader: http.Header{"Authorization": {"Bearer " + t.Token}},
	})
	if err != nil && reply != nil && reply.StatusCode == http.StatusUnauthorized {
		return errRefused
	} else if err != nil {
		return err
	}
	return t.serve(newStream(ws))
}

// stream is the bytes of a WebSocket. Closing it does not wait for a peer that may be gone.
type stream struct {
	net.Conn
	ws *websocket.Conn
}

func newStream(ws *websocket.Conn) stream {
	return stream{websocket.NetConn(context.Background(), ws, websocket.MessageBinary), ws}
}

func (s stream) Close() error { return s.ws.CloseNow() }

// pause waits, and reports whether ctx has lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
