package htcondor

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	submitfile "github.com/berth/berth/internal/format/htcondor"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/site/command"
)

// The files that a submission adds to its bid's folder.
const (
	descriptionFile = "condor.sub"
	launcherFile    = "condor.sh"
)

// overtime is how long after its time a pilot that hangs is removed, on top of what it may spend idle.
const overtime = 5 * time.Minute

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
	_, err = relay.Add.Call(ctx, d.Link, relay.Addition{Box: mailbox.Box(bid.Place.Folder), Files: map[string][]byte{
		descriptionFile: []byte(d.description(bid, spec, begin)),
		launcherFile:    []byte(launcher(bid.Place, d.Submitter(info, spec))),
	}})
	if err != nil {
		return model.Handle{}, err
	}

	// From the bid's folder, the description needs no path, which HTCondor would search for macros.
	inFolder := *bid
	inFolder.Place = model.Place{Dir: bid.Place.Folder}
	argv := slices.Concat([]string{"condor_submit", "-terse"}, d.addOptions(), []string{descriptionFile})
	out, err := d.Runner.Submit(ctx, info, &inFolder, d.Environment(info), argv, failures.Classify)
	if err != nil {
		return model.Handle{}, err
	}
	return command.ReadHandle("condor_submit", out.Stdout, terseID)
}

var terseID = regexp.MustCompile(`(?m)^(\d+\.\d+) - \d+\.\d+\s*$`)

// addOptions returns the site's own. The settings have each in one item, and condor_submit wants two words.
func (d *Driver) addOptions() (words []string) {
	for _, option := range d.Site.AddOptions {
		words = append(words, strings.SplitN(option, "=", 2)...)
	}
	return words
}

// description returns the submit description. Berth's own lines come last, where they prevail.
func (d *Driver) description(bid *model.Bid, spec *model.Spec, begin time.Time) string {
	var lines, needs []string
	set := func(key, value string) { lines = append(lines, key+" = "+value) }
	// A pilot that is held once it has started has been stopped, and would stay in the queue for ever.
	removals := []string{fmt.Sprintf("(JobStatus == %d && NumJobStarts > 0)", held)}
	for _, o := range spec.Script.DirectivesFor(model.DialectHTCondor) {
		switch value := oneLine(o.Value); strings.ToLower(o.Name) {
		case "requirements":
			needs = append(needs, "("+value+")")
		case "periodic_remove":
			removals = append(removals, "("+value+")")
		default:
			set(o.Name, value)
		}
	}

	r := spec.Request
	for _, o := range submitfile.Resources(r) {
		set(o.Name, o.Value)
	}
	if r.Exclusive {
		set("request_cpus", fmt.Sprint("TARGET.TotalCpus ?: ", r.TotalCores()))
	}
	if r.Memory.Bytes == 0 && (r.Exclusive || r.Memory.Per == model.PerNode) {
		set("request_memory", "TARGET.TotalMemory ?: 1")
	}
	if account := bid.Target.Queue.Account; account != "" {
		set("accounting_group", plainText(account))
	}
	if nodes := bid.Target.Nodes; len(nodes) > 0 {
		needs = append(needs, among(nodes))
	}
	if nodes := bid.Target.Exclude; len(nodes) > 0 {
		needs = append(needs, "!"+among(nodes))
	}
	if !begin.IsZero() {
		// With deferral_time the job would take its slot early, and hold it idle.
		at := fmt.Sprint(begin.Add(time.Second - 1).Unix())
		set("MY.BerthBegin", at)
		needs = append(needs, "time() >= "+at)
	}
	if limit := cmp.Or(bid.Time, spec.Limit()); limit > 0 {
		set("MY.MaxRuntime", fmt.Sprint(int64((limit+time.Second-1)/time.Second))) // by which many pools route jobs
		most := limit + 2*d.Site.MaxIdle + overtime
		removals = append(removals, fmt.Sprintf("(JobStatus == %d && time() - EnteredCurrentStatus > %d)", running, int64(most/time.Second)))
	}
	if len(needs) > 0 {
		set("requirements", strings.Join(needs, " && "))
	}
	set("periodic_remove", strings.Join(removals, " || "))
	set("universe", "vanilla")
	if bid.Place.Apart { // the pilot's script needs no other file, and the pilot carries the job's
		set("executable", mailbox.PilotScript)
		set("error", mailbox.PilotLog)
		set("should_transfer_files", "YES")
		set("transfer_output_files", `""`)
	} else {
		set("executable", launcherFile)
		set("transfer_executable", "false")
		set("should_transfer_files", "NO")
	}
	set("MY.JobBatchName", quoted(spec.Name))
	set("MY.BerthTag", quoted(bid.Tag))
	return strings.Join(lines, "\n") + "\nqueue\n"
}

func among(nodes []string) string {
	return "stringListIMember(TARGET.Machine, " + quoted(strings.Join(nodes, ",")) + ")"
}

// oneLine keeps a value from starting another line, and from swallowing the next.
func oneLine(s string) string {
	return strings.TrimRight(strings.NewReplacer("\n", " ", "\r", " ").Replace(s), "\\ \t")
}

var special = regexp.MustCompile(`[$"\\\x00-\x1f\x7f]`)

// plainText replaces what could make a name a macro, an expression or another line. No escape would do:
// HTCondor expands macros when it reads the description, and again when the job is matched.
func plainText(s string) string { return special.ReplaceAllString(s, "_") }

func quoted(s string) string { return `"` + plainText(s) + `"` }

// slotVariables are set by HTCondor for the slot, and must not give way to the submitter's.
var slotVariables = []string{"TMPDIR=", "TMP=", "TEMP=", "CUDA_VISIBLE_DEVICES=", "NVIDIA_VISIBLE_DEVICES=", "GPU_DEVICE_ORDINAL=", "PWD="}

var shellName = regexp.MustCompile(`^[A-Za-z_]\w*=`)

// launcher returns the job's executable. It carries the environment, since many pools forbid getenv, and
// that would drop values of several lines.
func launcher(place model.Place, env platform.Env) string {
	box := mailbox.Box(place.Folder)
	var exports, others string
	for _, entry := range env.Without(slotVariables...).Distinct() {
		if shellName.MatchString(entry) {
			exports += "export " + platform.Quote(entry) + "\n"
		} else if strings.HasPrefix(entry, "BASH_FUNC_") { // such as "module"
			others += platform.Quote(entry) + " "
		}
	}
	// Some variables are read-only. If the folder is missing, the pilot says so.
	return fmt.Sprintf("#!/bin/bash\nexec >>%s 2>&1\n{ %scd %s; } 2>/dev/null\nexec /usr/bin/env %s/bin/bash %s\n",
		platform.Quote(box.Path(mailbox.PilotLog)), exports, platform.Quote(place.Dir), others, platform.Quote(box.Path(mailbox.PilotScript)))
}

// failures sorts condor_submit's complaints. A failed commit may have queued the job, unless it gives the pool's reason.
var failures = command.Failures{
	command.When(model.FaultBusy, `MAX_JOBS_(SUBMITTED|PER_OWNER)|would exceed`),
	command.When(model.FaultImpossible, `parse error|invalid|on Line \d+|not a valid|unknown (option|argument)`),
	command.When(model.FaultRefused, `submit.?requirement|permission denied|not allowed|disabled|authenticat|Can't find address|`+
		`Failed to connect to (local )?queue manager`),
}
