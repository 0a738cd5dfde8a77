// Package batch holds what the readers and writers of all schedulers' job files have in common. Package
// jobfile chooses among them.
package batch

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// MaxSize is Slurm's default limit on a script.
const MaxSize = 4 * model.MiB

// Options adapts a reader to its user.
type Options struct {
	Plugins []string // long options that some Slurm site's plugins add
	Dir     string   // where the file is submitted from
	// Confined hides all that is outside Dir.
	Confined bool
	// Stat looks at a path that a file:// URL names, as far as its user may. It may be nil.
	Stat func(path string) (fs.FileInfo, error)
	Zone *time.Location // of the times that name none; nil for this machine's
}

// Path returns where a file that the job file names is.
func (o Options) Path(name string) string {
	if o.Confined && !filepath.IsLocal(name) {
		return os.DevNull // which is no folder, and no regular file
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(o.Dir, name)
}

// IsFolder reports whether a name is that of a folder.
func (o Options) IsFolder(name string) bool {
	info, err := os.Stat(o.Path(name))
	return strings.HasSuffix(name, "/") || err == nil && info.IsDir()
}

// File is what a job file asks for.
type File struct {
	Name   string
	Format string
	// Spec has only what the file states, and no Command. An entry of its Env with no value stands for the
	// submitter's. For a heterogeneous job it is the first component.
	Spec model.Spec
	// Notices are what the user should hear, in the order of their lines. Each starts "file:line: ".
	Notices []string
	// Tasks is 1, or the size of the array.
	Tasks int
	// Calls is "srun" or "scontrol" if the script runs that, and so acts on its allocation as a whole.
	Calls string
	// Components holds every component of a heterogeneous job, and is nil for any other.
	Components []model.Request
	// Refusals say why Berth cannot run a file that reads well. Unrunnable is the first of them.
	Refusals   []*model.InvalidError
	Unrunnable error

	// A script has its #! line, and a Body of all its other lines but the directives of its header.
	Interpreter string
	Body        []Line
	// Program is set instead for a file that names what to run. Spec's script is made from it.
	Program *Program

	// Command is what it runs first, for people, where neither its name nor Program tells.
	Command []string
	// Parts are the jobs of a file that has several, which run as one array.
	Parts []*File

	Portable Portable
	Stated   Stated
}

// Stated is what a file says that is otherwise said with flags, which go before it.
type Stated struct {
	Hosts                           []string
	Project, Credential, Pool       string
	Policy, Require, Prefer, Budget string
	At, NotBefore                   time.Time
	// Within is how soon after its earliest start it must have finished.
	Within     time.Duration
	Confidence float64
}

// Portable is what a file says that Berth does not act on, for a writer of another format.
type Portable struct {
	MailTo                        string
	MailBegin, MailEnd, MailAbort bool
	AllVariables                  bool     // the job gets the submitter's environment
	Exports                       []string // variables besides those of the spec
	Rerun                         bool
	Begin                         string // as in BeginLayout
	// Rest are the script's directives that none of the above stands for.
	Rest []model.Directive
}

// BeginLayout is the form of a start time in full. It is by the clocks of whoever submits the job.
const BeginLayout = "2006-01-02T15:04:05"

// Decode returns the text of the file.
func (n *Notes) Decode(data []byte) (string, error) {
	if int64(len(data)) > MaxSize {
		return "", n.Errorf(0, "the script is over Slurm's limit of %s: move its data to a file of its own, and send that with --in",
			model.FormatSize(MaxSize))
	}
	source, err := text.Decode(n.File, data)
	if e, ok := errors.AsType[*model.InvalidError](err); ok && e.Line > 0 && bytes.HasPrefix(data, []byte("#")) {
		return "", n.Errorf(e.Line, "the script carries a binary payload, which sbatch refuses too: move it to a file of its own, and send that with --in")
	}
	switch {
	case err != nil:
		return "", err
	case strings.TrimSpace(source) == "":
		return "", n.Errorf(0, "the script is empty")
	case strings.HasPrefix(source, "```"):
		return "", n.Errorf(1, "this line is Markdown's and not the job's: remove it, and the like one at the end")
	}
	return source, nil
}

// SetScript gives f its body, and its text with the #! line that the kernel needs. shell is the one that
// a directive names, if any.
func (n *Notes) SetScript(f *File, lines []Line, isDirective func(Line) bool, shell string) error {
	if first := lines[0]; strings.HasPrefix(first.Text, "#!") {
		if cause := text.Pasted(first.Text); cause != "" {
			return n.Errorf(1, "the #! line %s", cause)
		}
		f.Interpreter, lines = strings.TrimRight(first.whole, "\r\n"), lines[1:]
	}
	switch {
	case shell != "" && path.Base(shell) != f.Language():
		f.Interpreter = "#!" + shell
	case f.Interpreter == "":
		n.Noticef(1, "the first line is not a #! line, so the script runs with /bin/bash")
		f.Interpreter = "#!/bin/bash"
	}
	if i := slices.IndexFunc(lines, func(l Line) bool { return strings.HasSuffix(l.whole, "\r\n") }); i >= 0 {
		n.Noticef(lines[i].Number, "this line ends in CRLF and the first in LF, so the script keeps the CR: save it with one kind of line end")
	}
	f.Spec.Script.Text = []byte(f.Interpreter + "\n" + Join(lines))
	header, commands := Split(lines)
	f.Body = append(slices.DeleteFunc(slices.Clone(header), isDirective), commands...)
	return nil
}

// Language returns the name of the program that runs the script, such as "bash".
func (f *File) Language() string {
	for word := range strings.FieldsSeq(strings.TrimPrefix(f.Interpreter, "#!")) {
		if name := path.Base(word); name != "env" && word[0] != '-' {
			return name
		}
	}
	return ""
}

// ParseAfterOK reads a dependency such as afterok:j17:j18. It returns nil unless that waits for Berth's
// own jobs to succeed.
func ParseAfterOK(s string) (after []model.JobID) {
	for item := range strings.SplitSeq(s, ",") {
		ids, ok := strings.CutPrefix(item, "afterok:")
		for word := range strings.SplitSeq(ids, ":") {
			id, err := model.ParseJobID(word)
			if !ok || err != nil {
				return nil
			}
			after = append(after, id)
		}
	}
	return after
}
