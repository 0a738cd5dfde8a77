// Package pbs reads and writes the batch scripts of OpenPBS, PBS Pro and Torque.
package pbs

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/sbatch"
	"github.com/berth/berth/internal/model"
)

var (
	prefix = regexp.MustCompile(`^[\s\p{Zs}]*#PBS(?:[\s\p{Zs}]|$|(-))`)
	// nearMiss leaves out "##PBS" and "# PBS", which are how people switch a directive off.
	nearMiss = regexp.MustCompile(`(?i)^\s*#(!?PBS|PSB|BPS)\s*\p{Pd}`)
)

func isDirective(l batch.Line) bool { return prefix.MatchString(l.Text) }

// Is reports whether the lines have a #PBS directive that is not the input of a command.
func Is(lines []batch.Line) bool {
	return slices.ContainsFunc(batch.WithoutHereDocuments(lines), isDirective)
}

type reader struct {
	*batch.Qsub
	resources   map[string]batch.Setting // those that make the request
	arrangement string                   // of its chunks
	throttle    int
	torqueArray bool
	intoStderr  bool // is where the joined streams go
}

// Read reads a script. Its errors are *model.InvalidError, with name as their file.
func Read(name string, data []byte, opts batch.Options) (*batch.File, error) {
	r := &reader{Qsub: batch.NewQsub(name, model.DialectPBS, opts), resources: map[string]batch.Setting{}}
	source, err := r.Decode(data)
	if err != nil {
		return nil, err
	}
	lines, options := batch.Lines(source), r.options()
	header, commands := batch.Split(lines)
	for _, l := range header {
		if isDirective(l) {
			if err := r.Directive(l, prefix.ReplaceAllString(l.Text, "$1"), options, true); err != nil {
				return nil, err
			}
		} else if nearMiss.MatchString(l.Text) {
			r.Noticef(l.Number, "this line is ignored, as qsub ignores it: a directive starts with exactly #PBS")
		}
	}
	if late := batch.Matching(batch.WithoutHereDocuments(commands), prefix); len(late) > 0 {
		r.Noticef(late[0].Number, "#PBS lines from here on are ignored, as qsub ignores them: move them above the first command, on line %d", commands[0].Number)
	}
	if err := r.request(); err != nil {
		return nil, err
	}

	if r.intoStderr {
		r.Stdout, r.Stderr = r.Stderr, r.Stdout
	}
	usual, job := "%x.?%j", "%j"
	if a := r.Job.Spec.Array; a != nil {
		a.Throttle, usual, job = cmp.Or(r.throttle, a.Throttle), "%x.?%A.%a", "%A[%a]"
		for _, s := range []*batch.Setting{&r.Stdout, &r.Stderr} {
			if r.torqueArray && s.Value != "" && s.Value != "/dev/null" && !opts.IsFolder(s.Value) {
				s.Value += "-^array_index^"
			}
		}
	}
	symbols := []string{"^array_index^", "%a"}
	for _, v := range [][2]string{{"PBS_JOBID", job}, {"PBS_JOBNAME", "%x"}, {"PBS_ARRAYID", "%a"}, {"PBS_O_WORKDIR", "."}, {"USER", "%u"}} {
		symbols = append(symbols, "$"+v[0], v[1], "${"+v[0]+"}", v[1])
	}
	f, err := r.Done(lines, isDirective, usual, symbols...)
	if err == nil && len(f.Body) > 0 && f.Body[0].Text == toSubmitDir {
		f.Body = f.Body[1:]
	}
	return f, err
}

func (r *reader) options() map[string]batch.Option {
	one := func(take func(string) error) batch.Option { return batch.Option{Args: 1, Take: take} }
	const ownFiles = "Berth writes the output files itself, as the job runs"
	return r.With(map[string]batch.Option{
		"A": batch.Set(&r.Script.Names.Account), "d": batch.Set(&r.Job.Spec.Chdir), "w": batch.Set(&r.Job.Spec.Chdir),
		"l": one(r.takeResources), "W": one(r.takeAttributes), "j": one(r.takeJoin), "J": one(r.takeArray),
		"t": one(func(v string) error { r.torqueArray = true; return r.takeArray(v) }),
		"q": one(func(v string) error {
			queue, server, _ := strings.Cut(v, "@")
			if r.Script.Names.Partitions = batch.Items(queue); server != "" {
				r.Noticef(r.Line, "the server %s is ignored: Berth chooses the cluster; limit its choice with --site", server)
			}
			return nil
		}),
		"n": {Take: func(string) error { r.Job.Spec.Request.Exclusive = true; return nil }},
		"P": {Args: 1}, "c": {Args: 1},
		"k": {Args: 1, Drop: ownFiles}, "R": {Args: 1, Drop: ownFiles},
		"f": {Drop: batch.NoMeaning}, "z": {Drop: batch.NoMeaning}, "X": {Drop: batch.NoMeaning},
		"I": {Refuse: batch.NotABatch}, "x": {Refuse: batch.NotABatch},
		"u": {Args: 1, Refuse: "jobs run under your own account at each site: remove it"},
		"F": {Args: 1, Refuse: "give the script's arguments after its name instead"},
		"L": {Args: 1, Refuse: "Berth does not read this form of request: state it with -l nodes="},
	})
}

func (r *reader) takeJoin(v string) error {
	if v != "oe" && v != "eo" && v != "n" {
		return errors.New("want oe, eo or n; an array is -J")
	}
	r.Join, r.intoStderr = v != "n", v == "eo"
	return nil
}

func (r *reader) takeArray(v string) (err error) {
	if r.Job.Spec.Array, err = sbatch.ParseArray(v); err == nil && r.Job.Spec.Array.IDs == nil {
		err = errors.New("want indexes such as 1-15 or 0-15:4")
	}
	return err
}

// attributeStart finds where each attribute of -W starts, since their values have commas too.
var attributeStart = regexp.MustCompile(`,(\w+=)`)

func (r *reader) takeAttributes(v string) (err error) {
	for item := range strings.SplitSeq(attributeStart.ReplaceAllString(v, "\n$1"), "\n") {
		switch name, value, ok := strings.Cut(item, "="); {
		case !ok:
			return errors.New("want NAME=VALUE")
		case name == "depend":
			if r.Job.Spec.After = batch.ParseAfterOK(value); r.Job.Spec.After == nil {
				r.Refusef(r.Line, "-W %s: %s", item, batch.ForeignJob)
			}
		case name == "max_run_subjobs":
			if r.throttle, err = batch.ParseCount(value, 1); err != nil {
				return err
			}
		case name == "stagein", name == "stageout":
			r.Refusef(r.Line, "-W %s: Berth copies the files itself: remove it, and give --in or --out", name)
		case name == "block", name == "sandbox":
			r.Noticef(r.Line, "-W %s is ignored: %s", name, batch.NoMeaning)
		default:
			r.Pass("W", item)
		}
	}
	return nil
}
