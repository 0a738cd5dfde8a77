package batch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/model"
)

// maxNotices keeps a large file from burying the terminal.
const maxNotices = 100

// Notes gathers the findings about one file.
type Notes struct {
	File              string
	notices, refusals []*model.InvalidError
	noticed           map[string]bool
}

// Errorf returns an error about a line, or with 0 about the whole file.
func (n *Notes) Errorf(line int, format string, args ...any) *model.InvalidError {
	return &model.InvalidError{File: n.File, Line: line, Msg: fmt.Sprintf(format, args...)}
}

// Noticef records something that the user should hear.
func (n *Notes) Noticef(line int, format string, args ...any) {
	if n.noticed == nil {
		n.noticed = map[string]bool{}
	}
	if e := n.Errorf(line, format, args...); !n.noticed[e.Error()] {
		n.notices, n.noticed[e.Error()] = append(n.notices, e), true
	}
}

// Refusef records a reason why Berth cannot run a file that its own scheduler could.
func (n *Notes) Refusef(line int, format string, args ...any) {
	n.refusals = append(n.refusals, n.Errorf(line, format, args...))
}

func byLine(a, b *model.InvalidError) int { return cmp.Compare(a.Line, b.Line) }

// Notices returns each notice once, in the order of the file.
func (n *Notes) Notices() (notices []string) {
	for i, e := range slices.SortedStableFunc(slices.Values(n.notices), byLine) {
		if i == maxNotices {
			return append(notices, n.Errorf(e.Line, "and %d more notices, from here on", len(n.notices)-i).Error())
		}
		notices = append(notices, e.Error())
	}
	return notices
}

// Finish completes a file with the findings, and returns it.
func (n *Notes) Finish(f *File) *File {
	f.Name, f.Notices, f.Tasks = n.File, n.Notices(), 1
	if f.Spec.Array != nil {
		f.Tasks = f.Spec.Array.Len()
	}
	if f.Refusals = slices.SortedStableFunc(slices.Values(n.refusals), byLine); len(f.Refusals) > 0 {
		f.Unrunnable = f.Refusals[0]
	}
	return f
}
