package command

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// What PBS and Grid Engine have in common, since both follow POSIX's qsub.

// UTC is the variable that has a command read and print times in UTC. They have no form with a zone, and
// in the local one an hour comes twice a year.
const UTC = "TZ=UTC0"

// zoneVariable carries the submitter's TZ past a qsub that ran in UTC: "=" and its value, or "-" for none.
const zoneVariable = "BERTH_TZ"

// InUTC returns env for a qsub that is given a [Stamp]. The pilot undoes it with [RestoreZone].
func InUTC(env platform.Env) platform.Env {
	own := "-"
	if zone := env.Get("TZ"); zone != "" {
		own = "=" + zone
	}
	return env.With(zoneVariable+"="+own, UTC)
}

// RestoreZone gives this process the zone that its job was submitted with.
func RestoreZone() {
	if zone, had := strings.CutPrefix(os.Getenv(zoneVariable), "="); had {
		os.Setenv("TZ", zone)
	} else if zone != "" {
		os.Unsetenv("TZ")
	}
	os.Unsetenv(zoneVariable)
}

// Stamp returns a time in UTC, rounded up to the second, as the commands take it.
func Stamp(t time.Time) string { return t.Add(time.Second - 1).UTC().Format("200601021504.05") }

// Request returns what a bid asks for. A slot is kept to one node; see [model.Description.OneNodeSlots].
func Request(bid *model.Bid, spec *model.Spec) model.Request {
	r := spec.Request
	if r.Time = cmp.Or(bid.Time, r.Time); spec.Hold {
		r.Nodes, r.MaxNodes = r.MinNodes(), 0
	}
	return r
}

// Rerun returns the value of -r: whether the scheduler may start a bid again after a node's failure.
func Rerun(spec *model.Spec) string {
	if spec.Script != nil && spec.Script.Restartable && !spec.Hold {
		return "y"
	}
	return "n"
}

// Arguments returns a script's directives as those of qsub.
func Arguments(directives []model.Directive) (argv []string) {
	for _, d := range directives {
		if argv = append(argv, "-"+d.Name); d.Value != "" {
			argv = append(argv, d.Value)
		}
	}
	return argv
}
