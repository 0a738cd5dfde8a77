package batch

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/berth/berth/internal/model"
)

// Writer writes a file for another scheduler, and notes what is lost.
type Writer struct {
	Notes
	From   *File
	Spec   model.Spec // From's, with a name and all its variables
	To     model.Dialect
	prefix string
	header strings.Builder
	first  int // the id of the array's first task, as it is written
}

// NewWriter returns a writer whose directives start with prefix.
func NewWriter(f *File, to model.Dialect, prefix string) *Writer {
	w := &Writer{Notes: Notes{File: f.Name}, From: f, Spec: f.Spec, To: to, prefix: prefix}
	w.Spec.Name, w.Spec.Env = cmp.Or(f.Spec.Name, filepath.Base(f.Name)), slices.Concat(f.Portable.Exports, f.Spec.Env)
	for _, d := range f.Portable.Rest {
		w.Lose(f.Spec.Script.Dialect.Spell(d))
	}
	return w
}

// Linef writes one directive. What it is given must be safe there.
func (w *Writer) Linef(format string, args ...any) {
	fmt.Fprintf(&w.header, "%s%s\n", w.prefix, fmt.Sprintf(format, args...))
}

// Header returns the directives.
func (w *Writer) Header() string { return w.header.String() }

// Lose tells of something that the scheduler has no equivalent of.
func (w *Writer) Lose(what string) {
	w.Noticef(0, "%s has no equivalent in %s, and is left out", what, w.To.Title())
}

// LoseIf is Lose for something that the file may not state.
func (w *Writer) LoseIf(stated bool, what string) {
	if stated {
		w.Lose(what)
	}
}

// Unwritable tells of a value that would not stay one.
func (w *Writer) Unwritable(what, value string) {
	w.Noticef(0, "%s %q can't be written for %s, and is left out", what, value, w.To.Title())
}

// LoseNames tells of the names that few schedulers have a place for.
func (w *Writer) LoseNames() {
	r, names := w.Spec.Request, w.Spec.Script.Names
	w.LoseIf(names.QOS != "", "the QOS "+names.QOS)
	w.LoseIf(names.Reservation != "", "the reservation "+names.Reservation)
	w.LoseIf(len(names.Nodes)+len(names.Exclude) > 0, "the list of nodes")
	w.LoseIf(w.Spec.Script.Comment != "", "the comment")
	w.LoseIf(r.Features != "", "the constraint "+r.Features)
	w.LoseIf(r.GPUs.Type != "", "the type of GPU, "+r.GPUs.Type+",")
	w.LoseIf(r.MaxNodes > r.Nodes, "the upper end of the range of nodes")
	w.LoseIf(r.Time == model.Unlimited, "unlimited time")
}

// IsOneLine reports whether a value has no control characters.
func IsOneLine(s string) bool { return !strings.ContainsFunc(s, unicode.IsControl) }

var (
	qsubValue = regexp.MustCompile(`^[\pL\pN_./@%+=-][\pL\pN_./@%+= -]*$`)
	notInName = regexp.MustCompile(`[^\w.+-]`)
	symbol    = regexp.MustCompile(`(?s)%(\d*)([%AabJjNnstux])|.`)
)

// IsPlain reports whether both kinds of qsub take a value as it is. Their quoting can't be relied on for more than spaces.
func IsPlain(s string) bool { return qsubValue.MatchString(s) && strings.TrimSpace(s) == s }

// Option writes an option of qsub with a list of the user's values. Those that are not plain are left out.
func (w *Writer) Option(option, what string, values ...string) {
	values = slices.DeleteFunc(slices.Clone(values), func(v string) bool {
		if v != "" && !IsPlain(v) {
			w.Unwritable(what, v)
		}
		return !IsPlain(v)
	})
	w.Value(option, strings.Join(values, ","))
}

// Value writes an option of qsub with a value that is safe, unless that is empty.
func (w *Writer) Value(option, value string) {
	if strings.Contains(value, " ") {
		value = `"` + value + `"`
	}
	if value != "" {
		w.Linef("%s %s", option, value)
	}
}

// QsubOptions writes the options that PBS and Grid Engine have in common.
func (w *Writer) QsubOptions() {
	name := notInName.ReplaceAllString(w.Spec.Name, "_")
	if !unicode.IsLetter(rune(name[0])) {
		name = "job" + name
	}
	if name != w.Spec.Name && w.From.Spec.Name != "" {
		w.Noticef(0, "the name %q becomes %s, which qsub takes", w.Spec.Name, name)
	}
	w.Spec.Name = name
	w.Value("-N", name)

	p, events := w.From.Portable, ""
	for i, on := range []bool{p.MailAbort, p.MailBegin, p.MailEnd} {
		if on {
			events += "abe"[i : i+1]
		}
	}
	w.Value("-m", events)
	w.Option("-M", "the address", strings.Split(p.MailTo, ",")...)
	if p.AllVariables {
		w.Linef("-V")
	}
	w.Option("-v", "the variable", w.Spec.Env...)
	if p.Rerun {
		w.Linef("-r y")
	}
	if t, err := time.Parse(BeginLayout, p.Begin); err == nil {
		w.Linef("-a %s", t.Format("200601021504.05"))
	}
	w.LoseNames()
}

