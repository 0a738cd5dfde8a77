package report

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// WriteTable writes the report for a terminal.
func (r *Report) WriteTable(w io.Writer) error {
	var b strings.Builder
	if r.Title != "" {
		fmt.Fprintln(&b, oneLine(r.Title))
	}
	fmt.Fprintln(&b, r.conditions())
	for _, in := range r.Inputs {
		fmt.Fprintln(&b, oneLine(in.String()))
	}
	r.siteGrid().write(&b)
	r.resultGrid().write(&b)
	_, err := io.WriteString(w, b.String())
	return err
}

// write lines the names up on the left and the figures on the right, which tabwriter can't do at once.
func (g grid) write(b *strings.Builder) {
	lines := [][]string{nil}
	for _, header := range g.Header {
		lines[0] = append(lines[0], strings.ToUpper(header))
	}
	for _, row := range g.Rows {
		if row.Part {
			row.Name = "  " + row.Name
		}
		lines = append(lines, append([]string{row.Name}, row.Cells...))
	}
	widths := make([]int, len(g.Header))
	for _, cells := range lines {
		for i := range cells {
			cells[i] = oneLine(cells[i])
			widths[i] = max(widths[i], utf8.RuneCountInString(cells[i]))
		}
	}
	b.WriteByte('\n')
	for _, cells := range lines {
		cells[0] = fmt.Sprintf("%-*s", widths[0], cells[0])
		for i := 1; i < len(cells); i++ {
			cells[i] = fmt.Sprintf("%*s", widths[i], cells[i])
		}
		fmt.Fprintln(b, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
}

// oneLine keeps a name from steering the terminal.
func oneLine(s string) string { return strings.Join(strings.FieldsFunc(s, unicode.IsControl), " ") }
