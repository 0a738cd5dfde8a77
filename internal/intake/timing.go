package intake

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a zone's name means the same on a machine that has no list of them

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/sbatch"
	"github.com/berth/berth/internal/model"
)

// Zone returns the time zone of that name, or this machine's for none.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(cmp.Or(name, "Local"))
	if err != nil {
		return nil, model.Invalidf("--zone %q: no such time zone; want a name such as Europe/Oslo or UTC", name)
	}
	return zone, nil
}

// flag is a flag's name, and whether it was given.
type flag struct {
	name  string
	given bool
}

func firstGiven(flags ...flag) string {
	if i := slices.IndexFunc(flags, func(f flag) bool { return f.given }); i >= 0 {
		return "--" + flags[i].name
	}
	return ""
}

// timeFlag returns the first of the flags that state a time, or "".
func timeFlag(in client.JobSpec) string {
	return firstGiven(flag{"at", !in.At.IsZero()}, flag{"by", !in.By.IsZero()}, flag{"not-before", !in.NotBefore.IsZero()})
}

// contradiction finds flags that can't be given together.
func contradiction(in client.JobSpec) error {
	ofSlot := cmp.Or(timeFlag(in), firstGiven(
		flag{"every", in.EveryS != 0}, flag{"confidence", in.Confidence != 0}, flag{"best-effort", in.BestEffort},
		flag{"unattended", in.Unattended}, flag{"reservation", in.Reservation != ""}, flag{"policy", in.Policy != ""}))
	loose := firstGiven(flag{"by", !in.By.IsZero()}, flag{"not-before", !in.NotBefore.IsZero()})
	switch {
	case in.Slot != "" && ofSlot != "":
		return model.Invalidf("--slot with %s: a job in a slot has the slot's time and machines; give %[1]s to berth book", ofSlot)
	case !in.At.IsZero() && loose != "":
		return model.Invalidf("--at with %s: --at fixes the start; give one or the other", loose)
	case in.Attended && in.Unattended:
		return model.Invalidf("--attended with --unattended: give one or the other")
	case in.Unattended && in.WaitFor != "":
		return model.Invalidf("--unattended with --wait-for: only a running broker can see the path appear; give one or the other")
	}
	return nil
}

// takeScriptTimes makes a script's --begin and --deadline the job's own, unless flags state its time. As
// under sbatch, a deadline is tried for whatever its odds. A value that only Slurm can read stays a directive.
func takeScriptTimes(spec *model.Spec, in *client.JobSpec, now time.Time) (notices []string, err error) {
	if spec.Script == nil {
		return nil, nil
	}
	overridden := cmp.Or(timeFlag(*in), firstGiven(flag{"slot", in.Slot != ""}))
	spec.Script.Directives = slices.DeleteFunc(spec.Script.Directives, func(d model.Directive) bool {
		if d.Name != "begin" && d.Name != "deadline" {
			return false
		}
		t, bad := sbatch.ParseDate(d.Value, now)
		tell := func(what string) { notices = append(notices, fmt.Sprintf("%s: %s %s", in.Script.Name, d, what)) }
		switch {
		case overridden != "":
			tell("is ignored, since " + overridden + " is given")
		case d.Name == "deadline" && !spec.Hold && (spec.Array != nil || spec.Pool != ""):
			err = &model.InvalidError{File: in.Script.Name, Msg: fmt.Sprintf("%s: the pilots of an array or a pool have no set time; give --by to berth book, and use --slot", d)}
		case errors.Is(bad, sbatch.ErrDate), d.Name == "deadline" && spec.Limit() == 0:
			return false
		case bad != nil:
			err = &model.InvalidError{File: in.Script.Name, Msg: fmt.Sprintf("%s: %v", d, bad)}
		case d.Name == "deadline" && t.Before(now.Add(spec.Limit())):
			err = &model.InvalidError{File: in.Script.Name, Msg: fmt.Sprintf("%s is too soon for a job of %s; give a later one, or --by", d, model.FormatDuration(spec.Limit()))}
		case d.Name == "deadline":
			in.By, in.BestEffort = t, in.BestEffort || in.Confidence == 0
			tell("is taken as --by " + timeValue(t, now.Location()))
		case t.After(now):
			in.NotBefore = t
			tell("is taken as --not-before " + timeValue(t, now.Location()))
		}
		return true
	})
	return notices, err
}

// timeValue writes a time as a flag takes it in a shell.
func timeValue(t time.Time, zone *time.Location) string {
	t = t.In(zone)
	if _, err := model.WallClock(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), zone); err != nil {
		return t.Format(time.RFC3339)
	}
	return "'" + strings.TrimSuffix(t.Format(time.DateTime), ":00") + "'"
}

