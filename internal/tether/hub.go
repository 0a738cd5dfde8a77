package tether

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// Route is the path under which a [Hub] answers.
const Route = "/api/v1/pilots/"

// Door is how tethers reach a broker. The zero Door is that of one that does not listen.
type Door struct {
	URL string // https://host:port, as the compute nodes reach it
	Pin string
}

// Hub is what outlives the couriers of one broker: their records, and the route that tethers call.
type Hub struct {
	Dir  string // for the records
	Door Door

	// mu also orders the records' writes, so that a courier that has ended can't undo what the next has read.
	mu       sync.Mutex
	couriers map[string]*Courier // by site
}

// Handler answers under [Route].
func (h *Hub) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+Route+"{tag}", h.admitted(func(w http.ResponseWriter, r *http.Request, c *Courier, a *allocation) {
		ws, err := websocket.Accept(w, r, nil)
		if err != nil {
			return // it has been answered
		}
		s := newStream(ws)
		defer s.Close()
		a.complain(c.attach(a, s, s))
	}))
	mux.HandleFunc("GET "+Route+"{tag}/berth/{machine}", h.admitted(func(w http.ResponseWriter, r *http.Request, c *Courier, a *allocation) {
		binary, err := c.Shared.Binaries.For("Linux " + r.PathValue("machine"))
		if err != nil {
			a.complain(err)
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", time.Time{}, binary.Open())
	}))
	return mux
}

// admitted lets through the requests that have the token of the bid that they name.
func (h *Hub) admitted(next func(http.ResponseWriter, *http.Request, *Courier, *allocation)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch c, a := h.find(r.PathValue("tag")); {
		case a == nil || subtle.ConstantTimeCompare([]byte(hash(token)), []byte(a.read().Token)) != 1:
			http.Error(w, errRefused.Error(), http.StatusUnauthorized)
		case a.ctx.Err() != nil:
			http.Error(w, "the broker is starting again", http.StatusServiceUnavailable)
		default:
			next(w, r, c, a)
		}
	}
}

func (h *Hub) find(tag string) (*Courier, *allocation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.couriers {
		if a := c.allocation(tag); a != nil {
			return c, a
		}
	}
	return nil, nil
}

func hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}
