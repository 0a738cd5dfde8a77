package failover

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/store"
)

const (
	// patience is how long a request waits for a leader.
	patience = 15 * time.Second
	// retryAfter is the pause before a request that could not be served is tried again.
	retryAfter = 100 * time.Millisecond

	// forwardedHeader holds the leader's secret, and the caller's address.
	forwardedHeader = "Berth-Forwarded"
)

// Service is what a leader serves.
type Service struct {
	Socket, Network http.Handler
	// Failure tells why nothing can be served for now, if so.
	Failure func() error
	Tenure  *Tenure // nil for a server that has its database to itself
}

// Switchboard hands each request to this server's service, or to the leader's. The zero value has neither.
type Switchboard struct {
	mu      sync.Mutex
	service *Service
	leader  *upstream
}

// Serve makes this server the one that answers, or with nil no longer.
func (s *Switchboard) Serve(service *Service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.service = service
}

// Follow forwards to a leader, and cuts off what is under way at the one before, which may never answer.
func (s *Switchboard) Follow(leader store.Leader) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leader != nil {
		s.leader.close()
	}
	if s.leader = nil; leader.Holder != "" {
		s.leader = newUpstream(leader)
	}
}

func (s *Switchboard) state() (*Service, *upstream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.service != nil && (s.service.Tenure == nil || s.service.Tenure.Held()) {
		return s.service, nil
	}
	return nil, s.leader
}

// Role returns this server's service if it leads, and otherwise the URL of the leader if one is known.
func (s *Switchboard) Role() (service *Service, leader string) {
	service, other := s.state()
	if other != nil {
		leader = other.URL
	}
	return service, leader
}

// Network serves a request from the network.
func (s *Switchboard) Network(w http.ResponseWriter, r *http.Request) {
	secret, caller, forwarded := strings.Cut(r.Header.Get(forwardedHeader), " ")
	persist(w, r, func() (why string) {
		service, leader := s.state()
		switch {
		case forwarded && (service == nil || !service.knows(secret)):
			// It is never passed on, so there is no loop. Its sender tries again.
			w.Header().Set("Connection", "close")
			refuse(w, http.StatusMisdirectedRequest, "this server does not lead")
			return ""
		case service != nil:
			if forwarded {
				r.RemoteAddr = caller
			}
			return service.answer(service.Network, w, r)
		case leader != nil:
			return leader.forward(w, r)
		}
		return "no server leads"
	})
}

// Socket serves a request from the Unix socket. That is not forwarded: it has no credentials, and its paths
// are this machine's.
func (s *Switchboard) Socket(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	persist(w, r, func() (why string) {
		service, leader := s.state()
		switch {
		case service != nil:
			return service.answer(service.Socket, w, r)
		case leader == nil:
			return "no server leads"
		case time.Since(began) < leaseLife+2*pace: // the lease may be that of this server's last life
			return "another server leads"
		}
		refuse(w, http.StatusMisdirectedRequest, strings.TrimSpace("this server stands by; run the command on the leader's machine, or set BERTH_SERVER to the leader "+leader.URL))
		return ""
	})
}

func (s *Service) knows(secret string) bool {
	return s.Tenure != nil && subtle.ConstantTimeCompare([]byte(secret), []byte(s.Tenure.Holder)) == 1
}

func (s *Service) answer(h http.Handler, w http.ResponseWriter, r *http.Request) (why string) {
	// A database that others share is one that restarts, and is worth waiting for, unless it needs a person.
	if err := s.Failure(); err != nil && s.Tenure != nil && !errors.As(err, new(*store.Error)) {
		return "the database does not answer"
	}
	h.ServeHTTP(w, r)
	return ""
}

// persist calls try until it has answered, which it tells by giving no reason why not.
func persist(w http.ResponseWriter, r *http.Request, try func() (why string)) {
	why := try()
	if why == "" {
		return
	}
	waiting, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	for ; why != ""; why = try() {
		select {
		case <-time.After(retryAfter):
		case <-waiting.Done():
			refuse(w, http.StatusServiceUnavailable, why+"; try again")
			return
		}
	}
}

func refuse(w http.ResponseWriter, status int, detail string) {
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	auth.Problem(w, status, "", detail)
}
