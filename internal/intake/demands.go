package intake

import (
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

var systemName = regexp.MustCompile(`^[a-z][a-z0-9._-]{0,63}$`)

// setDemands sets what a request asks of its site besides machines: trust, a system and a price.
func setDemands(spec *model.Spec, in client.JobSpec) error {
	spec.Security, spec.Prefer = in.Security, model.Preference(in.Prefer)
	if spec.OS = strings.ToLower(in.OS); spec.OS == "macos" {
		spec.OS = "darwin"
	}
	if err := setCriteria(spec, in); err != nil {
		return err
	}
	ofMoney := firstGiven(flag{"budget", in.Budget != ""}, flag{"prefer", in.Prefer != ""})
	switch {
	case in.Security < 0 || in.Security > model.MaxCount:
		return model.Invalidf("--security %d: want a level from 0 to %d", in.Security, model.MaxCount)
	case in.OS != "" && !systemName.MatchString(spec.OS):
		return model.Invalidf("--os %q: want the name of a system, such as linux or macos", in.OS)
	case in.Slot != "" && ofMoney != "":
		return model.Invalidf("--slot with %s: the slot's machines are chosen and paid for when it is booked; give %[1]s to berth book", ofMoney)
	case in.Pool != "" && in.Budget != "":
		return model.Invalidf("--pool with --budget: a pool's pilots are shared, and no one job pays for them; leave one out, or give the site an allowance")
	case in.Split && !spec.Hold:
		return model.Invalidf("--split is for a slot, and a job runs at one site: give it to berth book, and then use berth run --slot")
	case in.Budget == "":
		return nil
	}
	budget, err := model.ParseAmount(in.Budget)
	if spec.Budget = &budget; err != nil {
		return model.Invalidf("--budget %q: %v", in.Budget, err)
	}
	if !spec.Hold && spec.Limit() == 0 { // every slot has a length
		return model.Invalidf("--budget needs a time limit, to know the most that the job can cost: add one such as --time 1h")
	}
	return nil
}

// maxProperties bounds the capabilities that one job may ask for.
const maxProperties = 64

// setCriteria sets what a request requires and prefers of a queue.
func setCriteria(spec *model.Spec, in client.JobSpec) error {
	spec.Require, spec.Properties = in.Require, model.Capabilities(slices.Concat(spec.Properties, in.Properties)...)
	if !slices.Contains(model.Preferences, spec.Prefer) {
		spec.Prefer, spec.Favour = "", in.Prefer
	}
	return checkCriteria(spec)
}

func checkCriteria(spec *model.Spec) error {
	if len(spec.Properties)+len(spec.Wishes) > maxProperties {
		return model.Invalidf("--property: want at most %d", maxProperties)
	}
	if _, err := match.Compile(spec.Require, true); spec.Require != "" && err != nil {
		return model.Invalidf("--require %.200q: %v", spec.Require, err)
	}
	if _, err := match.Compile(spec.Favour, false); spec.Favour != "" && err != nil {
		return model.Invalidf("--prefer %.200q: want %s, %s or an expression, and as that: %v", spec.Favour, model.Cheapest, model.Soonest, err)
	}
	return nil
}

// splitOf returns how far a booking's width may be spread. Only a plain number of tasks can be shared out.
func splitOf(holder *model.Spec, in client.JobSpec) (model.Split, error) {
	var why string
	switch whole := firstGiven(flag{"nodes", in.Nodes != 0}, flag{"gpus", in.GPUs != 0}, flag{"exclusive", in.Exclusive}, flag{"reservation", in.Reservation != ""}); {
	case in.Script != nil:
		why = "with " + in.Script.Name + ": a file lays its slots out itself; give --cores or --ntasks instead"
	case whole != "":
		why = "with " + whole + ": only a width of --cores or --ntasks can be shared out; leave one out"
	case in.Unattended:
		why = "with --unattended: only a running broker can acquire several parts as a whole; leave one out"
	case holder.Request.Tasks == 0:
		why = "needs a width to share out: add --cores or --ntasks"
	case !holder.Window.Timed():
		why = "needs a set time, for the sites to sign for: add --at or --by"
	case in.Split:
		return model.SplitAnywhere, nil
	default:
		return model.SplitInGroup, nil
	}
	if in.Split {
		return "", model.Invalidf("--split %s", why)
	}
	return "", nil
}
