package intake

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/format/wsag"
	"github.com/berth/berth/internal/model"
)

func isOffer(in client.JobSpec) bool {
	return in.Script != nil && wsag.Is(in.Script.Name, in.Script.Content)
}

// offersJob reports whether an offer has something to run. One that can't be read is refused either way.
func offersJob(in client.JobSpec) bool {
	o, err := wsag.Read(in.Script.Name, in.Script.Content, time.UTC)
	return err != nil || len(o.Command) > 0
}

// takeOffer turns a request whose file is an offer into the flags that say the same. Those that were
// given override it. Any other request is left as it is.
func takeOffer(in *client.JobSpec, hold bool, settings config.Config, now time.Time) ([]string, error) {
	if !isOffer(*in) {
		return nil, nil
	}
	zone, err := Zone(in.Zone)
	if err != nil {
		return nil, err
	}
	file := in.Script.Name
	o, err := wsag.Read(file, in.Script.Content, zone)
	if err != nil {
		return nil, err
	}
	t := &offerTaker{Offer: o, in: in, file: file}
	switch runs := len(o.Command) > 0; {
	case !hold && !runs:
		return nil, &model.InvalidError{File: file, Msg: "this offer has no Executable, so it describes a slot: give it to berth book, and then use berth run --slot"}
	case !hold:
		in.Command, in.Env, in.Chdir = slices.Concat(o.Command, in.Command), slices.Concat(o.Env, in.Env), cmp.Or(in.Chdir, o.Chdir)
	case runs:
		t.tell("only its machines are booked; berth submit runs its Executable")
	}
	in.Script, in.Name, in.TimeS = nil, cmp.Or(in.Name, o.Name), cmp.Or(in.TimeS, o.Time.Seconds())
	in.Cores, in.Nodes, in.GPUs = cmp.Or(in.Cores, o.Cores), cmp.Or(in.Nodes, o.Nodes), cmp.Or(in.GPUs, o.GPUs)
	in.MemoryBytes, in.Exclusive = cmp.Or(in.MemoryBytes, o.Memory), in.Exclusive || o.Exclusive
	in.Security, in.OS = cmp.Or(in.Security, o.Security), cmp.Or(in.OS, o.OS)
	o.Notices = append(o.Notices, takeHosts(in, file, o.Hosts, settings)...)
	if err := t.takeTimes(hold, now); err != nil {
		return nil, err
	}
	t.takeGuarantees(settings.Strategy)
	return o.Notices, nil
}

type offerTaker struct {
	*wsag.Offer
	in   *client.JobSpec
	file string
}

func (t *offerTaker) tell(format string, args ...any) {
	t.Notices = append(t.Notices, t.file+": "+fmt.Sprintf(format, args...))
}

func (t *offerTaker) takeTimes(hold bool, now time.Time) error {
	in, start, end := t.in, t.Start, t.End
	length := time.Duration(min(in.TimeS, model.MaxDuration.Seconds()) * float64(time.Second))
	overridden := cmp.Or(timeFlag(*in), firstGiven(flag{"slot", in.Slot != ""}))
	timed := start.At != nil || end.At != nil
	fixed := start.At != nil && (end.At == nil || end.Value.Sub(start.Value) == length)
	switch {
	case t.Expires.At != nil && t.Expires.Value.Before(now):
		return t.Expires.At.Errorf("this offer expired at %s; give it a later ExpirationTime, or none", t.Expires.At.Text())
	case length == 0 && (hold || timed && overridden == "" || t.Price.At != nil && in.Slot == ""):
		return &model.InvalidError{File: t.file, Msg: "this offer needs a length: add a Duration, in minutes, or --time"}
	case !timed:
	case overridden != "":
		t.tell("its StartTime and EndTime are ignored, since %s is given", overridden)
	case fixed && start.Value.Before(now):
		return start.At.Errorf("the window is impossible: StartTime %s has passed; give a later one, or --at", start.At.Text())
	case fixed:
		in.At = start.Value
	case end.Value.Before(now.Add(length)):
		return end.At.Errorf("the window is impossible: EndTime %s has passed, or is less than %s away; give a later one, or --by", end.At.Text(), model.FormatDuration(length))
	default:
		if in.By = end.Value; start.Value.After(now) {
			in.NotBefore = start.Value
		}
	}
	finish := in.By
	if !in.At.IsZero() {
		finish = in.At.Add(length)
	}
	if t.Expires.At != nil && (finish.IsZero() || finish.After(t.Expires.Value)) {
		t.Notices = append(t.Notices, t.Expires.At.Notef("nothing ends at the ExpirationTime; only an EndTime sets a latest finish"))
	}
	return nil
}

func (t *offerTaker) takeGuarantees(strategy model.Strategy) {
	in := t.in
	switch {
	case t.Confidence.At == nil:
	case in.At.IsZero() && in.By.IsZero():
		t.Notices = append(t.Notices, t.Confidence.At.Notef("the confidence is left out, since there is no set time; add an EndTime, or --by"))
	default:
		in.Confidence = cmp.Or(in.Confidence, t.Confidence.Value)
	}
	switch {
	case t.Price.At == nil:
	case in.Slot != "":
		t.Notices = append(t.Notices, t.Price.At.Notef("the price is left out, since %s was paid for when it was booked", in.Slot))
	default:
		in.Budget = cmp.Or(in.Budget, t.Price.Value.String())
	}
	if p := t.Penalty; p.At != nil && p.Value != strategy.Penalty && (t.Price.At == nil || p.Value.On(t.Price.Value) != strategy.Penalty.On(t.Price.Value)) {
		t.Notices = append(t.Notices, p.At.Notef("the penalty %s is not honoured: Berth owes %s, as set under agreements in config.yaml", p.Value, strategy.Penalty))
	}
}
