package pilot

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/wire"
)

// mirrorBurst is the most that is copied between two looks at signals.
const mirrorBurst = 32 << 20

// streams is a job's standard streams. They are plain files, as under sbatch. Where the script names
// its own, what they get is copied to the bid's folder too, for the broker to follow.
type streams struct {
	stdin, stdout, stderr *os.File

	files   []string // the script's own, as it named them
	mirrors []mirror
	opened  []*os.File
}

type mirror struct{ from, to *os.File }

const appending = os.O_WRONLY | os.O_CREATE | os.O_APPEND

// openStreams returns streams that must be closed, even with an error.
func (p *pilot) openStreams(g *wire.Grant, names patternValues) (*streams, error) {
	s := &streams{}
	in, out, errs := names.expand(g.Streams.Stdin), names.expand(g.Streams.Stdout), names.expand(g.Streams.Stderr)

	var err error
	if s.stdout, err = s.output(p.box.Path(mailbox.Stdout), out, g); err != nil {
		return s, err
	}
	if out != "" && (errs == "" && !g.Streams.Apart || errs == out) {
		s.stderr = s.stdout
	} else if s.stderr, err = s.output(p.box.Path(mailbox.Stderr), errs, g); err != nil {
		return s, err
	}
	if in != "" {
		s.stdin, err = s.open(within(g.Command.Dir, in), os.O_RDONLY)
	}
	return s, err
}

// output opens one output stream: the file that the script named, if any, and otherwise the log.
func (s *streams) output(logPath, named string, g *wire.Grant) (*os.File, error) {
	log, err := s.open(logPath, appending)
	if err != nil || named == "" {
		return log, err
	}

	f, from, err := s.openNamed(named, g)
	if from != nil {
		s.mirrors = append(s.mirrors, mirror{from, log})
	}
	return f, err
}

// openNamed opens an output file that the script named. If it is a plain one, from reads what is added.
func (s *streams) openNamed(named string, g *wire.Grant) (f, from *os.File, err error) {
	path, flags := within(g.Command.Dir, named), appending
	if !g.Streams.Append {
		flags |= os.O_TRUNC
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, nil, err
	}
	if f, err = s.open(path, flags); err != nil {
		return nil, nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return f, nil, err
	}
	if from, err = s.open(path, os.O_RDONLY); err != nil {
		return nil, nil, err
	}
	s.files = append(s.files, named)
	_, err = from.Seek(0, io.SeekEnd)
	return f, from, err
}

func (s *streams) open(path string, flags int) (*os.File, error) {
	f, err := os.OpenFile(path, flags, 0o666)
	if err == nil {
		s.opened = append(s.opened, f)
	}
	return f, err
}

// mirror copies what is new in the script's own files. If it fails, they still hold it all.
func (s *streams) mirror(limit int64) {
	for _, m := range s.mirrors {
		_, _ = io.CopyN(m.to, m.from, limit)
	}
}

// close puts the output on the file server before the record that says it is complete.
func (s *streams) close() {
	s.mirror(math.MaxInt64)
	for _, f := range s.opened {
		_ = f.Sync() // not every file can be
		f.Close()
	}
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// patternValues is what the symbols of Slurm's file name patterns stand for.
type patternValues struct {
	job, name, host, user string
	array, task           string // empty outside an array
}

func (p *pilot) patternValues(g *wire.Grant) patternValues {
	host, _ := os.Hostname() // which Slurm takes for %N, and not its own name for the node
	host, _, _ = strings.Cut(host, ".")
	return patternValues{job: p.alloc.ID(), name: g.Name, host: host, user: cmp.Or(os.Getenv("SLURM_JOB_USER"), os.Getenv("USER"))}
}

var patternSymbol = regexp.MustCompile(`%(\d*)([%AabJjNnstux])`)

// noArrayTask is what Slurm puts for %a in a job that is no array.
const noArrayTask = "4294967294"

func (v patternValues) expand(pattern string) string {
	if strings.EqualFold(pattern, "none") {
		return os.DevNull
	}
	if strings.Contains(pattern, `\`) { // a backslash turns the symbols off
		return strings.ReplaceAll(pattern, `\`, "")
	}
	task := cmp.Or(v.task, noArrayTask)
	return patternSymbol.ReplaceAllStringFunc(pattern, func(symbol string) string {
		width, _ := strconv.Atoi(symbol[1 : len(symbol)-1])
		number := func(n string) string { return fmt.Sprintf("%0*s", min(width, 10), n) }
		switch symbol[len(symbol)-1] {
		case 'J', 'j':
			return number(v.job)
		case 'A':
			return number(cmp.Or(v.array, v.job))
		case 'a':
			return number(task)
		case 'b':
			return number(task[len(task)-1:])
		case 'n', 't':
			return number("0")
		case 'N':
			return v.host
		case 's':
			return "batch"
		case 'u':
			return v.user
		case 'x':
			return v.name
		}
		return "%"
	})
}
