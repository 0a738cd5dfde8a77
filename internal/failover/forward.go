package failover

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tether"
)

var errMisdirected = errors.New("it does not lead")

// upstream is the way to a leader, for as long as it leads.
type upstream struct {
	store.Leader
	leads  context.Context
	depose func()
	// A request that changes something gets a fresh connection. If none can be made, it has surely not been
	// carried out, and can go to the next leader.
	pooled, fresh *http.Transport
}

func newUpstream(leader store.Leader) *upstream {
	u := &upstream{Leader: leader}
	u.leads, u.depose = context.WithCancel(context.Background())
	u.pooled = &http.Transport{
		DialContext: (&net.Dialer{Timeout: leaseLife}).DialContext, TLSClientConfig: tether.Pinned(leader.Pin), TLSHandshakeTimeout: leaseLife,
		ExpectContinueTimeout: patience, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 64, DisableCompression: true,
	}
	u.fresh = u.pooled.Clone()
	u.fresh.DisableKeepAlives = true
	return u
}

func (u *upstream) close() {
	u.depose()
	u.pooled.CloseIdleConnections()
}

// forward answers with the leader's answer, or tells why the request should be tried again.
func (u *upstream) forward(w http.ResponseWriter, r *http.Request) (why string) {
	target, err := url.Parse(u.URL)
	if err != nil || u.URL == "" {
		return "the leader does not listen on the network"
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(u.leads, cancel)()
	var connected atomic.Bool
	out := r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	body := &loan{from: r.Body}
	out.Body = body

	reads, transport := r.Method == http.MethodGet || r.Method == http.MethodHead, u.fresh
	if reads {
		transport = u.pooled
	}
	proxy := httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0), // a stream that is cut tells its reader
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(target)
			p.Out.Host = r.Host
			p.Out.Header.Set(forwardedHeader, u.Holder+" "+r.RemoteAddr)
			if p.Out.Body != nil {
				p.Out.Header.Set("Expect", "100-continue") // so that it is still unread after a refusal
			}
		},
		ModifyResponse: func(answer *http.Response) error {
			if answer.StatusCode == http.StatusMisdirectedRequest {
				return errMisdirected
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if body.recall() && (reads || !connected.Load() || errors.Is(err, errMisdirected)) {
				why = "the leader is out of reach: " + err.Error()
				return
			}
			refuse(w, http.StatusServiceUnavailable, "the leader went away, and may have carried out the request; a submission can be repeated with the same key")
		},
	}
	proxy.ServeHTTP(finalOnly{w}, out)
	return why
}

// loan is a request's body, lent to one try.
type loan struct {
	from  io.Reader
	state atomic.Int32
}

const (
	unread = iota
	begun
	recalled
)

func (l *loan) Read(p []byte) (int, error) {
	if l.state.CompareAndSwap(unread, begun); l.state.Load() == recalled {
		return 0, http.ErrBodyReadAfterClose
	}
	return l.from.Read(p)
}

func (*loan) Close() error { return nil }

// recall takes the body back, unless some of it is gone.
func (l *loan) recall() bool { return l.state.CompareAndSwap(unread, recalled) }

// finalOnly drops the leader's "100 Continue". A caller that wants one gets this server's.
type finalOnly struct{ http.ResponseWriter }

func (f finalOnly) WriteHeader(status int) {
	if status != http.StatusContinue {
		f.ResponseWriter.WriteHeader(status)
	}
}

func (f finalOnly) Unwrap() http.ResponseWriter { return f.ResponseWriter }
