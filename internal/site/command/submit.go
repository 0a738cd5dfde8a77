package command

import (
	"context"
	"regexp"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
)

// Lag returns how long a file may take to show on another of a site's hosts: as long as NFS caches
// attributes by default, or else enough to cover a dying pilot.
func Lag(info relay.Info) time.Duration {
	if info.Filesystem != "" {
		return time.Minute
	}
	return time.Second
}

// Begin returns when a bid may start by the site's clock, or zero for at once.
func (r *Runner) Begin(ctx context.Context, bid *model.Bid) (time.Time, error) {
	if !bid.Begin.After(r.Link.Now()) {
		return time.Time{}, nil
	}
	skew, err := r.Link.Skew(ctx)
	return bid.Begin.Add(skew), err
}

// ReadHandle finds the job id in what a program, or a site's wrapper around it, printed. It goes by the first
// pattern that matches, whose groups are the id and maybe the cluster. If several lines could be it, none
// is taken: cancelling by a wrong id would end another of the user's jobs.
func ReadHandle(program, stdout string, patterns ...*regexp.Regexp) (model.Handle, error) {
	for _, pattern := range patterns {
		if found := pattern.FindAllStringSubmatch(stdout, -1); found != nil {
			if len(found) > 1 {
				break
			}
			return model.Handle{ID: found[0][1], Cluster: append(found[0], "")[2]}, nil
		}
	}
	return model.Handle{}, model.Faultf(model.FaultOther, "%s succeeded without a clear job id; looking for the bid by its tag", program)
}

// Failures sorts a scheduler's complaints. The first that matches decides, and a complaint that none
// matches leaves it unknown whether the command had its effect.
type Failures []Failure

// Failure is the complaints of one kind of fault.
type Failure struct {
	pattern *regexp.Regexp
	kind    model.FaultKind
}

// When returns the failure of the complaints that match a pattern, in any case.
func When(kind model.FaultKind, pattern string) Failure {
	return Failure{regexp.MustCompile("(?i)" + pattern), kind}
}

// Classify returns the kind of fault that a complaint is.
func (all Failures) Classify(complaint string) model.FaultKind {
	for _, f := range all {
		if f.pattern.MatchString(complaint) {
			return f.kind
		}
	}
	return model.FaultOther
}

// NoReservation returns the fault of a bid whose reservation failed with err.
func (all Failures) NoReservation(err error) error {
	f := model.AsFault(err)
	if f.CutsLink() {
		return err
	}
	return Unsent(model.Faultf(all.Classify(f.Msg), "no reservation could be made: %s", f.Msg))
}

// Unsent returns a refusal for a failure before anything was queued, unless the link is to blame.
func Unsent(err error) error {
	if f := model.AsFault(err); f.Kind == model.FaultOther {
		return model.Faultf(model.FaultRefused, "%s", f.Msg)
	}
	return err
}

// ErrEndless refuses a reservation for a job that could outlast any.
var ErrEndless = model.Faultf(model.FaultImpossible, "no reservation can be made for a job with no time limit")
