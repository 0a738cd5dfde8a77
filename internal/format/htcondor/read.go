// Package htcondor reads and writes HTCondor's submit files.
//
// A submit file is no script: it names a program, and each queue statement adds tasks that run it. The
// reader makes a script that runs the right command for each task.
package htcondor

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

var (
	commandForm = regexp.MustCompile(`^(\+?[A-Za-z_][\w.]*)\s*=\s*(.*)$`)
	telltale    = regexp.MustCompile(`(?i)^\s*(executable|universe|docker_image|container_image)(\s*)=`)
	// passed matches the commands that say where a pilot may run, or how it is accounted for.
	passed = regexp.MustCompile(`^(\+|my\.|request_|gpus_m|(requirements|require_gpus|rank|priority|nice_user|concurrency_limits|accounting_group_user)$)`)
	// transfers matches those that only say how files move, which Berth does in its own way.
	transfers = regexp.MustCompile(`^(should_transfer_files|when_to_transfer_output|transfer_executable|stream_output|stream_error)$`)
	policy    = regexp.MustCompile(`^(periodic_?|on_?exit_?|checkpoint_|transfer_checkpoint|retry_until|success_exit_code)`)

	commonCommands = []string{
		"arguments", "environment", "executable", "initialdir", "input", "output", "error", "requirements",
		"request_cpus", "request_memory", "request_gpus", "request_disk", "transfer_input_files", "transfer_output_files",
	}
)

// plain returns a line as its writer saw it: with spaces for no-break ones, and no blanks at its ends.
func plain(l batch.Line) string {
	return strings.ReplaceAll(strings.TrimFunc(l.Text, text.IsBlank), "\u00a0", " ")
}

// Is reports whether the lines are those of a submit file.
func Is(lines []batch.Line) bool {
	lines = batch.WithoutHereDocuments(lines)
	queues := slices.ContainsFunc(lines, func(l batch.Line) bool { return queueStart.MatchString(plain(l)) })
	return slices.ContainsFunc(lines, func(l batch.Line) bool {
		m := telltale.FindStringSubmatch(plain(l)) // with no space before the =, it could be a shell's assignment
		return m != nil && (queues || m[2] != "") && (!strings.HasPrefix(lines[0].Text, "#!") || strings.Contains(lines[0].Text, "condor_submit"))
	})
}

// Each item of a list goes through the commands anew, so a small file can stand for much work.
const (
	maxCommands = 1000
	maxWork     = 128 << 20 // bytes that are gone through
	stepCost    = 64        // what a step counts for besides its bytes
)

type reader struct {
	batch.Notes
	options  batch.Options
	commands map[string]batch.Setting // in force, by their names in lower case
	spelling map[string]string
	used     map[string]bool
	work     int
	err      error // the first

	file     batch.File
	script   model.Script
	program  batch.Program
	tasks    int
	throttle int
	named    map[string]string // the source of each file that is copied, by its place for the tasks
	outputs  map[string]bool
}

func (r *reader) failf(line int, format string, args ...any) {
	if r.err == nil {
		r.err = r.Errorf(line, format, args...)
	}
}

// spend counts a step through so many bytes, and reports whether reading may go on.
func (r *reader) spend(line, bytes int) bool {
	if r.work += stepCost + bytes; r.work > maxWork {
		r.failf(line, "the macros grow without end, or with the lists come to over %s: see whether a macro refers to itself, or queue fewer jobs", model.FormatSize(maxWork))
	}
	return r.err == nil
}

// Read reads a submit file. Its errors are *model.InvalidError, with name as their file.
func Read(name string, data []byte, opts batch.Options) (*batch.File, error) {
	r := &reader{
		Notes: batch.Notes{File: name}, options: opts, script: model.Script{Dialect: model.DialectHTCondor},
		commands: map[string]batch.Setting{}, spelling: map[string]string{}, used: map[string]bool{},
		named: map[string]string{}, outputs: map[string]bool{},
	}
	source, err := r.Decode(data)
	if err != nil {
		return nil, err
	}
	lines, queued := batch.Lines(source), 0
	for len(lines) > 0 && r.err == nil {
		var s batch.Setting
		s, lines = r.statement(lines)
		switch queue, command := queueStart.FindStringSubmatch(s.Value), commandForm.FindStringSubmatch(s.Value); {
		case s.Value == "":
		case queue != nil:
			s.Value, queued = queue[1], s.Line
			s.Value, lines = r.wholeList(s, lines)
			r.queue(s)
		case command != nil && !text.StartsWithCurlyQuote(command[2]):
			r.set(command[1], batch.Setting{Value: command[2], Line: s.Line})
		case text.Pasted(s.Value) != "":
			r.failf(s.Line, "the line %s", text.Pasted(s.Value))
		default:
			r.failf(s.Line, "want NAME = VALUE or queue; Berth does not read if, include or values of several lines: write out what they come to")
		}
	}
	if r.tasks == 0 {
		r.failf(queued, "no job is queued: end the file with queue, or give its list some items")
	}
	if r.finish(queued); r.err != nil {
		return nil, r.err
	}
	return r.Finish(&r.file), nil
}

