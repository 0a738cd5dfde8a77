package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/store"
)

const (
	// auditPace is how often the trail is written, so that a request costs no commit of its own.
	auditPace = 250 * time.Millisecond
	// maxUnwritten bounds what waits for a store that is failing.
	maxUnwritten = 100_000
)

// Trail records who did what: each request that may change something, that was refused to its caller, or that
// read what is somebody else's. It has no bodies and no queries, and so no secrets.
type Trail struct {
	Store *store.Store
	Log   *slog.Logger

	mu        sync.Mutex
	unwritten []client.Act
	writing   sync.Mutex
}

type actKey struct{}

// Did adds what a request made, or whose it touched, to its line of the trail.
func Did(ctx context.Context, subject string) {
	if act, ok := ctx.Value(actKey{}).(*client.Act); ok {
		act.Subject = strings.TrimPrefix(act.Subject+", "+subject, ", ")
	}
}

// Record stands outside the gate, so that it sees refusals too.
func (t *Trail) Record(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		act := &client.Act{At: time.Now().UTC(), From: r.RemoteAddr, Method: fmt.Sprintf("%.10s", r.Method), Path: fmt.Sprintf("%.200s", r.URL.EscapedPath())}
		if !strings.Contains(act.From, ":") {
			act.From = "socket"
		}
		next.ServeHTTP(&witness{w, t, act}, r.WithContext(context.WithValue(r.Context(), actKey{}, act)))
	})
}

// witness adds an act to the trail as its answer begins, which for a stream is long before its end.
type witness struct {
	http.ResponseWriter
	trail *Trail
	act   *client.Act
}

func (w *witness) WriteHeader(status int) {
	if a := w.act; a.Status == 0 && status >= http.StatusOK {
		a.Status = status
		reads := a.Method == http.MethodGet || a.Method == http.MethodHead
		if status != http.StatusTooManyRequests && (!reads || a.Subject != "" || status == http.StatusUnauthorized || status == http.StatusForbidden) {
			w.trail.add(*a)
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *witness) Write(p []byte) (int, error) {
	if w.act.Status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	return w.ResponseWriter.Write(p)
}

func (w *witness) Flush()                      { _ = http.NewResponseController(w.ResponseWriter).Flush() }
func (w *witness) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (t *Trail) add(acts ...client.Act) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.unwritten) == 0 {
		time.AfterFunc(auditPace, func() { _ = t.Flush(context.Background()) })
	}
	if len(t.unwritten) < maxUnwritten {
		t.unwritten = append(t.unwritten, acts...)
	}
}

// Flush writes what has been recorded. If the store is away for now that is kept, and otherwise it goes to the log.
func (t *Trail) Flush(ctx context.Context) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	t.mu.Lock()
	acts := t.unwritten
	t.unwritten = nil
	t.mu.Unlock()
	if len(acts) == 0 {
		return nil
	}
	err := t.Store.AddActs(ctx, acts)
	if store.Passing(err) && !errors.Is(err, store.ErrDeposed) {
		t.add(acts...)
	} else if err != nil {
		for _, a := range acts {
			t.Log.Warn("audit", "user", a.User, "from", a.From, "method", a.Method, "path", a.Path, "status", a.Status, "subject", a.Subject)
		}
	}
	return err
}
