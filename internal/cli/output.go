package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// notef tells the user something, on stderr.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintf(a.stderr, "berth: %s\n", printable(fmt.Sprintf(format, args...)))
}

func (a *app) tell(notices []string) {
	for _, notice := range notices {
		a.notef("%s", notice)
	}
}

// present prints a command's result: as JSON if that was asked for, and otherwise with forPeople.
func present[T any](a *app, result T, forPeople func(io.Writer, T)) error {
	if !a.json {
		forPeople(a.stdout, result)
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// silently is the forPeople of a command that has already said what it has to.
func silently[T any](io.Writer, T) {}

// printable keeps names, and what sites say, from steering the terminal.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, s)
}

// table lines cells up in columns.
type table struct {
	out  io.Writer
	text strings.Builder
	w    *tabwriter.Writer
}

func newTable(out io.Writer, header ...string) *table {
	t := &table{out: out}
	t.w = tabwriter.NewWriter(&t.text, 0, 0, 2, ' ', 0)
	if len(header) > 0 {
		t.row(header...)
	}
	return t
}

// row adds a row. Only its last cell may have several lines.
func (t *table) row(cells ...string) {
	last := len(cells) - 1
	for i, cell := range cells[:last] {
		cells[i] = oneLine(cell)
	}
	cells[last] = strings.ReplaceAll(printable(cells[last]), "\n", "\n"+strings.Repeat("\t", last))
	fmt.Fprintln(t.w, strings.Join(cells, "\t"))
}

// field adds a row of a name and its value, if it has one.
func (t *table) field(name, value string) {
	if value != "" {
		t.row(name, value)
	}
}

func (t *table) flush() {
	t.w.Flush()
	for line := range strings.Lines(t.text.String()) {
		fmt.Fprintln(t.out, strings.TrimRight(line, " \n"))
	}
}

// orZero returns what p points to, if anything.
func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func clock(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func oneLine(s string) string { return strings.ReplaceAll(printable(s), "\n", " ") }

// stated returns nil for a zero value, which JSON shows as null.
func stated[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}
