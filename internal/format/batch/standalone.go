package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Standalone is a job file as one command, for a format that has no script of its own.
type Standalone struct {
	Argv, Env []string
	Streams   [3]string // the files of standard input, output and error
	// TaskVariable is the one that must hold the id of an array's task.
	TaskVariable string
	Lost         []string // notices
}

// Standalone returns the file as one command. format is for messages.
func (f *File) Standalone(format string) (s Standalone, err error) {
	spec := &f.Spec
	lose := func(stated bool, what string) {
		if stated {
			s.Lost = append(s.Lost, fmt.Sprintf("%s: not translated, since %s has no word for it: %s", f.Name, format, what))
		}
	}
	if spec.TES != nil || spec.Script == nil || len(spec.Script.Text) == 0 {
		return s, cmp.Or[error](f.Unrunnable, &model.InvalidError{File: f.Name, Msg: "its executors have no counterpart in " + format})
	}
	script := spec.Script
	s.TaskVariable = Variable(cmp.Or(script.Dialect, model.DialectSlurm), TaskID)
	s.Env = slices.DeleteFunc(slices.Clone(spec.Env), func(entry string) bool { return !strings.Contains(entry, "=") })
	s.Streams = [3]string{script.Streams.Stdin, script.Streams.Stdout, script.Streams.Stderr}
	if p := f.Program; p != nil && spec.Array == nil && p.Runs[0].Dir == "" && !strings.Contains(fmt.Sprint(p.Runs[0]), "\x00") {
		run := p.Runs[0]
		s.Argv, s.Env = slices.Concat(run.Launcher, run.Argv), append(s.Env, run.Env...)
		s.Streams = [3]string{cmp.Or(run.Stdin, s.Streams[0]), cmp.Or(run.Stdout, s.Streams[1]), cmp.Or(run.Stderr, s.Streams[2])}
	} else {
		s.Argv = append(strings.Fields(strings.TrimPrefix(f.Interpreter, "#!")), "-c", string(script.Text))
		lose(script.CallsSrun, "the allocation that srun needs")
	}
	for i, name := range s.Streams {
		if lose(strings.Contains(name, "%"), "the file name "+name); strings.Contains(name, "%") {
			s.Streams[i] = ""
		}
	}
	names := script.Names
	lose(len(names.Partitions)+len(names.Nodes)+len(names.Exclude)+len(names.Account+names.QOS+names.Reservation) > 0, "the queue, the account and the nodes")
	lose(spec.Request.Features != "", "the features "+spec.Request.Features)
	lose(spec.Array != nil && spec.Array.Throttle > 0, "how many tasks may run at once")
	lose(len(spec.After) > 0, "the jobs that it waits for")
	for _, d := range script.Directives {
		lose(true, d.String())
	}
	return s, nil
}
