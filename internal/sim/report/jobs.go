package report

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/text"
)

// WriteJobs writes a row of CSV for each outcome. Sites are given by number, and id names the job.
func WriteJobs(w io.Writer, outcomes []Outcome, id func(*Outcome) string) error {
	out := bufio.NewWriterSize(w, 64<<10)
	if _, err := out.WriteString("home,job,site,cores,submit,start,end\n"); err != nil {
		return err
	}
	var row []byte
	number := func(n int64, known bool) {
		if row = append(row, ','); known {
			row = strconv.AppendInt(row, n, 10)
		}
	}
	for i := range outcomes {
		o := &outcomes[i]
		row = append(strconv.AppendInt(row[:0], int64(o.Home), 10), ',')
		row = append(row, textCell(id(o))...)
		number(int64(o.Site), o.Started())
		number(int64(o.Cores), true)
		number(o.Submit, true)
		number(o.Start, o.Started())
		number(o.End, o.Started() && o.End >= o.Start)
		row = append(row, '\n')
		if _, err := out.Write(row); err != nil {
			return err
		}
	}
	return out.Flush()
}

// textCell returns s as one cell, which no spreadsheet takes for a formula.
func textCell(s string) string {
	s = text.Inert(s)
	// In some locales a spreadsheet splits at semicolons and tabs.
	if strings.ContainsAny(s, "\",;\t\r\n") {
		s = `"` + strings.ReplaceAll(s, `"`, `""`) + `"`
	}
	return s
}
