package pbs

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	pbscript "github.com/berth/berth/internal/format/pbs"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// Submit implements [site.Driver].
func (d *Driver) Submit(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	info, err := d.Link.Info(ctx)
	if err != nil {
		return model.Handle{}, err
	}
	begin, err := d.Begin(ctx, bid)
	if err != nil {
		return model.Handle{}, err
	}
	request := command.Request(bid, spec)
	options, err := resources(request, bid.Target)
	if err != nil {
		return model.Handle{}, err
	}
	env, queue := d.Submitter(info, spec), cmp.Or(bid.Target.Reservation, bid.Target.Queue.Partition)
	if bid.Reserve {
		if queue, err = d.reserve(ctx, bid, request); err != nil {
			return model.Handle{}, err
		}
	} else if !begin.IsZero() {
		options, env = append(options, "-a", command.Stamp(begin)), command.InUTC(env)
	}
	if account := bid.Target.Queue.Account; account != "" {
		options = append(options, "-A", account)
	}

	// -f leaves no daemon on the login node, and an empty -C takes no line of the pilot's script for a directive.
	// "-k oed" writes the log as it comes, where the node can.
	box := mailbox.Box(bid.Place.Folder)
	out, err := d.Runner.Submit(ctx, info, bid, env, slices.Concat(
		[]string{"qsub", "-q", queue, "-r", command.Rerun(spec), "-m", "n", "-k", "oed"}, options,
		command.Arguments(spec.Script.DirectivesFor(model.DialectPBS)), d.Site.AddOptions,
		[]string{"-f", "-C", "", "-N", bid.Tag, "-V", "-S", "/bin/bash", "-j", "oe", "-o", command.Log(bid), box.Path(mailbox.PilotScript)},
	), failures.Classify)
	if err != nil {
		if bid.Reserve && model.AsFault(err).IsRefusal() {
			_ = d.Unreserve(ctx, bid) // the bid's tidying tries again
		}
		return model.Handle{}, err
	}
	return command.ReadHandle("qsub", out.Stdout, jobID)
}

var jobID = regexp.MustCompile(`(?m)^[ \t]*(\d+\.[A-Za-z][\w.-]*)[ \t\r]*$`)

// resources returns the options that ask for a request, which qsub and pbs_rsub both take.
func resources(r model.Request, t model.Target) (options []string, err error) {
	all := pbscript.Resources(r)
	switch {
	case len(t.Exclude) > 0, len(t.Nodes) > 1, len(t.Nodes) == 1 && r.MinNodes() > 1:
		return nil, model.Faultf(model.FaultImpossible, "PBS can't be kept off a list of nodes, or on one; name one node, or none")
	case len(t.Nodes) == 1:
		all[0] = strings.ReplaceAll(all[0], ":ncpus=", ":host="+t.Nodes[0]+":ncpus=")
	}
	for _, resource := range all {
		options = append(options, "-l", resource)
	}
	return options, nil
}

var failures = command.Failures{
	command.When(model.FaultOther, `cannot connect|communication failure|end of file|timed out|protocol (error|failure)|premature end`),
	command.When(model.FaultBusy, `would exceed|Maximum number of jobs|Queue is not enabled`),
	command.When(model.FaultImpossible, `violates queue|exceeds queue resource|Unknown (queue|resource)|Illegal|Resource invalid|Bad UID|`+
		`Unauthorized Request|Access to queue is denied|invalid option|usage:`),
	command.When(model.FaultRefused, `rejected|aborting job submission`),
}
