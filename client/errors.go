package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// Errors about the broker itself.
var (
	// ErrUnavailable means that no broker answered, or that it went away in the middle of a call.
	ErrUnavailable = errors.New("the broker is not running")
	// ErrStopped means that the broker was told to stop during a watch. Jobs carry on without it.
	ErrStopped = errors.New("the broker was stopped")
)

// The types of problem that callers may want to tell apart.
const (
	ProblemInvalid   = "urn:berth:invalid"
	ProblemNoQueue   = "urn:berth:no-queue"
	ProblemOdds      = "urn:berth:short-odds"
	ProblemNotFound  = "urn:berth:not-found"
	ProblemSignIn    = "urn:berth:sign-in"
	ProblemForbidden = "urn:berth:forbidden"
	ProblemTooLarge  = "urn:berth:too-large"
	ProblemStopping  = "urn:berth:stopping"
	ProblemTooFast   = "urn:berth:too-fast"
)

// Error is a request that the broker turned down, as an RFC 9457 problem.
type Error struct {
	Type   string `json:"type"`
	Status int    `json:"status"`
	Detail string `json:"detail"`

	// With short odds, Probability is what they are, and Offers what can be had instead.
	Probability *float64 `json:"probability,omitempty"`
	Offers      []Offer  `json:"offers,omitzero"`
}

func (e *Error) Error() string { return e.Detail }

// classify tells a broker that is away from one that has said no.
func (e *Error) classify() error {
	switch {
	case e.Type == ProblemStopping:
		return ErrStopped
	case e.Status > http.StatusInternalServerError:
		return fmt.Errorf("%w: %s", ErrUnavailable, e.Detail)
	}
	return e
}

func unavailable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
