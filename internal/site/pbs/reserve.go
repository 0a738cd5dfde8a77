package pbs

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

const (
	// reservationLead keeps a reservation's start in the future until the scheduler has seen it.
	reservationLead = 15 * time.Second
	// reservationMargin is how much longer a reservation is than its job, which must fit in what is left of it.
	reservationMargin = 2 * time.Minute
)

var confirmed = regexp.MustCompile(`(?m)^(R\d+)\S* CONFIRMED\b`)

// reserve makes a bid's reservation and returns its queue, or leaves none.
func (d *Driver) reserve(ctx context.Context, bid *model.Bid, request model.Request) (string, error) {
	length := request.Time
	if length == 0 || length == model.Unlimited {
		return "", command.ErrEndless
	}
	request.Time = 0
	options, err := resources(request, bid.Target)
	if err != nil {
		return "", err
	}
	skew, err := d.Link.Skew(ctx)
	if err != nil {
		return "", err
	}
	begin := slices.MaxFunc([]time.Time{bid.Begin, d.Link.Now().Add(reservationLead)}, time.Time.Compare).Add(skew)
	// With a negative -I, the server deletes a reservation that it has not confirmed in so many seconds.
	out, err := d.Run(ctx, command.SubmitTimeout, append([]string{
		"pbs_rsub", "-N", bid.Tag, "-R", command.Stamp(begin), "-D", model.FormatHMS(length + reservationMargin), "-m", "n", "-I", "-60",
	}, options...))
	if m := confirmed.FindStringSubmatch(out.Stdout); m != nil {
		return m[1], nil
	}
	_ = d.Unreserve(ctx, bid) // the bid's tidying tries again
	if err == nil {
		err = model.Faultf(model.FaultRefused, "pbs_rsub: %s", strings.TrimSpace(out.Stdout))
	}
	return "", failures.NoReservation(err)
}

// Unreserve implements [site.Reserver].
func (d *Driver) Unreserve(ctx context.Context, bid *model.Bid) error {
	text, err := d.Query(ctx, command.Timeout, "pbs_rstat", "-f")
	for _, r := range readReservations(text) {
		if r["Reserve_Name"].is(bid.Tag) {
			err = cmp.Or(err, d.remove(ctx, "pbs_rdel", string(r[idKey])))
		}
	}
	return err
}

const idKey = "Resv ID"

// readReservations reads "pbs_rstat -f". Its short form cuts ids and names off.
func readReservations(text string) (all []values) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if id, ok := strings.CutPrefix(line, idKey+": "); ok {
			all = append(all, values{idKey: value(id)})
		} else if key, v, ok := strings.Cut(line, " = "); ok && len(all) > 0 {
			all[len(all)-1][key] = value(v)
		}
	}
	return all
}

// usable returns the reservations that admit the user, by their queues, without those of bids.
func usable(all []values, me identity, skew time.Duration) (list []model.Reservation) {
	for _, r := range all {
		groups := string(r["Authorized_Groups"])
		if admits(string(r["Authorized_Users"]), me.user) && (groups == "" || admits(groups, me.groups...)) && model.FindTag(string(r["Reserve_Name"])) == "" {
			list = append(list, model.Reservation{
				Name: string(r["queue"]), From: command.OnOurClock(r["reserve_start"].time(), skew), Until: command.OnOurClock(r["reserve_end"].time(), skew),
			})
		}
	}
	return list
}
