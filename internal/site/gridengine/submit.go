package gridengine

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// reservationMargin is how much longer a reservation is than its job. By default Grid Engine ends the jobs
// a minute before their reservation, and the job needs a moment to start.
const reservationMargin = 2 * time.Minute

// Submit implements [site.Driver].
func (d *Driver) Submit(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	c, err := d.known(ctx)
	if err != nil {
		return model.Handle{}, command.Unsent(err)
	}
	info, err := d.Link.Info(ctx)
	if err != nil {
		return model.Handle{}, err
	}
	begin, err := d.Begin(ctx, bid)
	if err != nil {
		return model.Handle{}, err
	}
	if strings.Contains(command.Log(bid), ",") {
		return model.Handle{}, model.Faultf(model.FaultImpossible, "qsub can't write to a path with a comma; give the site another workdir than %s", info.Workdir)
	}
	options, err := c.resources(command.Request(bid, spec), bid.Target, spec)
	if err != nil {
		return model.Handle{}, err
	}

	reservation := bid.Target.Reservation
	if bid.Reserve {
		if reservation, err = d.reserve(ctx, bid, spec, begin, options); err != nil {
			return model.Handle{}, err
		}
	}
	env := d.Submitter(info, spec)
	if reservation != "" {
		options = append(options, "-ar", reservation)
	}
	if !begin.IsZero() && !bid.Reserve {
		options, env = append(options, "-a", command.Stamp(begin)), command.InUTC(env)
	}
	if project := bid.Target.Queue.Account; project != "" {
		options = append(options, "-P", project)
	}
	directives := spec.Script.DirectivesFor(model.DialectGridEngine)
	if slices.ContainsFunc(directives, func(o model.Directive) bool { return o.Name == "notify" || strings.HasPrefix(o.Value, "s_rt=") }) {
		env = env.With(warnedVariable + "=1")
	}

	// "-w e" refuses a job that could never start.
	out, err := d.Runner.Submit(ctx, info, bid, env, slices.Concat(
		[]string{"qsub", "-w", "e", "-r", command.Rerun(spec)}, options, command.Arguments(directives), d.Site.AddOptions,
		[]string{"-terse", "-N", bid.Tag, "-V", "-notify", "-j", "y", "-o", ":" + literal(command.Log(bid))}, launch(bid)), failures.Classify)
	if err != nil {
		if bid.Reserve && model.AsFault(err).IsRefusal() {
			_ = d.Unreserve(ctx, bid) // the bid's tidying tries again
		}
		return model.Handle{}, err
	}
	return command.ReadHandle("qsub", out.Stdout, proseID, terseID)
}

// launch returns the end of qsub's arguments, which says what to run and where. A script that is spooled
// may be given to a login shell, which resets the environment, so only nodes that can't read it get that.
func launch(bid *model.Bid) []string {
	script := mailbox.Box(bid.Place.Folder).Path(mailbox.PilotScript)
	if bid.Place.Apart {
		return []string{"-wd", "/", "-C", "", "-S", "/bin/bash", "-b", "n", script}
	}
	return []string{"-wd", literal(bid.Place.Dir), "-b", "y", "-shell", "no", "/bin/bash", script}
}

// literal keeps Grid Engine from taking a part of a path for a variable.
func literal(path string) string { return strings.ReplaceAll(path, "$", "$$") }

var (
	proseID       = regexp.MustCompile(`Your job (\d+) \(`)
	terseID       = regexp.MustCompile(`(?m)^[ \t]*(\d+)[ \t\r]*$`)
	reservationID = regexp.MustCompile(`Your advance reservation (\d+) has been granted`)
)

// reserve makes a bid's reservation and returns its number. Grid Engine grants all of it or nothing.
func (d *Driver) reserve(ctx context.Context, bid *model.Bid, spec *model.Spec, begin time.Time, options []string) (string, error) {
	length := cmp.Or(bid.Time, spec.Limit())
	if length == 0 {
		return "", command.ErrEndless
	}
	argv := slices.Concat([]string{"qrsub", "-N", bid.Tag, "-d", model.FormatHMS(length + reservationMargin)}, options)
	if !begin.IsZero() {
		argv = append(argv, "-a", command.Stamp(begin))
	}
	out, err := d.Run(ctx, command.SubmitTimeout, argv)
	if m := reservationID.FindStringSubmatch(out.Stdout); m != nil {
		return m[1], nil
	}
	_ = d.Unreserve(ctx, bid) // the bid's tidying tries again
	if err == nil {
		err = model.Faultf(model.FaultRefused, "%s", d.Complaint("qrsub", out))
	}
	return "", failures.NoReservation(err)
}

var failures = command.Failures{
	command.When(model.FaultOther, `commlib|unable to (send|contact)|got (send|read|select) error|timeout|timed out|failed receiving`),
	command.When(model.FaultBusy, `jobs? (are|is) allowed per|advance reservations are allowed`),
	command.When(model.FaultImpossible, `no suitable queue|unknown (queue|resource)|does not exist|invalid option|unknown option|no permission|`+
		`has no access|is no submit host|not allowed|must be in userset|duration of the advance|non requestable|resolve hostname`),
	command.When(model.FaultRefused, `Unable to run job|rejected|denied`),
}
