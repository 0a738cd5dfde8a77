package model

import (
	"errors"
	"fmt"
	"strings"
)

// ErrNotFound is wrapped by errors about a job, slot or site that does not exist.
var ErrNotFound = errors.New("not found")

// InvalidError is a mistake in what the user gave: a flag, a setting or a directive. Its message
// names the place and the remedy.
type InvalidError struct {
	File string // empty when the input came from no file
	Line int    // 0 when no line is to blame
	Msg  string
}

// Invalidf returns an *InvalidError that belongs to no file.
func Invalidf(format string, args ...any) error {
	return &InvalidError{Msg: fmt.Sprintf(format, args...)}
}

func (e *InvalidError) Error() string {
	switch {
	case e.File == "":
		return e.Msg
	case e.Line == 0:
		return e.File + ": " + e.Msg
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Msg)
}

// NoQueueError says that no queue can ever serve a request, with each queue's reason.
type NoQueueError struct {
	Verdicts []Verdict
	Slot     bool // the request is for a booked slot
}

func (e *NoQueueError) Error() string {
	width := 0
	for _, v := range e.Verdicts {
		width = max(width, len(v.Where()))
	}
	var b strings.Builder
	if e.Slot {
		b.WriteString("no queue can serve this slot")
	} else {
		b.WriteString("no queue can run this job")
	}
	for _, v := range e.Verdicts {
		detail := strings.ReplaceAll(v.Detail, "\n", "\n"+strings.Repeat(" ", width+4))
		fmt.Fprintf(&b, "\n  %-*s  %s", width, v.Where(), detail)
	}
	return b.String()
}

// FaultKind sorts the ways in which a call on a site fails, by what the broker should do next.
type FaultKind string

const (
	// FaultUnreachable means that the link is down. Nothing can be done at the site until it is back.
	FaultUnreachable FaultKind = "unreachable"
	// FaultNeedsLogin means that the link is down until a person logs in.
	FaultNeedsLogin FaultKind = "needs-login"
	// FaultAdrift means that one allocation is out of reach for now, at a site where each has its own link.
	FaultAdrift FaultKind = "adrift"
	// FaultBusy means that the site said no for now, as at a submit limit.
	FaultBusy FaultKind = "busy"
	// FaultRefused means that the site said no, and it is unclear whether it always will.
	FaultRefused FaultKind = "refused"
	// FaultImpossible means that the site will never take this request.
	FaultImpossible FaultKind = "impossible"
	// FaultVanished means that the bid's folder is gone.
	FaultVanished FaultKind = "vanished"
	// FaultOther is any other failure. The call may or may not have had its effect.
	FaultOther FaultKind = "other"
)

// Fault is a failed call on a site.
type Fault struct {
	Kind FaultKind
	Msg  string
}

// Faultf returns a *Fault.
func Faultf(kind FaultKind, format string, args ...any) error {
	return &Fault{Kind: kind, Msg: fmt.Sprintf(format, args...)}
}

func (f *Fault) Error() string { return f.Msg }

// CutsLink reports whether the site is out of reach altogether.
func (f *Fault) CutsLink() bool { return f.Kind == FaultUnreachable || f.Kind == FaultNeedsLogin }

// IsRefusal reports whether the site certainly did nothing.
func (f *Fault) IsRefusal() bool {
	return f.Kind == FaultBusy || f.Kind == FaultRefused || f.Kind == FaultImpossible
}

// AsFault returns err as a fault with err's whole message, or nil for nil.
func AsFault(err error) *Fault {
	if err == nil {
		return nil
	}
	kind := FaultOther
	if f, ok := errors.AsType[*Fault](err); ok {
		kind = f.Kind
	}
	return &Fault{Kind: kind, Msg: err.Error()}
}
