// Package command runs a batch scheduler's own commands, here or over ssh. The drivers share it.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
)

// How long a scheduler may take to answer a question, and to take a submission.
const (
	Timeout       = time.Minute
	SubmitTimeout = 2 * time.Minute
)

// Manners is how one kind of scheduler's commands must be called. Its lists of variables hold prefixes.
type Manners struct {
	// Inherited are the variables of a job that the broker, or a submitter, may have been started in. The
	// commands would take them for options. Locators are the names of those that say where the cluster is,
	// which stay.
	Inherited, Locators []string
	// Preferences are the variables by which people filter and format the output. Queries get Format instead.
	Preferences, Format []string
	// Talkative is set if errors may come on stdout.
	Talkative bool
}

// Runner runs the commands of one site.
type Runner struct {
	Site config.Site
	Link *link.Link
	Manners
}

// Environment returns the environment of the scheduler's commands.
func (r *Runner) Environment(info relay.Info) platform.Env {
	if r.Link.Here() {
		return r.cleanse(info.Env, info.Env)
	}
	return info.Env.With(r.Site.Environ()...)
}

func (r *Runner) cleanse(env, own platform.Env) platform.Env {
	env = env.Without(r.Inherited...).Without("BERTH_TASK_ID=")
	for _, name := range r.Locators {
		if value := own.Get(name); value != "" {
			env = env.With(name + "=" + value)
		}
	}
	return env.With(r.Site.Environ()...)
}

// Submitter returns the environment in which a job is submitted. On this machine the submitter's travels,
// but must not send the job to another cluster than the other commands go to.
func (r *Runner) Submitter(info relay.Info, spec *model.Spec) platform.Env {
	own := r.Environment(info)
	if r.Link.Here() && len(spec.SubmitEnv) > 0 {
		return r.cleanse(spec.SubmitEnv, own)
	}
	return own
}

// Query runs a command, and returns its output if it succeeds.
func (r *Runner) Query(ctx context.Context, timeout time.Duration, argv ...string) (string, error) {
	out, err := r.Run(ctx, timeout, argv)
	return out.Stdout, err
}

// Run runs a command. If that exits with a failure, the error is its complaint.
func (r *Runner) Run(ctx context.Context, timeout time.Duration, argv []string) (relay.Output, error) {
	info, err := r.Link.Info(ctx)
	if err != nil {
		return relay.Output{}, err
	}
	env := r.Environment(info).Without(r.Preferences...).With("LC_ALL=C").With(r.Format...)
	out, err := relay.Exec.Call(ctx, r.Link, relay.Command{Argv: argv, Env: env, Path: env.Get("PATH"), Timeout: timeout})
	if err == nil && out.Code != 0 {
		err = errors.New(r.Complaint(argv[0], out))
	}
	return out, err
}

// Submit runs the command that submits a bid, from the job's folder and in env. If that exits with a failure,
// classify says what kind of fault its complaint is.
func (r *Runner) Submit(ctx context.Context, info relay.Info, bid *model.Bid, env platform.Env, argv []string, classify func(string) model.FaultKind) (relay.Output, error) {
	dir := bid.Place.Dir
	if bid.Place.Apart { // the one folder that this host and the nodes both have
		dir = "/"
	}
	out, err := relay.Exec.Call(ctx, r.Link, relay.Command{
		Argv: argv, Dir: dir, Env: env.With("PWD=" + dir), Path: r.Environment(info).Get("PATH"), Timeout: SubmitTimeout,
	})
	if err == nil && out.Code != 0 {
		why := r.Complaint(argv[0], out)
		err = model.Faultf(classify(why), "%s", why)
	}
	return out, err
}

// Log returns the file to which a scheduler is to write what the bid's pilot prints. A node that can't open it
// would fail the bid.
func Log(bid *model.Bid) string {
	if bid.Place.Apart {
		return os.DevNull
	}
	return mailbox.Box(bid.Place.Folder).Path(mailbox.PilotLog)
}

// Complaint returns what a command that failed has to say, on one line.
func (m *Manners) Complaint(program string, out relay.Output) string {
	text := out.Stderr
	if m.Talkative {
		text = out.Stdout + "\n" + text
	}
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(line), program+": "), "error: ")
		if line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return fmt.Sprintf("%s failed with exit code %d", program, out.Code)
	}
	return program + ": " + strings.Join(lines[max(len(lines)-6, 0):], "; ")
}