// Path returns a pattern in another scheduler's symbols, or "" with a notice. literal must pass the rest of it.
func (w *Writer) Path(pattern string, symbols map[string]string, literal func(string) (string, bool)) string {
	if strings.Contains(pattern, `\`) { // which turns the symbols off
		pattern = strings.NewReplacer(`\`, "", "%", "%%").Replace(pattern)
	}
	var path, text strings.Builder
	ok := true
	flush := func() {
		if text.Len() > 0 {
			s, safe := literal(text.String())
			path.WriteString(s)
			ok = ok && safe
			text.Reset()
		}
	}
	for _, m := range symbol.FindAllStringSubmatch(pattern, -1) {
		switch known := symbols[m[2]]; {
		case m[2] == "" || m[2] == "%":
			text.WriteString(cmp.Or(m[2], m[0]))
		case known != "":
			flush()
			path.WriteString(known)
			w.LoseIf(m[1] != "", "the width in "+m[0])
		case m[2] == "x":
			text.WriteString(w.Spec.Name)
		default:
			w.Lose("the file " + pattern + ", with its " + m[0] + ",")
			return ""
		}
	}
	if flush(); !ok {
		w.Unwritable("the file", pattern)
		return ""
	}
	return path.String()
}

// QsubPath is Path for an option of qsub.
func (w *Writer) QsubPath(option, pattern string, symbols map[string]string) {
	w.Value(option, w.Path(pattern, symbols, func(s string) (string, bool) { return s, IsPlain(s) }))
}

// Joined reports whether the job's two output streams go to one file.
func (w *Writer) Joined() bool {
	s := w.Spec.Script.Streams
	return s.Stderr == "" && !s.Apart || s.Stderr != "" && s.Stderr == s.Stdout
}

// Range returns the array's ids as one range that starts no lower than least. If they are not, it numbers them anew.
func (w *Writer) Range(least int) string {
	a := w.Spec.Array
	r := model.IDRange{First: a.ID(0), Last: a.ID(a.Len() - 1), Step: a.IDs[0].Step}
	if len(a.IDs) > 1 {
		r.Step = a.ID(1) - a.ID(0)
	}
	even := r.First >= least && r.Step > 0
	next := r.First
	for _, ids := range a.IDs {
		even = even && ids.First == next && (ids.Step == r.Step || ids.First == ids.Last)
		next = ids.Last + r.Step
	}
	if !even {
		if r = (model.IDRange{First: 1, Last: a.Len(), Step: 1}); w.From.Program == nil {
			w.Noticef(0, "%s takes one even range of ids from %d up, so the tasks are numbered 1-%d: work the old ids out in the script", w.To.Title(), least, r.Last)
		}
	}
	w.first = r.First
	return FormatRange(r)
}

// FormatRange writes ids as 1-9, or 1-9:2.
func FormatRange(r model.IDRange) string {
	return strings.TrimSuffix(fmt.Sprintf("%d-%d:%d", r.First, r.Last, r.Step), ":1")
}

// After returns the ids of the jobs that this one waits for.
func (w *Writer) After(between string) string {
	var ids []string
	for _, id := range w.Spec.After {
		ids = append(ids, id.String())
	}
	if ids != nil {
		w.Noticef(0, "the job waits for Berth's %s: to submit it without Berth, give the scheduler's own ids", strings.Join(ids, ", "))
	}
	return strings.Join(ids, between)
}

// Script returns the whole script: the directives, a prologue and the body. live returns those lines of a
// body that the scheduler would take for directives, which is an error.
func (w *Writer) Script(prologue string, live func(body []Line) []Line) ([]byte, error) {
	f, body := w.From, w.From.Body
	w.LoseIf(w.Spec.Image != "", "the image "+w.Spec.Image)
	w.LoseIf(w.Spec.Retries > 0, "the number of retries")
	w.LoseIf(len(w.Spec.Inputs) > 0, "copying files to and from the node")
	if f.Program != nil {
		body = Lines(f.Program.ScriptFor(w.To, w.Spec.Array != nil, w.first))
	}
	if found := live(slices.Concat(Lines(prologue), body)); len(found) > 0 {
		return nil, w.Errorf(found[0].Number, "%s would take this line for a directive: remove it, or put another # before it", w.To.Title())
	}
	return []byte(f.Interpreter + "\n" + w.Header() + prologue + Join(body)), nil
}

// Matching returns the lines that have a form.
func Matching(lines []Line, form *regexp.Regexp) []Line {
	return slices.DeleteFunc(slices.Clone(lines), func(l Line) bool { return !form.MatchString(l.Text) })
}
