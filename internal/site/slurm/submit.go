package slurm

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/hostlist"
	"github.com/berth/berth/internal/format/sbatch"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/site/command"
)

// submission is a bid on its way to sbatch.
type submission struct {
	*Driver
	info relay.Info
	bid  *model.Bid
	spec *model.Spec
}

// Submit implements [site.Driver].
func (d *Driver) Submit(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	info, err := d.Link.Info(ctx)
	if err != nil {
		return model.Handle{}, err
	}
	s := &submission{d, info, bid, spec}
	begin, err := d.Begin(ctx, bid)
	if err != nil {
		return model.Handle{}, err
	}

	var options []string
	if bid.Reserve {
		if err := s.reserve(ctx, begin); err != nil {
			return model.Handle{}, err
		}
		options = append(options, "--reservation="+bid.Tag)
	} else if !begin.IsZero() {
		options = append(options, "--begin="+instant(begin))
	}
	out, err := s.run(ctx, options...)
	if err != nil {
		if bid.Reserve && model.AsFault(err).IsRefusal() {
			_ = d.Unreserve(ctx, bid) // the bid's tidying tries again
		}
		return model.Handle{}, err
	}
	h, err := command.ReadHandle("sbatch", out.Stdout, proseID, parsableID)
	if err != nil {
		return h, err
	}
	if own := d.cluster.Load(); own != nil && h.Cluster == *own {
		h.Cluster = ""
	}
	return h, nil
}

// run runs sbatch for the bid, with more options.
func (s *submission) run(ctx context.Context, options ...string) (relay.Output, error) {
	env := s.Submitter(s.info, s.spec).Without("SBATCH_WAIT=", "SBATCH_ARRAY_INX=")
	argv := s.sbatch(s.bid, s.spec)
	return s.Runner.Submit(ctx, s.info, s.bid, env, slices.Insert(argv, len(argv)-1, options...), failures.Classify)
}

// instant returns a time, rounded up to the second, as Slurm's commands take it. Their other forms
// go through the local zone, where an hour comes twice a year.
func instant(t time.Time) string {
	return "uts" + strconv.FormatInt(t.Add(time.Second-1).Unix(), 10)
}

// sbatch returns the command that submits a bid. Options go on the command line and not into the
// script, so that no text of the user's can turn into a directive.
func (d *Driver) sbatch(bid *model.Bid, spec *model.Spec) []string {
	request := spec.Request
	request.Time = cmp.Or(bid.Time, request.Time)
	if spec.Hold && bid.Place.Apart { // the other nodes would not see its guests' folders
		request.Nodes, request.MaxNodes = 1, 0
	}
	options, comment := sbatch.Directives(request), bid.Tag
	if spec.Hold { // a guest's "scontrol requeue" would end the slot for all
		options = append(options, model.Directive{Name: "no-requeue"})
	}
	if s := spec.Script; s != nil {
		options = merge(options, s.DirectivesFor(model.DialectSlurm))
		comment = strings.TrimSpace(comment + " " + s.Comment)
	}
	t := bid.Target
	for _, option := range []model.Directive{
		{Name: "job-name", Value: spec.Name},
		{Name: "partition", Value: t.Queue.Partition},
		{Name: "account", Value: t.Queue.Account},
		{Name: "qos", Value: t.Queue.QOS},
		{Name: "reservation", Value: t.Reservation},
		{Name: "nodelist", Value: strings.Join(t.Nodes, ",")},
		{Name: "exclude", Value: hostlist.Compress(t.Exclude)},
	} {
		if option.Value != "" {
			options = append(options, option)
		}
	}

	argv := []string{"sbatch"}
	for _, option := range options {
		if !slices.Contains(d.Site.DropOptions, option.Name) {
			argv = append(argv, option.String())
		}
	}
	box := mailbox.Box(bid.Place.Folder)
	return slices.Concat(argv, d.Site.AddOptions, []string{
		"--parsable",
		"--comment=" + comment,
		"--output=" + strings.ReplaceAll(command.Log(bid), "%", "%%"),
		box.Path(mailbox.PilotScript),
	})
}

// merge adds a script's other directives to those of its request. Both may have a --gres.
func merge(options, more []model.Directive) []model.Directive {
	for _, d := range more {
		if i := slices.IndexFunc(options, func(o model.Directive) bool { return o.Name == "gres" }); i >= 0 && d.Name == "gres" {
			options[i].Value += "," + d.Value
		} else {
			options = append(options, d)
		}
	}
	return options
}

var (
	proseID    = regexp.MustCompile(`Submitted batch job (\d+)(?: on cluster ([\w.-]+))?`)
	parsableID = regexp.MustCompile(`(?m)^[ \t]*(\d+)(?:;([\w.-]+))?[ \t\r]*$`)
)

// noAnswer matches the complaints of a command that may or may not have had its effect.
var noAnswer = regexp.MustCompile(`(?i)timed out|gave no answer|zero bytes|unexpected message|connection (failure|reset)|(send|receive|shutdown) failure|Unable to contact|` +
	`authentication (error|credential)|insane message|incompatible versions`)

// failures sorts sbatch's complaints.
var failures = command.Failures{
	command.When(model.FaultOther, noAnswer.String()),
	command.When(model.FaultBusy, `(Max|Grp)Submit|temporarily (unable|unavailable)|queue full|Required partition not available|submissions? (is |are )?disabled`),
	command.When(model.FaultImpossible, `invalid|unrecognized option|is ambiguous|configuration is not available|can not be satisfied|`+
		`More processors requested|Per(Job|Node)|(QOS|Assoc)Min|not permitted|permission denied|mutually exclusive`),
	command.When(model.FaultRefused, `submission failed|cli_filter|not available`),
}
