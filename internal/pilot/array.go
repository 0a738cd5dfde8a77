package pilot

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

const (
	taskVariable = "BERTH_TASK_ID"
	placeholder  = "{}"
	// maxLine is the most that Linux lets one argument have.
	maxLine = 128 << 10
)

// array makes the tasks of a grant: their arguments, their variables and the names of their files.
type array struct {
	grant  *wire.Grant
	ids    model.Array
	common []string // the variables that all tasks have
	native bool     // the allocation is the task's own, and from its script's scheduler

	file  *os.File
	lines *bufio.Reader
	read  int   // lines
	err   error // that ended the reading

	scratch    string // a folder on this node
	scratchErr error
	box        mailbox.Box
}

// task is one of an array's.
type task struct {
	position, id int
	line         string
	err          error // why it can't be started
}

// mark returns the entry of its environment by which its processes are known.
func (t *task) mark() string { return taskVariable + "=" + strconv.Itoa(t.id) }

// openArray returns an array that must be closed. Whatever fails here is told by its tasks.
func (p *pilot) openArray(g *wire.Grant) *array {
	a := &array{grant: g, ids: model.Array{IDs: g.Array.IDs}, box: p.box, native: g.Native && p.lodging == nil}
	a.scratch, a.scratchErr = makeScratch(p.box, &g.Command)
	if g.Array.Lines {
		a.file, a.err = os.Open(p.box.Path(mailbox.Lines))
		a.lines = bufio.NewReaderSize(a.file, maxLine)
	}
	if a.script() {
		a.common = arrayVariables(g.Dialect, g.Array)
	}
	return a
}

func (a *array) close() {
	a.file.Close()
	removeScratch(a.box)
}

func (a *array) script() bool { return a.grant.Layout != nil }

// task returns the task at a position, which is after any that it has been asked for.
func (a *array) task(position int) *task {
	t := &task{position: position, id: a.ids.ID(position)}
	if a.lines == nil {
		return t
	}
	var line []byte
	long := false
	for ; a.read <= position && a.err == nil; a.read++ {
		line, a.err = a.lines.ReadSlice('\n')
		for long = false; errors.Is(a.err, bufio.ErrBufferFull); long = true {
			_, a.err = a.lines.ReadSlice('\n')
		}
	}
	switch {
	case errors.Is(a.err, io.EOF):
		t.err = fmt.Errorf("the site's copy of the array's lines has no line %d", position+1)
	case a.err != nil:
		t.err = setback("read the array's lines", a.err)
	case long:
		t.err = fmt.Errorf("line %d is longer than the %s that an argument can have", position+1, model.FormatSize(maxLine))
	case slices.Contains(line, 0):
		t.err = fmt.Errorf("line %d has a NUL byte, which no argument can", position+1)
	default:
		t.line = string(line[:len(line)-1])
	}
	return t
}

// argv returns a task's command. Its line takes the place of each {}, or else comes last.
func (a *array) argv(t *task) []string {
	argv := a.grant.Command.Argv
	if a.lines == nil {
		return argv
	}
	argv, placed := slices.Clone(argv), false
	for i, arg := range argv {
		if strings.Contains(arg, placeholder) && (i > 0 || !a.script()) { // a script's path is not the user's
			argv[i], placed = strings.ReplaceAll(arg, placeholder, t.line), true
		}
	}
	if placed {
		return argv
	}
	return append(argv, t.line)
}

// variables adds a task's own to env.
func (a *array) variables(env []string, t *task, tmpdir string) []string {
	env = append(env, t.mark(), "TMPDIR="+tmpdir)
	if a.lines != nil {
		env = append(env, "BERTH_LINE="+t.line)
	}
	if a.script() {
		env = append(append(env, a.common...), taskVariables(a.grant, t.id, a.native)...)
	}
	return env
}

func (a *array) patternValues(v patternValues, position int) patternValues {
	v.array, v.task = arrayJobID(a.grant.Array.Job), strconv.Itoa(a.ids.ID(position))
	return v
}

// arrayVariables returns those that a scheduler gives to all tasks of an array alike.
func arrayVariables(d model.Dialect, a *wire.Array) []string {
	count, least, most, step := 0, math.MaxInt, 0, 1
	for _, r := range a.IDs {
		steps := (r.Last - r.First) / r.Step
		count, least, most = count+steps+1, min(least, r.First), max(most, r.First+steps*r.Step)
	}
	if len(a.IDs) == 1 {
		step = a.IDs[0].Step
	}
	facts := map[batch.Fact]string{
		batch.TaskCount: strconv.Itoa(count), batch.TaskStep: strconv.Itoa(step), batch.FirstTask: strconv.Itoa(least), batch.LastTask: strconv.Itoa(most),
	}
	if d == model.DialectSlurm {
		facts[batch.ArrayID] = arrayJobID(a.Job)
	}
	return batch.Variables(d, facts)
}

// Scripts do sums with Slurm's job ids, and pass them to scancel. So those that stand in for them are
// numbers, and even when cut to 32 bits lie where only the 63rd cluster of a federation has any.
const unusedJobIDs = 63 << 26

// arrayJobID returns an array's id for Slurm scripts, which is the same at every site: 4270000017 for j17.
func arrayJobID(id model.JobID) string {
	return strconv.FormatInt(4_270_000_000+int64(id)%20_000_000, 10)
}

// taskJobID returns the id of a task in a runner. It differs between tasks, and between their attempts.
func taskJobID(tag string, position int) string {
	const lowBits = 25
	high := uint64(crc32.ChecksumIEEE([]byte(tag))>>3)<<2 | uint64(position>>lowBits)
	return strconv.FormatUint(high<<32|unusedJobIDs|uint64(position&(1<<lowBits-1)), 10)
}