// window returns when a request of so long may start.
func window(in client.JobSpec, limit time.Duration, now time.Time) (w model.Window, err error) {
	zone := now.Location()
	for _, f := range []struct {
		name string
		t    time.Time
	}{{"at", in.At}, {"not-before", in.NotBefore}, {"by", in.By}} {
		switch {
		case f.t.IsZero():
		case f.t.Before(now):
			return w, model.Invalidf("--%s %s is in the past: it is now %s", f.name, timeValue(f.t, zone), now.Format(time.DateTime+" MST"))
		case f.t.Sub(now) > model.MaxDuration:
			return w, model.Invalidf("--%s %s is too far off: want at most %s from now", f.name, timeValue(f.t, zone), model.FormatDuration(model.MaxDuration))
		}
	}
	from, fromText := now, "now"
	if !in.NotBefore.IsZero() {
		from, fromText = in.NotBefore, "--not-before "+timeValue(in.NotBefore, zone)
	}
	switch {
	case in.At.IsZero() && in.By.IsZero():
		return model.Window{Earliest: in.NotBefore}, nil
	case limit == 0:
		return w, model.Invalidf("%s needs a time limit: add one such as --time 1h", timeFlag(in))
	case !in.At.IsZero():
		return model.Window{Earliest: in.At, Latest: in.At}, nil
	case in.By.Sub(from) < limit:
		return w, model.Invalidf("the window from %s to --by %s is shorter than --time %s: widen it, or ask for less time",
			fromText, timeValue(in.By, zone), model.FormatDuration(limit))
	}
	return model.Window{Earliest: in.NotBefore, Latest: in.By.Add(-limit)}, nil
}

// setTerms sets how a spec, whose window is known, is to be bid for.
func setTerms(spec *model.Spec, in client.JobSpec, strategy model.Strategy) error {
	timed := spec.Window.Timed()
	spec.Attended, spec.Reservation = in.Attended, in.Reservation
	if in.Policy != "" {
		among, kind := model.Policies, "without --at or --by"
		if timed {
			among, kind = model.TimedPolicies, "with a set time"
		}
		var err error
		if spec.Policy, err = model.ParsePolicy(in.Policy, among); err != nil {
			return model.Invalidf("--policy %q: %s, %v", in.Policy, kind, err)
		}
	}
	if needy := firstGiven(flag{"every", in.EveryS != 0}, flag{"confidence", in.Confidence != 0}); !timed && needy != "" {
		return model.Invalidf("%s needs a set time: add --at or --by", needy)
	}
	if !(in.Confidence >= 0 && in.Confidence < 1) {
		return model.Invalidf("--confidence %v: want a chance below 1, such as 0.95", in.Confidence)
	}
	if !timed {
		return nil
	}
	spec.Confidence, spec.BestEffort, spec.Unattended = cmp.Or(in.Confidence, strategy.Confidence), in.BestEffort, in.Unattended
	if in.EveryS == 0 {
		return nil
	}
	return setRepeat(spec, in)
}

func setRepeat(spec *model.Spec, in client.JobSpec) error {
	if !(in.EveryS >= model.MinEvery.Seconds() && in.EveryS <= model.MaxDuration.Seconds()) {
		return model.Invalidf("--every: want %s to %s", model.FormatDuration(model.MinEvery), model.FormatDuration(model.MaxDuration))
	}
	r := &model.Recurrence{Every: time.Duration(math.Round(in.EveryS)) * time.Second, Zone: cmp.Or(in.Zone, "Local"), First: spec.Window.Earliest}
	if spec.Repeat = r; !r.First.IsZero() {
		return nil
	}
	// With only deadlines, nothing else would keep all the occurrences from running today.
	if r.Every <= spec.Limit() {
		return model.Invalidf("--every %s with --by leaves a window shorter than --time %s: repeat it less often, or use --at",
			model.FormatDuration(r.Every), model.FormatDuration(spec.Limit()))
	}
	r.First, r.Finish, spec.Window.Earliest = spec.End(), true, spec.End().Add(-r.Every)
	return nil
}

// Difference says how an offer differs from the request: as flags to type, where flags can say it.
func Difference(in client.JobSpec, slot model.SlotOrder, offer model.Offer) string {
	// An accepted quote comes with no flags to vary.
	asked, offered, typed := slot.Parts[0], offer.Parts[0], in.SubmitDir != "" && !isVGDL(in)
	zone, err := Zone(in.Zone)
	switch was, is := asked.Request, offered.Request; {
	case offer.Change == model.LowerOdds:
		return "--confidence " + model.Percent(offered.Confidence)
	case offer.Change == model.Later && (!typed || err != nil):
		return model.FormatDuration(offered.Window.Latest.Sub(asked.Window.Latest)) + " later"
	case offer.Change == model.Later && offered.Window.Fixed():
		return "--at " + timeValue(offered.Window.Latest, zone)
	case offer.Change == model.Later && offered.Window.Earliest.IsZero():
		return "--by " + timeValue(offered.End(), zone)
	case offer.Change == model.Later:
		return fmt.Sprintf("--not-before %s --by %s", timeValue(offered.Window.Earliest, zone), timeValue(offered.End(), zone))
	case !typed:
		cores := 0
		for _, part := range offer.Parts {
			cores += part.Request.TotalCores()
		}
		return model.Count(cores, "core")
	case is.Nodes != was.Nodes:
		return fmt.Sprintf("--nodes %d --cores %d", is.Nodes, is.TotalCores())
	case is.Tasks != was.Tasks && (in.Tasks > 0 || in.Script != nil):
		return fmt.Sprintf("--ntasks %d --cores %d", is.Tasks, is.TotalCores())
	default:
		return fmt.Sprintf("--cores %d", is.TotalCores())
	}
}