// statement returns the next one, with its continued lines joined and without comments.
func (r *reader) statement(lines []batch.Line) (s batch.Setting, rest []batch.Line) {
	var joined strings.Builder
	s.Line, rest = lines[0].Number, lines
	for continued := true; continued && len(rest) > 0; rest = rest[1:] {
		var part string
		part, continued = strings.CutSuffix(plain(rest[0]), `\`)
		if strings.HasPrefix(part, "#") {
			part, continued = "", joined.Len() > 0
		}
		joined.WriteString(part)
	}
	s.Value = joined.String()
	return s, rest
}

// wholeList adds to a queue statement the lines of a list that it opens.
func (r *reader) wholeList(s batch.Setting, lines []batch.Line) (string, []batch.Line) {
	if strings.Count(s.Value, "(") <= strings.Count(s.Value, ")") {
		return s.Value, lines
	}
	end := slices.IndexFunc(lines, func(l batch.Line) bool { return strings.HasPrefix(strings.TrimSpace(l.Text), ")") })
	if end < 0 {
		r.failf(s.Line, "the list is never closed: end it with ) on a line of its own")
		return "", nil
	}
	return s.Value + "\n" + batch.Join(lines[:end]) + ")", lines[end+1:]
}

func (r *reader) set(name string, s batch.Setting) {
	key := strings.ToLower(name)
	if old, ok := r.commands[key]; ok { // it may build on its own last value
		s.Value = macro.ReplaceAllStringFunc(s.Value, func(m string) string {
			if strings.EqualFold(m, "$("+key+")") && len(old.Value) <= maxValue/len(s.Value) {
				return old.Value
			}
			return m
		})
	}
	r.spend(s.Line, len(s.Value))
	if r.commands[key], r.spelling[key] = s, name; len(r.commands) > maxCommands {
		r.failf(s.Line, "want at most %d different commands and macros", maxCommands)
	}
}

// finish makes the script, and tells of the commands that nothing has used.
func (r *reader) finish(queued int) {
	if r.err != nil {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(r.commands)) {
		s, name := r.commands[key], r.spelling[key]
		switch near := text.Suggest(key, commonCommands); {
		case s.Line > queued:
			r.Noticef(s.Line, "%s is ignored, since no queue statement follows it", name)
		case r.used[key], transfers.MatchString(key):
		case key == "log":
			r.Noticef(s.Line, "%s is ignored: berth explain tells what happened to a job", name)
		case policy.MatchString(key):
			r.Noticef(s.Line, "%s is ignored: a job ends when its program does, and runs again only if max_retries or --retries allows it", name)
		case near != "":
			r.Noticef(s.Line, "%s is ignored: did you mean %s?", name, near)
		default:
			r.Noticef(s.Line, "%s is ignored: Berth does not act on it, and no line uses it as a macro", name)
		}
	}
	f, spec := &r.file, &r.file.Spec
	if r.tasks > 1 {
		spec.Array = &model.Array{IDs: []model.IDRange{{Last: r.tasks - 1, Step: 1}}, Throttle: r.throttle}
	}
	r.shareStreams()
	f.Program, f.Interpreter, spec.Script = &r.program, "#!/bin/sh", &r.script
	r.script.Text = []byte(f.Interpreter + "\n" + r.program.ScriptFor(model.DialectHTCondor, spec.Array != nil, 0))
	if int64(len(r.script.Text)) > batch.MaxSize {
		r.failf(queued, "the jobs' commands come to over %s: queue fewer in one file", model.FormatSize(batch.MaxSize))
	}
}

// shareStreams moves the streams into the spec if all tasks have them in common, so that Berth shows them too.
func (r *reader) shareStreams() {
	runs := r.program.Runs
	first := [3]string{runs[0].Stdin, runs[0].Stdout, runs[0].Stderr}
	r.script.Streams.Apart = true
	if strings.Contains(strings.Join(first[:], ""), batch.MarkStep) || strings.Contains(strings.Join(first[:], ""), `\`) ||
		slices.ContainsFunc(runs, func(run batch.Run) bool { return [3]string{run.Stdin, run.Stdout, run.Stderr} != first }) {
		for _, run := range runs {
			r.bringBack(run.Stdout)
			r.bringBack(run.Stderr)
		}
		return
	}
	job, task := "%j", "0"
	if r.tasks > 1 {
		job, task = "%A", "%a"
	}
	pattern := strings.NewReplacer("%", "%%", batch.MarkJob, job, batch.MarkTask, task).Replace
	r.script.Streams = model.Streams{Stdin: pattern(first[0]), Stdout: pattern(first[1]), Stderr: pattern(first[2]), Apart: true}
	for i := range runs {
		runs[i].Stdin, runs[i].Stdout, runs[i].Stderr = "", "", ""
	}
}
