package intake

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/sbatch"
	"github.com/berth/berth/internal/model"
)

// maxAfter bounds the jobs that one may wait for.
const maxAfter = 10_000

// setArray puts the array of the flags in place of the script's. One of lines gets its ids once those are
// counted. calls is the command by which the script needs an allocation to itself, if any.
func setArray(spec *model.Spec, in client.JobSpec, calls string) (notices []string, err error) {
	if in.Lines != "" {
		spec.Array = &model.Array{}
	}
	if in.Array != "" {
		a, err := sbatch.ParseArray(in.Array)
		switch {
		case err != nil:
			return nil, model.Invalidf("--array %.60q: %v", in.Array, err)
		case a.IDs != nil && in.Lines != "":
			return nil, model.Invalidf("--array %.60s with --each-line: the lines are the tasks; give only a limit, such as --array %%10", in.Array)
		case a.IDs != nil:
			spec.Array = a
		case spec.Array == nil:
			return nil, model.Invalidf("--array %s names no tasks: want ids before it, as in 1-100%[1]s, or --each-line", in.Array)
		default:
			spec.Array.Throttle = a.Throttle
		}
	}
	if spec.Array == nil {
		if in.Pack {
			return nil, model.Invalidf("--pack is for an array: add --array or --each-line")
		}
		return nil, nil
	}

	each := "each task gets an allocation of its own"
	if in.Slot != "" || in.Pool != "" {
		each = "each task is started as a job of its own"
	}
	const remedy = "--pack runs them in shared pilots all the same"
	switch script := spec.Script; {
	case !spec.Request.Packs():
		notices = append(notices, each+", since it asks for several nodes, several tasks or a whole node")
	case script == nil || in.Pack:
	case calls != "":
		notices = append(notices, fmt.Sprintf("%s calls %s, so %s; %s", in.Script.Name, calls, each, remedy))
	case script.Restartable:
		notices = append(notices, fmt.Sprintf("%s may be requeued, so %s; %s", in.Script.Name, each, remedy))
	}
	spec.Array.Apart = notices != nil
	return notices, nil
}

// setPool refuses what can't go with the pilots of a pool, or of an array: they come when they come.
func setPool(spec *model.Spec, in client.JobSpec) error {
	spec.Pool = in.Pool
	timed := firstGiven(flag{"at", !in.At.IsZero()}, flag{"by", !in.By.IsZero()}, flag{"every", in.EveryS != 0},
		flag{"reservation", in.Reservation != ""}, flag{"unattended", in.Unattended})
	switch {
	case in.Pool != "" && !model.PlainName(in.Pool):
		return model.Invalidf("--pool %q: %s", in.Pool, model.WantPlainName)
	case in.Pool != "" && in.Slot != "":
		return model.Invalidf("--pool with --slot: a pool gets machines of its own; give one or the other")
	case timed != "" && in.Pool != "":
		return model.Invalidf("--pool with %s: a pool's pilots have no set time; give %[1]s to berth book, and use --slot instead", timed)
	case timed != "" && spec.Array != nil:
		return model.Invalidf("an array with %s: its pilots have no set time; give %[1]s to berth book, and run the array with --slot", timed)
	}
	return nil
}

// setAfter puts the jobs of --after in place of those of the script's --dependency.
func setAfter(spec *model.Spec, in client.JobSpec) error {
	if len(in.After) > 0 {
		spec.After = nil
	}
	for _, word := range in.After {
		id, err := model.ParseJobID(word)
		if err != nil {
			return model.Invalidf("--after: %v", err)
		}
		spec.After = append(spec.After, id)
	}
	slices.SortFunc(spec.After, cmp.Compare)
	switch spec.After = slices.Compact(spec.After); {
	case len(spec.After) > maxAfter:
		return model.Invalidf("--after names %d jobs: want at most %d; an array counts as one", len(spec.After), maxAfter)
	case len(spec.After) > 0 && in.EveryS != 0:
		return model.Invalidf("--after with --every: those jobs end only once; give one or the other")
	case len(spec.After) > 0 && in.Unattended:
		return model.Invalidf("--unattended with --after: only a running broker can see those jobs end; give one or the other")
	}
	return nil
}
