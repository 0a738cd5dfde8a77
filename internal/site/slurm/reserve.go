package slurm

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/sbatch"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// purgeAfter has Slurm remove a reservation that has begun and has had no job for so long.
const purgeAfter = "00:02:00"

// reserve makes the reservation of a submission, or leaves none. begin is zero for now.
//
// A reservation can't be asked for in a job's terms, so sbatch --test-only picks the nodes, and
// afterwards confirms that the job fits what was reserved.
func (s *submission) reserve(ctx context.Context, begin time.Time) error {
	length := cmp.Or(s.bid.Time, s.spec.Limit())
	if length == 0 {
		return command.ErrEndless
	}
	start := "now"
	if !begin.IsZero() {
		start = instant(begin)
	}
	need, err := s.survey(ctx, "--begin="+start)
	if err != nil {
		return noReservation(err)
	}
	var first error // the later ways are only fallbacks
	for _, size := range need.sizes(s.spec.Request.Features) {
		_, err = s.Query(ctx, command.Timeout, slices.Concat([]string{
			"scontrol", "create", "reservation", "ReservationName=" + s.bid.Tag, "Users=" + strconv.Itoa(s.info.UID),
			"PartitionName=" + need.partition, "StartTime=" + start, "Duration=" + sbatch.FormatTime(length), "Flags=PURGE_COMP=" + purgeAfter,
		}, size)...)
		if err == nil {
			if err = s.confirm(ctx, need, start); err == nil {
				return nil
			}
		} else if noSuchForm.MatchString(err.Error()) {
			continue
		}
		if first = cmp.Or(first, err); s.Unreserve(ctx, s.bid) != nil { // the bid's tidying tries again
			break
		}
	}
	return noReservation(cmp.Or(first, err))
}

// noSuchForm matches scontrol's complaint of a size that its release does not take. It has asked for nothing.
var noSuchForm = regexp.MustCompile(`CoreCnt is no longer valid|Unknown parameter`)

// noReservation returns a refusal, since nothing has been queued, unless the link is to blame.
func noReservation(err error) error {
	f := model.AsFault(err)
	switch {
	case f.CutsLink():
		return err
	case f.Kind == model.FaultBusy:
	case noAnswer.MatchString(f.Msg):
		f.Kind = model.FaultRefused
	default:
		f.Kind = model.FaultImpossible
	}
	why, _, _ := strings.Cut(f.Msg, "; Note, unless") // a hint that has no bearing here
	return model.Faultf(f.Kind, "no reservation could be made: %s", why)
}

// confirm reads the reservation back, because Slurm 22.05 makes a smaller one without a word.
func (s *submission) confirm(ctx context.Context, need footprint, start string) error {
	text, err := s.Query(ctx, command.Timeout, "scontrol", "--oneliner", "show", "reservation", s.bid.Tag)
	if err != nil {
		return err
	}
	cpus := 0
	for _, r := range records(text, "ReservationName") {
		count, _, _ := strings.Cut(strings.TrimPrefix(r["TRES"], "cpu="), ",")
		cpus = max(integer(count), integer(r["CoreCnt"])*need.threads()) // under CR_CPU, 24.11 counts a core as one CPU
	}
	if cpus < need.cpus {
		return fmt.Errorf("only %d of its %s were free", cpus, model.Count(need.cpus, "core"))
	}
	if _, err := s.run(ctx, "--test-only", "--begin="+start, "--reservation="+s.bid.Tag); err != nil {
		return fmt.Errorf("the job does not fit the cores that were free: %w", err)
	}
	return nil
}

// Unreserve implements [site.Reserver].
func (d *Driver) Unreserve(ctx context.Context, bid *model.Bid) error {
	_, err := d.Query(ctx, command.Timeout, "scontrol", "delete", "ReservationName="+bid.Tag)
	if err == nil || noAnswer.MatchString(err.Error()) {
		return err
	}
	// A user who may not delete reservations is told so even of one that was never made.
	text, showErr := d.Query(ctx, command.Timeout, "scontrol", "--oneliner", "show", "reservation")
	if showErr == nil && !strings.Contains(text, "ReservationName="+bid.Tag+" ") {
		return nil
	}
	return err
}
