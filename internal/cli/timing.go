package cli

import (
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/intake"
	"github.com/berth/berth/internal/model"
)

// timing is the flags that say when. Times stay text until the zone is known.
type timing struct {
	at, by, notBefore string
	every             time.Duration
}

// timedFlags is requestFlags for the commands that take a time too.
func (a *app) timedFlags(cmd *cobra.Command) *request {
	r := a.requestFlags(cmd)
	f := cmd.Flags()
	f.Var(textValue("TIME", &r.at), "at", "start at this time, such as 10:00, '2027-01-05 10:00' or +90m")
	f.Var(textValue("TIME", &r.by), "by", "finish by this time")
	f.Var(textValue("TIME", &r.notBefore), "not-before", "start no sooner than this time")
	f.Var(durationValue(&r.every), "every", "repeat it so often, such as 1d")
	f.Var(textValue("NAME", &r.Zone), "zone", "the time zone of those times, such as Europe/Oslo (default: this machine's)")
	f.Var(textValue("PATH", &r.WaitFor), "wait-for", "copy --in and start only once this path exists here")
	f.Var(value{"CHANCE", r.setConfidence}, "confidence", "refuse it if it is less likely to start in time (default: as in config.yaml, else 95%)")
	f.BoolVar(&r.BestEffort, "best-effort", false, "go ahead whatever the odds")
	f.BoolVar(&r.Unattended, "unattended", false, "hand one bid to its scheduler now, so that it starts with no broker running")
	f.Var(textValue("NAME", &r.Reservation), "reservation", "use this existing reservation")
	f.Var(textValue("AMOUNT", &r.Budget), "budget", "the most that it may cost, such as 12.50, with all its tasks and attempts; needs --time")
	f.Var(textValue("WHICH", &r.Prefer), "prefer", "prefer the cheapest queue, the soonest to finish, or those for which an expression\nis true or high, such as 'free_cores'")
	_ = cmd.RegisterFlagCompletionFunc("prefer", cobra.FixedCompletions(texts(model.Preferences), cobra.ShellCompDirectiveNoFileComp))
	f.BoolVar(&r.Split, "split", false, "share a slot's width out over any sites that sign, and not only over one pool of hosts")
	f.Lookup("split").Hidden = cmd.Name() != "book" && cmd.Name() != "quote" // the broker says where it belongs
	f.Var(textValue("ID[/PART]", &r.Slot), "slot", "run in this booked slot, or in one part of it")
	_ = cmd.RegisterFlagCompletionFunc("slot", a.completeSlots)
	a.arrayFlags(cmd, r)
	return r
}

func (r *request) setConfidence(s string) (err error) {
	if r.Confidence, err = model.ParseChance(s); err == nil && r.Confidence == 0 {
		return errors.New("want more than no chance; --best-effort goes ahead whatever the odds")
	}
	return err
}

// apply reads the times in the user's zone, which may not be the broker's.
func (t timing) apply(spec *client.JobSpec) error {
	zone, err := userZone(&spec.Zone)
	if err != nil {
		return err
	}
	spec.EveryS = t.every.Seconds()
	now := time.Now().In(zone)
	for _, f := range []struct {
		name, text string
		into       *time.Time
	}{{"at", t.at, &spec.At}, {"not-before", t.notBefore, &spec.NotBefore}, {"by", t.by, &spec.By}} {
		if f.text == "" {
			continue
		}
		if *f.into, err = model.ParseTime(f.text, now, spec.NotBefore); err != nil {
			return model.Invalidf("--%s %q: %v", f.name, f.text, err)
		}
		if f.into.IsZero() { // which would read as no time at all
			return model.Invalidf("--%s %q is in the past", f.name, f.text)
		}
	}
	return nil
}

// userZone returns the zone of that name. With none, it names the user's own, which may not be the broker's.
func userZone(name *string) (*time.Location, error) {
	if *name == "" {
		*name = localZone()
		return time.Local, nil
	}
	return intake.Zone(*name)
}

// localZone returns the name of the user's time zone, or "" if it has none that the broker could know.
func localZone() string {
	name, set := os.LookupEnv("TZ")
	if name = strings.TrimPrefix(name, ":"); set && name == "" {
		return "UTC"
	}
	if !set || name == "/etc/localtime" {
		name, _ = os.Readlink("/etc/localtime")
	}
	if _, after, found := strings.Cut(name, "zoneinfo/"); found {
		name = after
	}
	if _, err := intake.Zone(name); err != nil {
		return ""
	}
	return name
}
