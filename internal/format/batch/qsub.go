package batch

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// Reasons that the readers share.
const (
	ForeignJob = "a job of one cluster means nothing at another: name Berth's jobs, or remove it and give --after j17"
	Held       = "a held bid would never start: remove it, and submit the job when it should run"
	NoMeaning  = "it has no meaning in a script that Berth runs"
	NotABatch  = "Berth runs the script itself, with no terminal: remove it"
)

// Option is an option of qsub. It passes through, unless one of Take, Drop and Refuse is set.
type Option struct {
	Args   int
	Take   func(value string) error // gets the arguments with spaces between them
	Drop   string                   // why it is left out
	Refuse string                   // why Berth cannot run a script that has it, and what to do
}

// Setting is a value, and the line that states it.
type Setting struct {
	Value string
	Line  int
}

// Qsub reads what PBS and Grid Engine have in common, since both follow POSIX's qsub.
type Qsub struct {
	Notes
	Options Options
	Job     File
	Script  model.Script
	Line    int // that is being read

	Join           bool
	Stdout, Stderr Setting
	shell          string
}

// NewQsub returns a reader for one file.
func NewQsub(name string, dialect model.Dialect, opts Options) *Qsub {
	return &Qsub{Notes: Notes{File: name}, Options: opts, Script: model.Script{Dialect: dialect}}
}

// Set returns an option whose value is kept as it is.
func Set(to *string) Option {
	return Option{Args: 1, Take: func(v string) error { *to = v; return nil }}
}

// Keep returns an option whose value is kept for later, with its line.
func (q *Qsub) Keep(to *Setting) Option {
	return Option{Args: 1, Take: func(v string) error { *to = Setting{v, q.Line}; return nil }}
}

// With returns the common options, and a scheduler's own.
func (q *Qsub) With(own map[string]Option) map[string]Option {
	all := map[string]Option{
		"N": Set(&q.Job.Spec.Name), "o": q.Keep(&q.Stdout), "e": q.Keep(&q.Stderr),
		"a": {Args: 1, Take: q.takeBegin}, "m": {Args: 1, Take: q.takeMail}, "r": {Args: 1, Take: q.takeRerun},
		"S": {Args: 1, Take: q.takeShell}, "v": {Args: 1, Take: q.takeVariables}, "p": {Args: 1},
		"h": {Refuse: Held}, "C": {Args: 1, Drop: NoMeaning},
		"M": {Args: 1, Take: func(v string) error {
			q.Job.Portable.MailTo = v
			q.pass("M", v)
			return nil
		}},
		"V": {Take: func(string) error {
			q.Job.Portable.AllVariables = true
			return nil
		}},
	}
	maps.Copy(all, own)
	return all
}

// Directive reads what follows the prefix on one line. If glued is set, a value may follow its letter directly.
func (q *Qsub) Directive(l Line, args string, options map[string]Option, glued bool) error {
	q.Line = l.Number
	words, err := Words(args)
	if err != nil {
		return q.Errorf(q.Line, "%v", err)
	}
	for len(words) > 0 {
		word := words[0]
		name, dashed := strings.CutPrefix(word, "-")
		if glued && len(name) > 1 && options[name[:1]].Args > 0 {
			name, words[0] = name[:1], name[1:]
		} else {
			words = words[1:]
		}
		o, known := options[name]
		switch {
		case (!dashed || !known) && text.Pasted(word) != "":
			return q.Errorf(q.Line, "%q %s", word, text.Pasted(word))
		case !dashed:
			return q.Errorf(q.Line, "%q is not an option: quote a value that has spaces, and start a comment with #", word)
		case !known:
			if near := text.Suggest(name, slices.Sorted(maps.Keys(options))); near != "" {
				return q.Errorf(q.Line, "unknown option %s: did you mean -%s?", word, near)
			}
			return q.Errorf(q.Line, "unknown option %s: see the manual of qsub", word)
		case len(words) < o.Args || slices.Contains(words[:o.Args], ""):
			return q.Errorf(q.Line, "-%s needs %s on its line", name, model.Count(o.Args, "value"))
		}
		value := strings.Join(words[:o.Args], " ")
		switch words = words[o.Args:]; {
		case o.Take != nil:
			if err := o.Take(value); err != nil {
				return q.Errorf(q.Line, "-%s %.200q: %v", name, value, err)
			}
		case o.Refuse != "":
			q.Refusef(q.Line, "-%s: %s", name, o.Refuse)
		case o.Drop != "":
			q.Noticef(q.Line, "-%s is ignored: %s", name, o.Drop)
		default:
			q.Pass(name, value)
		}
	}
	return nil
}

// Pass leaves an option to the sites of the script's own kind.
func (q *Qsub) Pass(name, value string) {
	q.pass(name, value)
	q.Job.Portable.Rest = append(q.Job.Portable.Rest, model.Directive{Name: name, Value: value})
}

