package batch

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// Marks stand, in the text of a Program, for numbers that are known only when it runs. No file can hold them.
const (
	MarkJob  = "\x00j"
	MarkTask = "\x00t"
	MarkStep = "\x00s" // the task's place in its Run
)

// Program is what a file that is no script runs. Its tasks are numbered from 0.
type Program struct {
	Runs []Run
}

// Run is one command for some tasks in a row. Its paths are from the job's folder.
type Run struct {
	Count     int
	Argv, Env []string
	Dir       string
	// Launcher is the command that starts the program. With Search, a bare name that is no file in Dir is on the PATH.
	Launcher []string
	Search   bool
	// Links are the inputs that it expects in Dir, by their last names. Of one that ends in /, it expects the contents.
	Links []string
	// The streams are set where the spec's can't name them.
	Stdin, Stdout, Stderr string
}

// Command returns the first task's, for people.
func (p *Program) Command() []string {
	marks := strings.NewReplacer(MarkJob, "$(Cluster)", MarkTask, "0", MarkStep, "0")
	var argv []string
	for _, word := range p.Runs[0].Argv {
		argv = append(argv, marks.Replace(word))
	}
	return argv
}

// Script returns the commands of a shell script that runs the program. job and task are the shell's expressions
// for the two numbers. If staged is set, files from outside the job's folder have been copied to its top.
func (p *Program) Script(job, task string, staged bool) string {
	var b strings.Builder
	fmt.Fprintf(&b, "berth_job=%s berth_task=%s berth_top=$PWD\n", job, task)
	first := 0
	for i, run := range p.Runs {
		if i < len(p.Runs)-1 {
			fmt.Fprintf(&b, "if [ \"$berth_task\" -lt %d ]; then\n%sfi\n", first+run.Count, run.commands(first, staged))
		} else {
			b.WriteString(run.commands(first, staged))
		}
		first += run.Count
	}
	return b.String()
}

var plainWord = regexp.MustCompile(`^[\w./=:,+-]+$`)

func (r Run) commands(first int, staged bool) string {
	marks := strings.NewReplacer(MarkJob, `'"$berth_job"'`, MarkTask, `'"$berth_task"'`, MarkStep, fmt.Sprintf(`'$((berth_task - %d))'`, first))
	word := func(s string) string {
		if plainWord.MatchString(s) {
			return s
		}
		return marks.Replace(platform.Quote(s))
	}
	file := func(name string) string {
		if path.IsAbs(name) {
			return word(name)
		}
		return `"$berth_top"/` + word(name)
	}
	copied := func(name string) string {
		if staged && !filepath.IsLocal(name) {
			return path.Base(name)
		}
		return path.Clean(name)
	}

	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	if r.Dir != "" {
		line("mkdir -p %s && cd %[1]s || exit", file(r.Dir))
	}
	for _, name := range r.Links {
		if source := copied(name); strings.HasSuffix(name, "/") {
			line("ln -s %s/* . 2>/dev/null", file(source))
		} else if source != path.Join(r.Dir, path.Base(name)) {
			line("[ -e %s ] || ln -s %s . 2>/dev/null", word("./"+path.Base(name)), file(source))
		}
	}
	for _, entry := range r.Env {
		line("export %s", word(entry))
	}
	command := word(r.Argv[0])
	switch {
	case path.IsAbs(r.Argv[0]):
	case r.Search:
		line(`berth_program=%s; [ -f "$berth_program" ] && berth_program=./$berth_program && { [ -x "$berth_program" ] || chmod +x "$berth_program"; }`, command)
		command = `"$berth_program"`
	default:
		command = file(copied(r.Argv[0]))
		line("[ -x %s ] || chmod +x %[1]s", command)
	}
	words := func(args []string) (all []string) {
		for _, arg := range args {
			all = append(all, word(arg))
		}
		return all
	}
	command = strings.Join(slices.Concat(words(r.Launcher), []string{command}, words(r.Argv[1:])), " ")
	if r.Stdin != "" {
		command += " <" + file(r.Stdin)
	}
	for i, name := range []string{r.Stdout, r.Stderr} {
		switch {
		case name == "":
		case i == 1 && name == r.Stdout:
			command += " 2>&1"
		default:
			if dir := path.Dir(name); dir != "." {
				line("mkdir -p %s", file(dir))
			}
			command += fmt.Sprintf(" %d>%s", i+1, file(name))
		}
	}
	line(`exec %s "$@"`, command)
	return b.String()
}

// ScriptFor returns the program as a script of a dialect, under Berth or under that scheduler itself. The
// array, if there is one, starts at the id first.
func (p *Program) ScriptFor(d model.Dialect, array bool, first int) string {
	job, task := "${"+Variable(d, JobID)+"%%[!0-9]*}", "0"
	if array {
		task = fmt.Sprintf("$((%s - %d))", Variable(d, TaskID), first)
		if d == model.DialectSlurm {
			job = "$" + Variable(d, ArrayID)
		}
	}
	if d == model.DialectHTCondor {
		job = "$" + Variable(d, JobID)
	}
	return p.Script(job, task, d == model.DialectHTCondor)
}