func (q *Qsub) pass(name, value string) {
	q.Script.Directives = append(q.Script.Directives, model.Directive{Name: name, Value: value})
}

func (q *Qsub) takeMail(v string) error {
	if strings.Trim(v, "abefjnps,") != "" {
		return errors.New("want n, or some of the letters a, b and e")
	}
	p := &q.Job.Portable
	p.MailBegin, p.MailEnd, p.MailAbort = strings.Contains(v, "b"), strings.Contains(v, "e"), strings.ContainsAny(v, "af")
	q.pass("m", v)
	return nil
}

func (q *Qsub) takeRerun(v string) (err error) {
	if q.Job.Portable.Rerun, err = ParseYes(v); q.Job.Portable.Rerun {
		q.Noticef(q.Line, "-r %s: Berth starts a job again only if --retries allows it", v)
	}
	return err
}

// IsShell reports whether -S can name a program, for all hosts alike.
func IsShell(program string) bool {
	return strings.HasPrefix(program, "/") && !strings.ContainsAny(program, "@, ")
}

func (q *Qsub) takeShell(v string) error {
	if !IsShell(v) {
		return errors.New("want the full path of one shell for all hosts, such as /bin/bash")
	}
	q.shell = v
	return nil
}

var variableEntry = regexp.MustCompile(`^[A-Za-z_]\w*(=|$)`)

// IsVariable reports whether an entry is NAME or NAME=VALUE.
func IsVariable(entry string) bool { return variableEntry.MatchString(entry) }

func (q *Qsub) takeVariables(v string) error {
	for _, entry := range Items(v) {
		if !IsVariable(entry) {
			return fmt.Errorf(`%q is not NAME or NAME=VALUE: write a value that has commas as "NAME='a,b'"`, entry)
		}
		q.Job.Spec.Env = append(q.Job.Spec.Env, entry)
	}
	return nil
}

// takeBegin leaves a start time as Slurm's --begin, which is read when the job is submitted.
func (q *Qsub) takeBegin(v string) error {
	digits, seconds, ok := strings.Cut(v, ".")
	if !ok {
		seconds = "00"
	}
	for from, to := range map[string]string{"1504": "15:04:05", "01021504": "01/02-15:04:05", "0601021504": BeginLayout, "200601021504": BeginLayout} {
		t, err := time.Parse(from+".05", digits+"."+seconds)
		switch {
		case err != nil || len(digits) != len(from):
			continue
		case to == BeginLayout:
			q.Job.Portable.Begin = t.Format(to)
			q.pass("begin", t.Format(to))
		default:
			q.Pass("begin", t.Format(to))
		}
		return nil
	}
	return errors.New("want [[YY]YY]MMDDhhmm[.SS], such as 202701051000")
}

// Stream returns the path of -o, -e or -i as a pattern. symbols are pairs of what stands for something
// there and in a pattern. A folder gets a file with the usual name in it.
func (q *Qsub) Stream(s Setting, usual string, symbols ...string) string {
	name := s.Value
	if host, rest, ok := strings.Cut(name, ":"); ok && !strings.Contains(host, "/") {
		if name = rest; host != "" {
			q.Noticef(s.Line, "the host %s is ignored: the file is opened where the job runs", host)
		}
	}
	pattern := strings.NewReplacer(append(symbols, "%", "%%")...).Replace(name)
	switch {
	case name == "":
		return ""
	case strings.ContainsAny(pattern, `$\`) || pattern[0] == '~':
		q.Noticef(s.Line, "%s is ignored, since Berth can't expand it: write the path in full, or read the output with berth logs", name)
		return ""
	case usual != "" && q.Options.IsFolder(name):
		return strings.TrimSuffix(pattern, "/") + "/" + usual
	}
	return pattern
}

// Done returns the file. usual is the name of an output file in a folder, with ? for o or e.
func (q *Qsub) Done(lines []Line, isDirective func(Line) bool, usual string, symbols ...string) (*File, error) {
	streams := &q.Script.Streams
	streams.Stdout, streams.Apart = q.Stream(q.Stdout, strings.ReplaceAll(usual, "?", "o"), symbols...), !q.Join
	if !q.Join {
		streams.Stderr = q.Stream(q.Stderr, strings.ReplaceAll(usual, "?", "e"), symbols...)
	} else if q.Stderr.Line > 0 {
		q.Noticef(q.Stderr.Line, "%s is not written, since -j joins the two streams", q.Stderr.Value)
	}
	q.Job.Spec.Script = &q.Script
	if err := q.SetScript(&q.Job, lines, isDirective, q.shell); err != nil {
		return nil, err
	}
	return q.Finish(&q.Job), nil
}
